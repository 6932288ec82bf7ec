"""A NAVSIM agent as a `Planner`. Its own builders make every input; the stitched image is then redone in PyTorch."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from feint.core.errors import FeintError
from feint.core.model import Decision, Observation
from feint.core.reseeded import seeded_by
from feint.core.user_code import parameters_of
from feint.driving.camera.images import NAVSIM_SIZE
from feint.driving.scene import Scene
from feint.planners.base import Planner
from feint.planners.navsim_inputs import Lidar, agent_input, recorded_lidar, stitch
from feint.planners.navsim_taps import HOOKED, Tap, known_agents
from feint.planners.observing import Views, frames_of, observe

STITCHED = "camera_feature", "ori_teacher"  # the second is GTRS-Aug's


class NavsimPlanner(Planner):
    """`tap` finds the candidates of an agent that feint does not know. `lidar` gives a scene's points, [6, N]."""

    image_size = NAVSIM_SIZE

    def __init__(self, agent: nn.Module, tap: Tap = known_agents, lidar: Lidar = recorded_lidar) -> None:
        self.agent, self.tap, self.lidar = agent, tap, lidar
        self._filler = 1
        self._layout: Any = None  # the features' nesting, with an index for each leaf

    def _features(self, scene: Scene, views: Views) -> dict[str, Any]:
        given = agent_input(scene, views, self.lidar, self._filler)
        features: dict[str, Any] = {}
        named = SimpleNamespace(scene_metadata=SimpleNamespace(initial_token=scene.id))
        for builder in self.agent.get_feature_builders():  # type: ignore[operator]
            wants_scene = "scene" in parameters_of(builder.compute_features)
            features |= builder.compute_features(given, named) if wants_scene else builder.compute_features(given)
        return features

    def side_inputs(self, scene: Scene, views: Views) -> dict[str, Tensor]:
        leaves, nesting = pytree.tree_flatten(self._features(scene, views))
        self._layout = pytree.tree_unflatten(range(len(leaves)), nesting)
        return {f"feature {i}": torch.as_tensor(leaf) for i, leaf in enumerate(leaves) if leaf is not None}

    def check(self, scene: Scene, views: Views) -> None:
        device = next(self.agent.parameters(), torch.empty(0)).device
        theirs = [_newest(x) for name, x in self._features(scene, views).items() if name in STITCHED]
        sized = all(view.pixels.shape[1::-1] == NAVSIM_SIZE for view in views.values())
        frames = frames_of([views], torch.device("cpu"))
        if not (sized and theirs) or any((stitch(frames, x.shape[1:]) - x).abs().max() > 1.5 / 255 for x in theirs):
            raise FeintError(
                "The agent's camera input is not NAVSIM's stitch of three 1920 by 1080 images, so feint cannot redo it "
                "with a gradient. Subclass feint.Planner, and write its preprocessing in PyTorch."
            )
        decisions = []
        for self._filler in (255, 1):
            decisions.append(self._seeded(observe(self, [scene], [views], [0], device), detect=True))
        light, dark = decisions
        if not (torch.allclose(light.scores, dark.scores) and torch.allclose(light.choices, dark.choices)):
            raise FeintError(
                f"The agent uses a camera or an earlier image that scene {scene.id} lacks. "
                "Use a source that recorded all eight cameras, such as navsim:PATH."
            )

    def plan(self, observation: Observation) -> Decision:
        if len(observation.side["seed"]) > 1:
            raise FeintError("A NAVSIM agent plans one scene at a time. Use --group-size 1.")
        return self._seeded(observation) if self.random else self._decide(observation)

    def _seeded(self, observation: Observation, detect: bool = False) -> Decision:
        """These agents may draw from PyTorch's global generator."""
        device = observation.side["status"].device
        generator = torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
        with seeded_by(observation):
            before = generator.get_state()
            decision = self._decide(observation)
            self.random |= detect and not torch.equal(before, generator.get_state())
        return decision

    def _decide(self, observation: Observation) -> Decision:
        features = pytree.tree_map(lambda index: observation.side.get(f"feature {index}"), self._layout)
        for name in features.keys() & STITCHED:
            redone = stitch(observation.cameras, _newest(features[name]).shape[2:])
            features[name] = [*features[name][:-1], redone] if isinstance(features[name], list) else redone
        with _hooks(self.agent) as hooked:
            takes_batch = "batch" in parameters_of(self.agent.forward)
            output = self.agent.forward((features, None, None))[0] if takes_batch else self.agent.forward(features)
        decision = self.tap(output, hooked)
        # GTRS-Aug goes round its backbone's forward, to the last stage of the image encoder.
        leaves = pytree.tree_leaves(hooked.get("_backbone")) + pytree.tree_leaves(hooked.get("image_encoder"))[::-1]
        encoded = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        return replace(decision, features=encoded[0]) if encoded and decision.features is None else decision


def _newest(feature: Any) -> Tensor:
    return feature[-1] if isinstance(feature, list) else feature


@contextlib.contextmanager
def _hooks(agent: nn.Module) -> Iterator[Mapping[str, Any]]:
    outputs: dict[str, Any] = {}
    with contextlib.ExitStack() as stack:
        for path, module in agent.named_modules():
            if (name := path.rpartition(".")[2]) in HOOKED:
                stack.enter_context(
                    module.register_forward_hook(lambda _, __, out, name=name: outputs.update({name: out}))
                )
        yield outputs
