"""Heads that make their own candidates."""

import itertools
import math
from functools import partial

import torch
from torch import Tensor, nn

from feint.core.batch import Streams
from feint.core.model import Decision
from feint.planners.encoder import CONTEXT, Encoded
from feint.planners.parts import (
    CODE,
    Lesson,
    Refiner,
    Scorer,
    aggregate,
    coverage_loss,
    decode,
    encode,
    plan_distance,
    scoring_loss,
)

ANCHORS = 32
PROPOSALS = 32
SAMPLES = 4
TRUNCATED_TIMES = 0.1, 0.05
FULL_TIMES = 1.0, 0.7, 0.45, 0.2


class _Scored(nn.Module):
    """A scoring head picks among the candidates. It learns from labelled plans, as the vocabulary's does."""

    def __init__(self) -> None:
        super().__init__()
        self.scorer = Scorer()

    def _choose(self, scene: Encoded, codes: Tensor, **extras: object) -> Decision:
        plans = decode(codes, scene.speed)
        return Decision.best_of(aggregate(self.scorer(scene, plans)), plans, **extras)

    def _loss(self, scene: Encoded, rounds: list[Tensor], lesson: Lesson) -> Tensor:
        made = torch.stack([coverage_loss(decode(codes, scene.speed), lesson) for codes in rounds]).mean()
        return made + scoring_loss(self.scorer(scene, lesson.plans), lesson.plans, lesson.sub_scores, lesson.teacher)


class ProposalHead(_Scored):
    """As iPad: learned queries propose plans, which are refined on the features that they pass over."""

    def __init__(self) -> None:
        super().__init__()
        self.queries = nn.Parameter(torch.randn(PROPOSALS, Refiner.WIDTH) * 0.3)
        paces = torch.linspace(-1.5, 0.7, PROPOSALS)[:, None] * torch.linspace(0.1, 1.5, CODE // 2)
        self.first = nn.Parameter(
            torch.cat([paces, 0.1 * (torch.arange(PROPOSALS)[:, None] % 3 - 1.0).expand_as(paces)], 1)
        )
        self.guess = nn.Linear(CONTEXT, CODE)
        self.refiners = nn.ModuleList(Refiner() for _ in range(2))

    def _rounds(self, scene: Encoded) -> list[Tensor]:
        rounds = [self.first + self.guess(scene.context).float()[:, None]]
        for refiner in self.refiners:
            rounds.append(refiner(scene, rounds[-1], self.queries))
        return rounds

    def forward(self, scene: Encoded, streams: Streams) -> Decision:
        return self._choose(scene, self._rounds(scene)[-1])

    def loss(self, scene: Encoded, lesson: Lesson, generator: torch.Generator) -> Tensor:
        return self._loss(scene, self._rounds(scene), lesson)


def _noised(codes: Tensor, noise: Tensor, time: Tensor | float) -> Tensor:
    angle = torch.as_tensor(time) * math.pi / 2
    return angle.cos() * codes + angle.sin() * noise


class Denoiser(nn.Module):
    """Predicts the clean code from one noised to a time between 0 and 1, on a cosine schedule."""

    def __init__(self) -> None:
        super().__init__()
        self.time = nn.Sequential(nn.Linear(1, 32), nn.ReLU(), nn.Linear(32, Refiner.WIDTH))
        self.layers = nn.ModuleList(Refiner() for _ in range(2))

    def forward(self, scene: Encoded, codes: Tensor, time: Tensor) -> list[Tensor]:
        query, rounds = self.time(4 * time), [codes * (time * math.pi / 2).cos()]
        for layer in self.layers:
            rounds.append(layer(scene, rounds[-1], query))
        return rounds[1:]

    def sample(self, scene: Encoded, codes: Tensor, times: tuple[float, ...]) -> Tensor:
        """DDIM (Song et al., 2021)."""
        for time, later in itertools.pairwise((*times, 0.0)):
            clean = self(scene, codes, codes.new_full((1, 1, 1), time))[-1]
            noise = (codes - math.cos(time * math.pi / 2) * clean) / math.sin(time * math.pi / 2)
            codes = _noised(clean, noise, later)
        return codes

    def error(self, scene: Encoded, streams: Streams, latest: float, plans: Tensor) -> Tensor:
        codes = encode(plans[:, None], scene.speed).expand(-1, SAMPLES, -1)
        time = latest * streams.uniform(codes[..., :1])
        return (self(scene, _noised(codes, streams.normal(codes), time), time)[-1] - codes).square().mean((1, 2))


def _randomly_noised(codes: Tensor, latest: float, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    time = latest * torch.rand((*codes.shape[:2], 1), generator=generator).to(codes.device)
    return _noised(codes, torch.randn(codes.shape, generator=generator).to(codes.device), time), time


class AnchoredHead(_Scored):
    """As DiffusionDrive: lightly noised anchors, two denoising steps, and a score for each result."""

    anchors: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("anchors", torch.zeros(ANCHORS, CODE))
        self.denoiser = Denoiser()

    def forward(self, scene: Encoded, streams: Streams) -> Decision:
        anchors, start = self.anchors.expand(len(scene.speed), -1, -1), TRUNCATED_TIMES[0]
        codes = self.denoiser.sample(scene, _noised(anchors, streams.normal(anchors), start), TRUNCATED_TIMES)
        return self._choose(scene, codes, denoising_error=partial(self.denoiser.error, scene, streams, start))

    def loss(self, scene: Encoded, lesson: Lesson, generator: torch.Generator) -> Tensor:
        anchors, (start, second) = self.anchors.expand(len(scene.speed), -1, -1), TRUNCATED_TIMES
        first = self.denoiser(scene, *_randomly_noised(anchors, 1.2 * start, generator))
        again = self.denoiser(scene, *_randomly_noised(first[-1].detach(), 1.2 * second, generator))
        return self._loss(scene, [*first, *again], lesson)


class PolicyHead(nn.Module):
    """As GTRS-DP: plans sampled from pure noise. There is no scoring head, and the first is taken."""

    def __init__(self) -> None:
        super().__init__()
        self.denoiser = Denoiser()

    def forward(self, scene: Encoded, streams: Streams) -> Decision:
        noise = streams.normal(scene.speed.new_empty(len(scene.speed), SAMPLES, CODE))
        plans = decode(self.denoiser.sample(scene, noise, FULL_TIMES), scene.speed)
        error = partial(self.denoiser.error, scene, streams, FULL_TIMES[0])
        return Decision.best_of(plans.new_zeros(plans.shape[:2]), plans, denoising_error=error)

    def loss(self, scene: Encoded, lesson: Lesson, generator: torch.Generator) -> Tensor:
        codes = encode(lesson.teacher[:, None], scene.speed).expand(-1, 4 * SAMPLES, -1)
        rounds = self.denoiser(scene, *_randomly_noised(codes, FULL_TIMES[0], generator))
        return 2 * plan_distance(decode(torch.cat(rounds, 1), scene.speed), lesson.teacher[:, None]).mean()
