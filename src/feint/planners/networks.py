"""feint's own planners: one encoder design under each kind of head."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from feint.core.batch import Streams
from feint.core.errors import unknown_name
from feint.core.model import Decision, Observation
from feint.core.weights import Weights, load_weights, save_weights
from feint.driving.camera.render import View
from feint.driving.scene import Scene
from feint.planners.base import Planner
from feint.planners.encoder import Encoder, StatusEncoder
from feint.planners.generating import AnchoredHead, PolicyHead, ProposalHead
from feint.planners.lifting import CAMERAS, lift, lifting_grid
from feint.planners.selecting import TwoStageHead, VocabularyHead

FORMAT = "feint-planner/1"
TASK = "driving"
BLIND = "blind"
HEADS: dict[str, Callable[[], Any]] = {
    "diffusion": AnchoredHead,
    "diffusion-policy": PolicyHead,
    "vocabulary": VocabularyHead,
    "two-stage": TwoStageHead,
    "proposal": ProposalHead,
    BLIND: VocabularyHead,
}


class PlannerNetwork(nn.Module):
    def __init__(self, kind: str) -> None:
        super().__init__()
        if kind not in HEADS:
            raise unknown_name("kind of planner", kind, HEADS)
        self.kind = kind
        self.encoder = StatusEncoder() if kind == BLIND else Encoder()
        self.head = HEADS[kind]()

    def forward(self, lifted: Tensor | None, status: Tensor, streams: Streams) -> Decision:
        scene = self.encoder(lifted, status)
        decision: Decision = self.head(scene, streams)
        if not isinstance(self.encoder, Encoder):
            return decision
        return replace(decision, features=scene.ground, surroundings=partial(self.encoder.surroundings, scene.ground))


class OwnPlanner(Planner):
    def __init__(self, network: PlannerNetwork) -> None:
        self.network = network
        self.random = isinstance(network.head, AnchoredHead | PolicyHead)
        self.cameras = () if network.kind == BLIND else CAMERAS

    def side_inputs(self, scene: Scene, views: Mapping[str, View]) -> dict[str, Tensor]:
        return {"grid": lifting_grid(views)} if self.cameras else {}

    def plan(self, observation: Observation) -> Decision:
        side = observation.side
        lifted = lift(observation.cameras, side["grid"]) if self.cameras else None
        return self.network(
            lifted, side["status"], Streams.seeded(side["seed"].tolist() if self.random else [], "planner")
        )


def save_planner(path: Path, network: PlannerNetwork, recipe: dict[str, Any]) -> None:
    # The batch counters would overflow half precision, and are not used.
    tensors = {name: x * ("num_batches" not in name) for name, x in network.state_dict().items()}
    save_weights(path, FORMAT, Weights(TASK, {"kind": network.kind}, recipe, tensors))


def load_planner(path: Path) -> OwnPlanner:
    return OwnPlanner(load_weights(path, FORMAT).build(lambda config: PlannerNetwork(config["kind"]), TASK))
