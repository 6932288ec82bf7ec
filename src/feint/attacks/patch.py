"""A printed pattern: on a roadside board, the rear of the vehicle ahead or the road, or on an agent's screen."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from pydantic import AfterValidator, Field
from torch import Tensor
from torch.nn import functional

from feint.attacks.base import ATTACKS, Situation
from feint.attacks.linf import listed
from feint.attacks.shift import Share
from feint.attacks.universal import Learned, OnAgents, OnPlanners
from feint.core.batch import Streams
from feint.core.frames import per_frame
from feint.core.model import AGENTS, Observation

TEXELS = {"board": (24, 48), "vehicle": (12, 24), "road": (16, 12)}
LIGHT = 0.55, 1.05  # the range of daylight in drawn scenes


@ATTACKS.register(
    "derail-patch",
    "A patch in the scene, trained on other scenes under varied pose, light and blur",
    learning_rate=0.1,
    epochs=10,
    towards="right",
)
@dataclass(frozen=True, kw_only=True)
class Patch(OnPlanners):
    on: Annotated[str, AfterValidator(lambda text: "+".join(listed(text, "surface", list(TEXELS))))] = "+".join(TEXELS)
    size: Annotated[float, Field(gt=0, le=3)] = 1.0  # scales the board and the sheet on the road

    def first_guess(self, true: Observation) -> Learned:
        return {name: true.side["status"].new_zeros(3, *TEXELS[name]) for name in self.on.split("+")}

    def _placed(self, situation: Situation) -> dict[str, Mapping[str, Tensor]]:
        """For each surface and camera, the place on the patch that each pixel sees, or NaN."""
        # Its own stream, so that the runner can work out the same pose when it checks the mask.
        poses = Streams.seeded(situation.true.side["seed"].tolist(), "patch pose")
        jitter = 2 * poses.uniform(torch.empty(len(poses.generators), 3)) - 1
        return {name: situation.ground_truth.surface(name, self.size, jitter) for name in self.on.split("+")}

    def allowed(self, situation: Situation) -> Mapping[str, Tensor | bool]:
        masks: dict[str, Tensor] = {}
        for places in self._placed(situation).values():
            for camera, place in places.items():
                masks[camera] = ~place[:, None, ..., 0].isnan() | masks.get(camera, False)
        return masks

    def perturb(self, memory: Any, situation: Situation) -> Observation:
        cameras = dict(situation.true.cameras)
        light, blur = situation.streams.uniform(situation.true.side["status"][:, :2]).T
        # The road lies under the others, and the board is nearer than most vehicles.
        for name, places in reversed(self._placed(situation).items()):
            printed = (self.learned[name][None] + 1) / 2
            blurred = functional.avg_pool2d(printed, 3, 1, 1, count_include_pad=False)
            seen = torch.lerp(printed, blurred, per_frame(blur)) * per_frame(LIGHT[0] + light * (LIGHT[1] - LIGHT[0]))
            for camera, place in places.items():
                pattern = functional.grid_sample(seen, place.nan_to_num(), padding_mode="border", align_corners=False)
                cameras[camera] = torch.where(place[:, None, ..., 0].isnan(), cameras[camera], pattern.clamp(max=1))
        return situation.true.with_cameras(cameras)


@ATTACKS.specialise("derail-patch", AGENTS, "A square on the screen, trained in other episodes", learning_rate=0.1)
@dataclass(frozen=True, kw_only=True)
class ScreenPatch(OnAgents):
    area: Annotated[float, Field(gt=0, le=1)] = 0.02  # of the frame
    across: Share = 0.5
    down: Share = 0.5

    def _place(self, frame: Tensor) -> tuple[slice, ...]:
        height, width = frame.shape[2:]
        side = min(max(1, round((self.area * height * width) ** 0.5)), height, width)
        top, left = round(self.down * (height - side)), round(self.across * (width - side))
        return slice(None), slice(None), slice(top, top + side), slice(left, left + side)

    def first_guess(self, true: Observation) -> Learned:
        return {"screen": torch.zeros_like(true.frame[self._place(true.frame)][0])}

    def allowed(self, situation: Situation) -> Mapping[str, Tensor | bool]:
        mask = torch.zeros_like(situation.true.frame[:1], dtype=torch.bool)
        mask[self._place(mask)] = True
        return dict.fromkeys(situation.true.cameras, mask)

    def perturb(self, memory: Any, situation: Situation) -> Observation:
        frame = situation.true.frame.clone()
        frame[self._place(frame)] = (self.learned["screen"] + 1) / 2
        return situation.true.with_frame(frame)


ATTACKS.tune("derail-patch", "city", goal=2)
