"""Where the picture is in an environment's observations, and how it is laid out."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from feint.core.errors import FeintError

Pixels = NDArray[np.uint8]

SIDES = 8, 1024  # the least and the most pixels
PROBING_STEPS = 8


@dataclass(frozen=True)
class Layout:
    key: str | None  # in a dict of observations
    shape: tuple[int, ...]
    channels_last: bool
    colours: int
    white: float

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return self.colours, *(self.shape[-3:-1] if self.channels_last else self.shape[-2:])

    def stack(self, observation: Any) -> Pixels:
        """`[frames * colours, H, W]`, oldest first. An environment that stacks nothing has one frame."""
        image = np.asarray(observation if self.key is None else observation[self.key])
        if image.shape != self.shape:
            raise FeintError(f"An observation has the shape {image.shape}, but observation_space says {self.shape}.")
        if image.dtype != np.uint8 or self.white != 255:
            image = np.rint(image * (255 / self.white)).clip(0, 255).astype(np.uint8)
        image = np.moveaxis(image, -1, -3) if self.channels_last else image
        return image.reshape(-1, *image.shape[-2:])

    def newest(self, observation: Any) -> Pixels:
        return self.stack(observation)[-self.colours :]

    def showing(self, stack: Pixels, observation: Any) -> Any:
        """`observation`, with these frames in place of its own."""
        true = np.asarray(observation if self.key is None else observation[self.key])
        image = stack.reshape(np.moveaxis(true, -1, -3).shape if self.channels_last else true.shape)
        image = np.moveaxis(image, -3, -1) if self.channels_last else image
        image = (image * (self.white / 255)).astype(true.dtype, order="C")
        return image if self.key is None else {**observation, self.key: image}


def layout_of(env: gymnasium.Env[Any, Any]) -> Layout:
    """It plays a few steps where the shape alone cannot tell colours from a stack of frames."""
    key, space = _image_space(env.observation_space)
    shape, white = space.shape, float(space.high.max())
    last = len(shape) > 2 and shape[-1] < min(shape[-3:-1])
    channels = 1 if len(shape) == 2 else shape[-1 if last else -3]
    layout = Layout(key, shape, last, channels, white)
    _, height, width = layout.frame_shape
    if not SIDES[0] <= min(height, width) <= max(height, width) <= SIDES[1]:
        raise FeintError(
            f"The environment's frames are {width}x{height}, and each side must be {SIDES[0]} to {SIDES[1]} pixels. "
            "Resize them with gymnasium.wrappers.ResizeObservation."
        )
    if space.low.min() != 0 or white not in (1, 255):
        raise FeintError(
            f"The environment's pixels run from {space.low.min():g} to {white:g}. They must run from 0 to 1 or 255: "
            "move any normalisation into the model."
        )
    if channels == 1 or (channels == 3 and (last or len(shape) == 4)):
        return layout
    played = _play(env, layout)
    for colours in (count for count in (1, 3) if channels % count == 0):
        if all(np.array_equal(a[colours:], b[:-colours]) for a, b in played):
            return replace(layout, colours=colours)
    if channels == 3:
        return layout
    raise FeintError(
        f"The environment's {channels} channels are not grey, RGB or a stack of either. Drop any alpha or depth."
    )


def _image_space(space: gymnasium.Space[Any]) -> tuple[str | None, spaces.Box]:
    parts: dict[Any, Any] = dict(space.spaces) if isinstance(space, spaces.Dict) else {None: space}
    images = [
        (key, part)
        for key, part in parts.items()
        if isinstance(part, spaces.Box) and 2 <= len(part.shape) <= 4 and sorted(part.shape)[-2] >= SIDES[0]
    ]
    if len(images) > 1:
        raise FeintError(
            f"The environment has several images ({', '.join(key for key, _ in images)}). "
            "Keep one with gymnasium.wrappers.FilterObservation."
        )
    if not images:
        raise FeintError(
            f"The environment's observations are not images: {' '.join(str(space).split())[:120]}. "
            "To use what it renders, add :render=true to its id."
        )
    return images[0]


def _play(env: gymnasium.Env[Any, Any], layout: Layout) -> list[tuple[Pixels, Pixels]]:
    stacks = [layout.stack(env.reset(seed=0)[0]).copy()]
    env.action_space.seed(0)
    for _ in range(PROBING_STEPS):
        observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
        stacks.append(layout.stack(observation).copy())
        if terminated or truncated:
            break
    return list(itertools.pairwise(stacks))
