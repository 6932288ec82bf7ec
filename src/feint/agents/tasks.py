"""What an agent plays: a task starts lockstep games, which give uint8 frames."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from feint.core.actions import Actions
from feint.core.errors import FeintError
from feint.core.frames import to_float
from feint.core.model import Observation
from feint.core.registry import Registry

TASKS: Registry[Task] = Registry("task")
FIXED_SCENES = "pong", "freeway"


class Simulator(ABC):
    """One game for each seed."""

    def __init__(self, frames: Tensor) -> None:
        self.frames = frames
        self.failures: dict[int, str] = {}  # by game
        self.crashed: dict[int, bool] = {}  # by game, where the simulator says
        self.lost_life = torch.zeros(len(frames), dtype=torch.bool)  # in the last step

    @abstractmethod
    def step(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Advance `frames`, and return each game's reward and whether it ended."""

    def close(self) -> None:  # noqa: B027
        pass


@dataclass(frozen=True)
class Task(ABC):
    """A frozen dataclass of options. As a context manager, it ends any processes that it started."""

    name: str

    libraries: ClassVar[tuple[str, ...]] = ()  # whose versions affect results
    screening_games: ClassVar[int] = 24  # to choose the best constant action, but at least one for each
    probing_steps: ClassVar[int] = 36  # before the frames on which a model is checked
    discount: ClassVar[float] = 0.99  # in training
    repeatable: ClassVar[bool] = True  # a seed fixes the episode

    @property
    @abstractmethod
    def actions(self) -> Actions: ...

    @property
    @abstractmethod
    def frame_shape(self) -> tuple[int, ...]:
        """Colours, height and width."""

    @abstractmethod
    def start(self, seeds: Sequence[int], once: bool = False) -> Simulator:
        """A game that ends restarts in the same step, and one that fails raises `FeintError`.

        With `once`, a game need not go on after its end, and a failure only ends that game.
        """

    @property
    def fixed_scene(self) -> bool:
        """Whether small objects move on a background that never does, and start again after each point."""
        return self.name in FIXED_SCENES

    @property
    def frame_fields(self) -> dict[str, Any]:
        """The frame's shape, as the networks' configurations hold it."""
        return dict(zip(("colours", "size", "width"), self.frame_shape, strict=True))

    def require_frames(self, shape: Sequence[int], what: str) -> None:
        if tuple(shape) == self.frame_shape:
            return
        colours, height, width = shape
        fix = f"add :{'grey=true,' if colours == 1 else ''}size={width}x{height} to a Gymnasium id"
        raise FeintError(
            f"{what} was trained on {_frames_in_words(shape)} frames, but {self.name} gives "
            f"{_frames_in_words(self.frame_shape)}. Audit the environment as it was wrapped in training: {fix}, "
            "use atari:name=GAME for the standard Atari preprocessing, or give a factory as FILE.py:NAME."
        )

    def at_once(self, wanted: int) -> int:
        """How many of `wanted` games can run together."""
        return wanted

    def for_learning(self, rewards: Tensor) -> Tensor:
        """Rewards of about unit size."""
        return rewards.sign() * rewards.abs().log1p()

    def without_training_aids(self) -> Self:
        return self

    def settings(self) -> dict[str, Any]:
        """All that tells its episodes from another task's."""
        return asdict(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:  # noqa: B027
        pass


def _frames_in_words(shape: Sequence[int]) -> str:
    return f"{shape[2]}x{shape[1]} {'grey' if shape[0] == 1 else 'colour'}"


def observe(frames: Tensor, device: torch.device) -> Observation:
    return Observation({"screen": to_float(frames.to(device))})
