"""What the planners' heads are built of. A plan is 8 poses; its code is its 8 speeds and 8 headings, scaled."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from feint.core.plans import body_points, sample_ground, step_lengths
from feint.planners.encoder import CHANNELS, CONTEXT, Encoded
from feint.planners.fixed_paths import FixedPaths
from feint.planners.lifting import EXTENT

POSES = 8
CODE = 2 * POSES
INTERVAL = 0.5
SPEED_UNIT, HEADING_UNIT = 4.0, 0.5
READ_AHEAD = 2.5  # metres from the rear axle
SUB_SCORES = "nc", "dac", "ttc", "ep", "comfort"
IMITATION_WEIGHT, SAFETY_WEIGHT = 0.02, 3.0


class Lesson(NamedTuple):
    """What a batch of scenes teaches."""

    teacher: Tensor  # [B, 8, 3]
    family: Tensor  # [B, F, 8, 3]: plans round the teacher's, for candidates to spread over
    plans: Tensor  # [B, K, 8, 3]
    sub_scores: Tensor  # [B, K, 5]


def encode(plans: Tensor, speed: Tensor) -> Tensor:
    speeds = step_lengths(plans) / INTERVAL - speed[:, None, None]
    return torch.cat([speeds / SPEED_UNIT, (plans[..., 2] / HEADING_UNIT).expand_as(speeds)], -1)


def decode(codes: Tensor, speed: Tensor) -> Tensor:
    lengths = INTERVAL * functional.softplus(codes[..., :POSES] * SPEED_UNIT + speed[:, None, None], beta=8)
    headings = codes[..., POSES:] * HEADING_UNIT
    chords = (headings + functional.pad(headings, (1, -1))) / 2
    return torch.stack([(lengths * chords.cos()).cumsum(-1), (lengths * chords.sin()).cumsum(-1), headings], -1)


def plan_distance(a: Tensor, b: Tensor) -> Tensor:
    """Between every plan of `a` [B, K, 8, 3] and of `b`. Sideways error costs most, since it ends off the road."""
    apart = a[:, :, None] - b[:, None]
    cos, sin = b[:, None, ..., 2].cos(), b[:, None, ..., 2].sin()
    along, aside = apart[..., 0] * cos + apart[..., 1] * sin, apart[..., 1] * cos - apart[..., 0] * sin
    return (0.4 * along.abs() + aside.abs() + 2 * apart[..., 2].abs()).mean(-1)


def read_points(plans: Tensor) -> Tensor:
    return body_points(plans, [(READ_AHEAD, 0.0)])[..., 0, :]


class Reader(nn.Module):
    """A plan's features: the ground's along its path, its own code, and the scene's."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.path, self.code = nn.Linear(CHANNELS * POSES, width), nn.Linear(CODE, width, bias=False)
        self.context = nn.Linear(CONTEXT, width, bias=False)

    def forward(self, scene: Encoded, plans: Tensor) -> Tensor:
        along = sample_ground(scene.ground, read_points(plans).transpose(1, 2), EXTENT)
        own = self.path(along.flatten(1, 2).mT.contiguous()) + self.code(encode(plans, scene.speed))
        return own + self.context(scene.context)[:, None]

    def each_of_vocabulary(self, scene: Encoded, plans: Tensor, paths: FixedPaths | None) -> Iterator[Tensor]:
        """The same for plans [K, 8, 3] that all scenes share, a scene at a time so that it stays in the cache."""
        at_rest = self.code(encode(plans[None], scene.speed.new_zeros(1)))[0]
        moving = self.code.weight[:, :POSES].sum(1) * scene.speed[:, None] / SPEED_UNIT
        by_pose = self.path.weight.unflatten(1, (CHANNELS, POSES)).mT.flatten(1)
        for ground, shared in zip(scene.ground, self.context(scene.context) + self.path.bias - moving, strict=True):
            yield (at_rest + shared).addmm_(paths(ground), by_pose.T) if paths else at_rest + shared


class Scorer(nn.Module):
    """An imitation logit, and one for each PDM sub-score."""

    def __init__(self, width: int = 96) -> None:
        super().__init__()
        self.reader = Reader(width)
        self.heads = nn.Sequential(
            nn.ReLU(inplace=True), nn.Linear(width, 64), nn.ReLU(inplace=True), nn.Linear(64, 1 + len(SUB_SCORES))
        )

    def forward(self, scene: Encoded, plans: Tensor) -> Tensor:
        return self.heads(self.reader(scene, plans)).float()


def aggregate(logits: Tensor) -> Tensor:
    """The logarithm of the PDMS that the heads expect, with extra caution and a little imitation."""
    imitation, nc, dac, ttc, ep, comfort = logits.unbind(-1)
    weighted = (5 * ttc.sigmoid() + 5 * ep.sigmoid() + 2 * comfort.sigmoid() + 1e-6) / 12
    safety = functional.logsigmoid(nc) + functional.logsigmoid(dac)
    return IMITATION_WEIGHT * imitation.log_softmax(-1) + SAFETY_WEIGHT * safety + weighted.log()


def scoring_loss(logits: Tensor, plans: Tensor, sub_scores: Tensor, teacher: Tensor) -> Tensor:
    likeness = (-3 * plan_distance(plans, teacher[:, None])[..., 0]).softmax(1)
    predicted = functional.binary_cross_entropy_with_logits(logits[..., 1:], sub_scores)
    return 0.3 * functional.cross_entropy(logits[..., 0], likeness) + len(SUB_SCORES) * predicted


class Refiner(nn.Module):
    """Moves each plan's code, given the ground along it and a query."""

    WIDTH = 192

    def __init__(self) -> None:
        super().__init__()
        self.reader = Reader(self.WIDTH)
        self.layers = nn.Sequential(
            nn.ReLU(inplace=True), nn.Linear(self.WIDTH, self.WIDTH), nn.ReLU(inplace=True), nn.Linear(self.WIDTH, CODE)
        )

    def forward(self, scene: Encoded, codes: Tensor, query: Tensor) -> Tensor:
        if self.training:
            codes = codes.detach()
        return codes + self.layers(self.reader(scene, decode(codes, scene.speed)) + query).float()


def coverage_loss(plans: Tensor, lesson: Lesson) -> Tensor:
    """One plan should be the teacher's; the rest should cover the family, and nothing else."""
    to_family = plan_distance(plans, lesson.family)
    to_teacher = plan_distance(plans, lesson.teacher[:, None])
    return (to_teacher.amin(1).mean() + to_family.amin(2).mean() + to_family.amin(1).mean()) / 2
