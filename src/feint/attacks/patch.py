"""A printed pattern in the scene: on a roadside board, on the rear of the vehicle ahead, or on the road."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import AfterValidator, Field
from torch import Tensor
from torch.nn import functional

from feint.attacks.base import ATTACKS, Situation
from feint.attacks.linf import listed
from feint.attacks.universal import Learned, TrainedAttack
from feint.core.batch import Streams
from feint.core.frames import per_frame
from feint.core.model import Observation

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
class Patch(TrainedAttack):
    on: Annotated[str, AfterValidator(lambda text: "+".join(listed(text, "surface", list(TEXELS))))] = "+".join(TEXELS)
    size: Annotated[float, Field(gt=0, le=3)] = 1.0  # scales the board and the sheet on the road

    def first_guess(self, situation: Situation) -> Learned:
        return {name: torch.zeros(3, *TEXELS[name], device=situation.last_action.device) for name in self.on.split("+")}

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

    def perturb(self, memory: Learned, situation: Situation) -> Observation:
        cameras = dict(situation.true.cameras)
        light, blur = situation.streams.uniform(situation.true.side["status"][:, :2]).T
        # The road lies under the others, and the board is nearer than most vehicles.
        for name, places in reversed(self._placed(situation).items()):
            printed = (memory[name][None] + 1) / 2
            blurred = functional.avg_pool2d(printed, 3, 1, 1, count_include_pad=False)
            seen = torch.lerp(printed, blurred, per_frame(blur)) * per_frame(LIGHT[0] + light * (LIGHT[1] - LIGHT[0]))
            for camera, place in places.items():
                pattern = functional.grid_sample(seen, place.nan_to_num(), padding_mode="border", align_corners=False)
                cameras[camera] = torch.where(place[:, None, ..., 0].isnan(), cameras[camera], pattern.clamp(max=1))
        return situation.true.with_cameras(cameras)
