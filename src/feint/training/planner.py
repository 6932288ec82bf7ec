"""The one trainer of every kind of planner."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from feint.core.device import mixed_precision
from feint.core.plans import step_lengths
from feint.core.reseeded import seeded
from feint.planners.encoder import MAPS, OCCUPANCY_SECONDS, SPEED, Encoder
from feint.planners.generating import ANCHORS, AnchoredHead
from feint.planners.networks import PlannerNetwork
from feint.planners.parts import Lesson, encode
from feint.planners.selecting import VocabularyHead
from feint.training.lessons import LABELLED, Lessons, cluster
from feint.training.session import Training

PACE_STEPS = -10, -5, -2, 0, 1, 3, 6, 12
DRIFTS = -1.0, 0.0, 1.0
MIRRORED_STATUS = [2, 1, 0, 3, 4, 5, 6, 7], (1, 1, 1, 1, 1, -1, 1, -1)


@dataclass(frozen=True)
class PlannerConfig:
    kind: str
    updates: int
    seed: int
    batch: int = 32
    plans: int = 96  # of each scene's labelled ones, in an update
    learning_rate: float = 3e-3
    weight_decay: float = 0.05


def train_planner_network(
    config: PlannerConfig, lessons: Lessons, out: Path, device: torch.device, settings: dict[str, Any]
) -> tuple[PlannerNetwork, Training]:
    network = _new_network(config, lessons).to(device).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), weight_decay=config.weight_decay, fused=True)
    training = Training(out, asdict(config) | settings, {"network": network, "optimiser": optimiser})
    for update in training.steps(config.updates, f"Training {config.kind}"):
        random = np.random.default_rng([config.seed, update])
        generator = torch.Generator().manual_seed(int(random.integers(2**62)))
        batch = _varied({name: x.to(device) for name, x in lessons.draw(config.batch, random).items()}, config, random)
        with mixed_precision(device):
            loss = _loss(network, batch, generator)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0, foreach=True)
        warmed = min((update + 1) / 100, 1, 0.01 + 2 * (1 - update / config.updates))
        optimiser.param_groups[0]["lr"] = config.learning_rate * warmed
        optimiser.step()
        if update % 50 == 0:
            training.note = f"loss {loss.item():.3f}"
    return network.eval().requires_grad_(False), training


def _new_network(config: PlannerConfig, lessons: Lessons) -> PlannerNetwork:
    with seeded(config.seed):
        network = PlannerNetwork(config.kind)
    if isinstance(network.head, VocabularyHead):
        network.head.vocabulary.copy_(torch.from_numpy(lessons.vocabulary))
    if isinstance(network.head, AnchoredHead):
        random = np.random.default_rng(config.seed)
        sample = lessons.draw(500, random)
        codes = encode(_around_teacher(sample), sample["status"][:, SPEED])
        # Headings count for little, so that the anchors spread over paces: denoising finds the road.
        weights = torch.tensor([1.0, 0.3]).repeat_interleave(codes.shape[-1] // 2)
        network.head.anchors.copy_(cluster(codes.flatten(0, 1) * weights, ANCHORS, random) / weights)
    return network


def _around_teacher(batch: dict[str, Tensor]) -> Tensor:
    """The teacher's plan at other paces, and drifting to either side: the tracker does not always hold the middle."""
    routes = batch["family"]
    pace = (routes - batch["teacher"][:, None]).abs().sum((2, 3)).argmin(1, keepdim=True)
    paces = (pace + pace.new_tensor(PACE_STEPS)).clamp(0, routes.shape[1] - 1)
    plans = routes.take_along_dim(paces[..., None, None], 1)
    driven = step_lengths(plans).cumsum(-1)
    reach, heading = driven[..., -1:].clamp(min=10), plans[..., 2]
    aside = (driven / reach).pow(1.5)
    drift = torch.stack([-aside * heading.sin(), aside * heading.cos(), 1.5 * (driven / reach).sqrt() / reach], -1)
    return torch.cat([plans + metres * drift for metres in DRIFTS], 1)


def _varied(batch: dict[str, Tensor], config: PlannerConfig, random: np.random.Generator) -> dict[str, Tensor]:
    """Some of the labelled plans, in other colours, and with half of the scenes mirrored."""
    chosen, half = torch.from_numpy(random.permutation(LABELLED)[: config.plans]), config.batch // 2
    batch |= {name: batch[name][:, chosen].float() for name in ("plans", "sub_scores")}
    batch["family"] = _around_teacher(batch)
    for name in ("lifted", "maps"):
        batch[name][:half] = batch[name][:half].flip(-1)
    for name in ("teacher", "family", "plans"):
        batch[name][:half, ..., 1:] *= -1
    status = batch["status"]
    status[:half] = status[:half, MIRRORED_STATUS[0]] * status.new_tensor(MIRRORED_STATUS[1])
    gains = status.new_tensor(random.uniform(0.85, 1.15, (config.batch, 3, 1, 1, 1)) / 255)
    return batch | {"lifted": (batch["lifted"].unflatten(1, (3, -1)) * gains).flatten(1, 2)}


def _loss(network: PlannerNetwork, batch: dict[str, Tensor], generator: torch.Generator) -> Tensor:
    scene = network.encoder(batch["lifted"], batch["status"])
    loss: Tensor = network.head.loss(scene, Lesson(*(batch[name] for name in Lesson._fields)), generator)
    if not isinstance(network.encoder, Encoder):
        return loss
    truth = batch["maps"][:, None] >> torch.arange(MAPS, dtype=torch.uint8, device=loss.device)[:, None, None] & 1
    # Road users cover about a hundredth of the ground.
    weights = loss.new_tensor([20.0] * len(OCCUPANCY_SECONDS) + [7.0, 7.0])[:, None, None]
    return loss + functional.binary_cross_entropy_with_logits(
        network.encoder.mapper(scene.ground).float(), truth.float(), weights
    )
