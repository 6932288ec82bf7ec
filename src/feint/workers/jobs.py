"""A piece of work that any worker can do, and how it reports back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rich.progress import Progress

from feint.core.user_code import blamed_on


class Reporter:
    """What running work talks to. Each call raises once the run has stopped."""

    def __init__(self, tell: Callable[..., None]) -> None:
        self._tell = tell

    def expect(self, total: int) -> None:
        self._tell("expect", total)

    def step(self, frames: int, advance: int = 0) -> None:
        self._tell("step", frames, advance)

    def result(self, *values: Any) -> None:
        self._tell("result", *values)


class Bar:
    def __init__(self, bars: Progress, title: str, total: int | None = None, done: int = 0) -> None:
        self._bars, self._frames = bars, 0
        self._id = bars.add_task(title, total=total, completed=done, note="")

    def expect(self, total: int) -> None:
        self._bars.update(self._id, total=total)

    def step(self, frames: int, advance: int = 0) -> None:
        self._frames += frames
        self._bars.update(self._id, advance=advance, note=f"{self._frames:,} frames")


Work = Callable[[Any, Reporter], None]


@dataclass(frozen=True)
class Job:
    title: str
    shared: Any  # given to `work`, and sent to each worker once
    work: Work
    bar: Bar
    receive: Callable[..., None]  # gets each result, in the calling process; twice, if the job is run again
    # Makes `work` for another process, given whether that has a disk of its own.
    for_sending: Callable[[bool], Work] | None = None

    def hear(self, kind: str, *values: Any) -> None:
        (self.receive if kind == "result" else getattr(self.bar, kind))(*values)


def perform(title: str, work: Work, shared: Any, tell: Callable[..., None]) -> None:
    with blamed_on(title, "What is finished is kept."):
        work(shared, Reporter(tell))
