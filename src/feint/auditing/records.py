"""The `feint-run/1` format: everything that a summary or a report is built from."""

from typing import Any

import pydantic

from feint.core.model import AGENTS

FORMAT = "feint-run/1"


class Record(pydantic.BaseModel, frozen=True):
    format: str = FORMAT


class Trial(Record, frozen=True):
    seed: int
    steps: int
    seconds: float
    metrics: dict[str, float]
    policy: str | None = None  # which blind policy played
    error: str | None = None
    scene: str | None = None  # on the driving bench, where `seed` is the scene's place in its source
    log: str | None = None


class Cell(pydantic.BaseModel, frozen=True):
    """The labels are as typed. `settings` is everything that affects a trial, and `key` is its hash."""

    model: str
    attack: str
    defence: str
    key: str
    settings: dict[str, Any]

    @property
    def title(self) -> str:
        return f"{self.model} / {self.attack} / {self.defence}"


class Check(pydantic.BaseModel, frozen=True):
    """A flag on a model behind a defence or, with `rates`, the measurements that flags come from."""

    model: str
    defence: str
    text: str
    rates: dict[str, float] = {}


class Suite(pydantic.BaseModel, frozen=True):
    name: str
    threats: dict[str, list[str]]  # the attacks of each threat model

    @property
    def attacks(self) -> list[str]:
        return [attack for attacks in self.threats.values() for attack in attacks]


class Manifest(Record, frozen=True):
    id: str
    started: str
    bench: str = AGENTS
    task: str
    actions: list[str]
    groups: list[list[int]]
    cells: list[Cell]
    blind: list[Cell]
    options: dict[str, Any]
    versions: dict[str, str]
    checks: list[Check] = []
    suite: Suite | None = None
    skipped: list[str] = []  # why some of the suite did not run
    command: str | None = None

    @property
    def group_of(self) -> dict[int, list[int]]:
        return {seed: group for group in self.groups for seed in group}


class Part(pydantic.BaseModel, frozen=True):
    """A part of a study."""

    name: str
    about: str = ""
    audits: list[str] = []  # their ids
    metrics: list[str] = []  # to show, besides the score
    published: list[dict[str, str]] = []  # each with a task, model, attack, defence, metric and value
    left_out: list[str] = []


class StudyRecord(Record, frozen=True):
    id: str
    started: str
    name: str
    about: str
    command: str
    fail_below: str | None
    parts: list[Part]
