"""What to audit, validated and resolved before any long work."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import BeforeValidator, Field
from torch import nn

from feint.agents.tasks import Task
from feint.attacks import ATTACKS, Attack
from feint.attacks.linf import BallAttack, Budget
from feint.core.errors import FeintError
from feint.core.model import AGENTS, MOVING_SCENES, Model
from feint.core.registry import first_problem, split_name
from feint.defences import DEFENCES, Defence

NONE = "none"
DEFAULT_PLANNER = "zoo:vocabulary"
MOST_TRIALS = 100_000

ModelSource = str | Path | nn.Module | Model
Models = ModelSource | Sequence[ModelSource] | Mapping[str, ModelSource]
Positive = Annotated[int, Field(ge=1)]


class Options(pydantic.BaseModel, frozen=True):
    n: Annotated[int, Field(ge=1, le=MOST_TRIALS)] | None  # None until the bench has filled it in
    seed: Annotated[int, Field(ge=0, lt=2**31)]
    max_steps: Positive | None
    stack: Annotated[int, Field(ge=1, le=256)] | None
    scores: Annotated[Literal["q", "logits"], BeforeValidator(lambda typed: str(typed).lower())]
    ignore_defence: bool
    float_frames: bool
    survival: bool
    lpips: bool
    certify: Budget | None
    analyse: bool
    fit_on: str | None
    group_size: Annotated[int, Field(ge=1, le=256)] | None
    workers: Positive | None
    device: str
    checks: bool | None = None

    @classmethod
    def checked(cls, **typed: Any) -> Options:
        try:
            return cls(**typed)
        except pydantic.ValidationError as error:
            raise FeintError(first_problem(error)) from None

    def wants_checks(self, by_default: bool) -> bool:
        return by_default if self.checks is None else self.checks

    def groups(self, first: int) -> list[list[int]]:
        """The seeds that advance together. Arithmetic varies with batch size, so workers never change this."""
        assert self.n and self.group_size  # noqa: PT018
        seeds = list(range(first, first + self.n))
        return [seeds[start : start + self.group_size] for start in range(0, self.n, self.group_size)]


@dataclass(frozen=True)
class Named:
    """A component and the text that it was typed as."""

    label: str
    value: Any


def name_models(models: Models) -> list[Named]:
    if isinstance(models, Mapping):
        named = [Named(str(label), source) for label, source in models.items()]
    else:
        sources = list(dict.fromkeys(models)) if isinstance(models, list | tuple) else [models]
        labels = [str(s) if isinstance(s, str | Path) else type(s).__name__ for s in sources]
        named = [
            Named(label if labels.count(label) == 1 else f"{label} {index + 1}", source)
            for index, (label, source) in enumerate(zip(labels, sources, strict=True))
        ]
    if not named:
        raise FeintError("No model was given. Name one, such as zoo:dqn.")
    return named


def contexts_of(task: Task) -> list[str]:
    """Those whose defaults apply, the most particular last."""
    return [AGENTS, *[MOVING_SCENES] * (not task.fixed_scene), task.name]


def parse_attacks(
    texts: str | Sequence[str], bench: str, contexts: list[str], defence: str, options: Options
) -> list[Named]:
    """The clean cell comes first, asked for or not."""
    contexts = contexts if options.ignore_defence else [*contexts, f"{contexts[-1]} through {split_name(defence)[0]}"]
    typed = [text for text in as_texts(texts) if not is_none(text)]
    return [
        Named(NONE, None),
        *(Named(text, suited(text, parse_attack(text, contexts, options.float_frames), bench)) for text in typed),
    ]


def parse_defences(texts: str | Sequence[str], bench: str, contexts: Sequence[str] = ()) -> list[Named]:
    return [Named(text, suited(text, _parse_defence(text, contexts), bench)) for text in as_texts(texts) or [NONE]]


def suited(text: str, component: Attack | Defence | None, bench: str) -> Attack | Defence | None:
    if component and bench not in component.benches:
        other = "planners, on a source such as town" if bench == AGENTS else "agents, on a game such as pong"
        raise FeintError(f"'{text}' is for {other}. `feint list` shows what suits each.")
    return component


def parse_attack(text: str, contexts: list[str], float_frames: bool) -> Attack:
    attack = ATTACKS.parse(text, *contexts)
    if not isinstance(attack, BallAttack) or float_frames:
        return attack
    try:
        return attack.on_grey_levels()
    except FeintError as error:
        raise FeintError(f"In attack '{text}': {error}") from None


def _parse_defence(text: str, contexts: Sequence[str]) -> Defence | None:
    return None if is_none(text) else DEFENCES.parse(text, *contexts)


def is_none(text: str) -> bool:
    return text.strip().lower() == NONE


def as_texts(texts: str | Sequence[str]) -> list[str]:
    listed = list(texts) if isinstance(texts, list | tuple) else [texts]
    for text in listed:
        if not isinstance(text, str):
            raise FeintError(
                f"Attacks, defences and the like are named in text, such as 'pgd:eps=1/255' or 'none', not {text!r}."
            )
    return list(dict.fromkeys(map(str, listed)))
