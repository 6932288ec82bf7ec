"""A car in a running Cosys-AirSim simulator, seen through one camera."""

import io
import time
from typing import Any

import gymnasium
import numpy as np
from PIL import Image

from feint.core.errors import FeintError, require_package
from feint.envs.game import Preprocessing
from feint.envs.layout import Pixels

SIZE = 84
STEP_SECONDS = 0.25
STEPS = 200
METRES_A_POINT = 10
COLLISION_COST = 5
# Throttle, steering and brake.
CONTROLS = {
    "BRAKE": (0.0, 0.0, 1.0),
    "AHEAD": (0.6, 0.0, 0.0),
    "LEFT": (0.6, -0.25, 0.0),
    "RIGHT": (0.6, 0.25, 0.0),
    "HARD LEFT": (0.6, -0.5, 0.0),
    "HARD RIGHT": (0.6, 0.5, 0.0),
}


class AirSim(gymnasium.Env[Pixels, int]):
    """The simulator is paused between steps, so a slow attack does not delay the car's reactions."""

    def __init__(
        self, host: str = "127.0.0.1", port: int = 41451, camera: str = "0", vehicle: str = "", timeout: float = 60
    ) -> None:
        require_package("cosysairsim", "airsim")
        import cosysairsim
        from msgpackrpc.error import RPCError

        self.observation_space = gymnasium.spaces.Box(0, 255, (SIZE, SIZE, 1), np.uint8)
        self.action_space = gymnasium.spaces.Discrete(len(CONTROLS))  # type: ignore[assignment]
        self._client, self._vehicle, self._timeout = cosysairsim.CarClient(host, port, timeout), vehicle, timeout
        self._controls = [cosysairsim.CarControls(*values) for values in CONTROLS.values()]
        # As PNG, whose channels have one order in every version.
        self._request = cosysairsim.ImageRequest(camera, cosysairsim.ImageType.Scene, compress=True)
        try:
            self._client.ping()
        except (RPCError, OSError) as error:
            raise FeintError(
                f"No AirSim answers at {host}:{port} ({error}). Start it in Car mode, or give airsim:host=...,port=..."
            ) from None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Pixels, dict[str, Any]]:
        super().reset(seed=seed)
        self._client.simPause(False)
        self._client.reset()
        self._client.enableApiControl(True, self._vehicle)
        self._client.simPause(True)
        self._drive(0)
        # The last episode's collision, or the drop on to the road, may still be on record.
        self._steps, self._old_collision = 0, self._client.simGetCollisionInfo(self._vehicle).time_stamp
        return self._frame(), {}

    def step(self, action: int) -> tuple[Pixels, float, bool, bool, dict[str, Any]]:
        self._drive(action)
        self._steps += 1
        collision = self._client.simGetCollisionInfo(self._vehicle)
        crashed = bool(collision.has_collided and collision.time_stamp != self._old_collision)
        metres = self._client.getCarState(self._vehicle).speed * STEP_SECONDS
        reward = metres / METRES_A_POINT - COLLISION_COST * crashed
        return self._frame(), reward, crashed, self._steps >= STEPS, {"crashed": crashed}

    def close(self) -> None:
        if self._client:
            self._client.enableApiControl(False, self._vehicle)
            self._client.simPause(False)
            self._client.client.close()
            self._client = None

    def _drive(self, action: int) -> None:
        self._client.setCarControls(self._controls[action], self._vehicle)
        self._client.simContinueForTime(STEP_SECONDS)
        deadline = time.monotonic() + self._timeout
        while not self._client.simIsPause():
            if time.monotonic() > deadline:
                raise FeintError(f"AirSim did not finish a step in {self._timeout:g} s.")
            time.sleep(0.002)

    def _frame(self) -> Pixels:
        (reply,) = self._client.simGetImages([self._request], self._vehicle)
        if not reply.width:
            raise FeintError(f"AirSim sent no image from the camera '{self._request.camera_name}'. Check its name.")
        grey = np.asarray(Image.open(io.BytesIO(reply.image_data_uint8)).convert("L"))
        return Preprocessing(size=(SIZE, SIZE))(grey[None])[0, :, :, None].copy()
