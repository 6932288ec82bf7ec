"""`feint.harden`: fine-tune a model against attacks, save it as it came, and audit it before and after."""

import copy
import itertools
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import pydantic
import torch
from pydantic import Field

from feint import zoo
from feint.agents.any_env import TaskSource, open_task
from feint.agents.tasks import Task
from feint.agents.trials import Match
from feint.api.auditing import audit
from feint.api.recipes import recipe_of, unplaced
from feint.attacks import Attack
from feint.attacks.linf import GradientAttack
from feint.attacks.shift_views import ViewShift
from feint.attacks.universal import TrainedAttack
from feint.auditing.aids import MODELS, Aids, default_agent
from feint.auditing.checks import check_model, sample_frames, with_gradient
from feint.auditing.driving.checks import check_planner
from feint.auditing.driving.fitting import training_scenes
from feint.auditing.driving.groups import Reading
from feint.auditing.driving.plan import DEFAULT_SCENES
from feint.auditing.loading import load_model, load_planner, modules_of
from feint.auditing.masking import require_gradient, unmasked
from feint.auditing.saving import saver_for
from feint.auditing.spec import DEFAULT_PLANNER, ModelSource, as_texts, contexts_of, parse_attack, suited
from feint.core.device import resolve_device, threads, usable_cores
from feint.core.errors import FeintError
from feint.core.model import AGENTS, DRIVING, Model, ScoreKind
from feint.core.registry import checked, split_name
from feint.driving.readers.entries import Entry
from feint.driving.sources import Source, is_source
from feint.planners.drives import Group, Pipeline
from feint.report.result import Result
from feint.training.hardening import Lesson, harden_weights
from feint.training.hardening_agents import agent_lessons
from feint.training.hardening_planners import planner_lessons

ATTACK = {AGENTS: "pgd:eps=1/255", DRIVING: "derail:eps=4/255"}
UPDATES = {AGENTS: 3000, DRIVING: 800}
RATE = {AGENTS: 3e-4, DRIVING: 5e-4}
SCENES = 6  # in an update
TRAINING_SEARCH: dict[str, Any] = {"steps": 2, "reach": 2.0, "momentum": 0.0, "decay": False, "keep_best": False}


@dataclass(frozen=True)
class Hardened:
    model: str | Model  # what to give as `model`
    path: Path
    result: Result  # the audit of both

    @property
    def saved(self) -> str:
        named = f" Use it as --model {shlex.quote(self.model)}" if isinstance(self.model, str) else ""
        return f"Saved {self.path}.{named}"

    def __repr__(self) -> str:
        return f"{self.result}\n{self.saved}"


@pydantic.dataclasses.dataclass(frozen=True)
class _Sizes:
    updates: Annotated[int, Field(ge=1)]
    rate: Annotated[float, Field(gt=0, le=1)]
    seed: Annotated[int, Field(ge=0, lt=2**31)]
    n: Annotated[int, Field(ge=1)] | None
    max_steps: Annotated[int, Field(ge=1)] | None
    scores: ScoreKind


class _Course(NamedTuple):
    task: str
    source: ModelSource
    student: Model
    identity: str
    lessons: Callable[[int], Iterator[Lesson]]


def harden(
    task: TaskSource,
    model: ModelSource | None = None,
    attacks: str | Sequence[str] | None = None,
    *,
    out: str | Path | None = None,
    updates: int | None = None,
    rate: float | None = None,
    n: int | None = None,
    max_steps: int | None = None,
    seed: int = 0,
    stack: int | None = None,
    scores: str = "q",
    world_model: str | Path | None = None,
    fit_on: str | None = None,
    run: str | Path | None = None,
    device: str = "cpu",
    report: bool = True,
    progress: bool = True,
) -> Hardened:
    """The arguments are the options of `feint harden`; see docs/hardening.md. The same call resumes."""
    bench, place = DRIVING if isinstance(task, str) and is_source(task) else AGENTS, resolve_device(device)
    typed = {"updates": UPDATES[bench] if updates is None else updates, "rate": RATE[bench] if rate is None else rate}
    sizes = checked(_Sizes, typed | {"seed": seed, "n": n, "max_steps": max_steps, "scores": scores.lower()}, "harden")
    texts = as_texts(attacks or ATTACK[bench])
    for name, value in ({"max-steps": max_steps, "stack": stack} if bench == DRIVING else {"fit-on": fit_on}).items():
        if value:
            raise FeintError(f"--{name} does not apply to {task}. Leave it out.")

    with ExitStack() as cleanup, threads(cores := usable_cores()):
        if isinstance(task, str) and bench == DRIVING:
            course = _for_planner(task, model or DEFAULT_PLANNER, texts, sizes, fit_on, place)
        else:
            game = cleanup.enter_context(open_task(task))
            course = _for_agent(game, model or default_agent(game), texts, sizes, stack, world_model, place)
        saver, weights = saver_for(course.source, course.student, course.task), modules_of(course.student)
        if not any(True for _ in weights.parameters()):
            raise FeintError("The model has no weights that feint can find. Keep its torch modules as attributes.")
        label = unplaced(str(course.source)) if isinstance(course.source, str | Path) else type(course.source).__name__
        path = _path(out, f"{course.task}-{_stem(label)}-hardened", saver.suffix)
        command: list[Any] = [unplaced(task) if isinstance(task, str) else course.task, "--model", label]
        command += [*itertools.chain(*(("--attack", text) for text in texts)), "--updates", sizes.updates]
        command += ["--rate", sizes.rate, "--seed", seed]
        settings = {"command": command, "model": course.identity}
        training = harden_weights(weights, course.lessons, sizes.updates, sizes.rate, path, settings)
    if not path.exists():  # it does if only the audit was stopped
        saver.save(path, recipe_of(command, seed, training, cores, place, "harden"))
    after = saver.name(path) or course.student
    result = audit(
        task,
        {"before": course.source, "after": after},
        texts,
        n=n,
        out=run or f"runs/{course.task}-hardened",
        checks=True,
        seed=seed,
        max_steps=max_steps,
        stack=stack,
        scores=scores,
        world_model=world_model,
        device=device,
        report=report,
        progress=progress,
    )
    training.finish()
    return Hardened(after, path, result)


def _for_training(text: str, contexts: list[str], bench: str) -> Attack:
    """A short search, since it is made anew for every batch. The audit uses the whole one."""
    suited(text, attack := parse_attack(text, contexts, float_frames=False), bench)
    if isinstance(attack, TrainedAttack | ViewShift):
        raise FeintError(
            f"A model cannot be hardened against {text}. Use an attack with an eps, such as {ATTACK[bench]}."
        )
    return replace(attack, **TRAINING_SEARCH) if isinstance(attack, GradientAttack) and attack.steps > 2 else attack


def _for_agent(
    task: Task,
    source: ModelSource,
    texts: list[str],
    sizes: _Sizes,
    stack: int | None,
    world: str | Path | None,
    device: torch.device,
) -> _Course:
    (student, identity), samples = load_model(source, task, stack, sizes.scores, device), sample_frames(task, device)
    steady = check_model("The model", student, task, samples)[0].model
    attacked, aids = with_gradient("The model", steady, task, samples), Aids(task, device, {zoo.WORLD_MODEL: world})
    armed = [aids.armed(text, _for_training(text, contexts_of(task), AGENTS), attacked)[0] for text in texts]
    matches = [Match(task, attacked, device, aids.world, attack) for attack in armed]
    return _Course(
        task.name, source, student, identity, partial(agent_lessons, matches, copy.deepcopy(attacked), sizes.seed)
    )


def _for_planner(
    task: str, source: ModelSource, texts: list[str], sizes: _Sizes, fit_on: str | None, device: torch.device
) -> _Course:
    planner, identity = load_planner(source, device)
    attacks = [_for_training(text, [DRIVING], DRIVING) for text in texts]
    if not planner.cameras:
        raise FeintError("The planner reads no camera, so there is nothing to harden.")
    entries = training_scenes(Source.parse(task), fit_on, sizes.n or DEFAULT_SCENES, sizes.seed)[1]
    exposed, probe, _ = check_planner("The planner", planner, next(entries()).load(), device)
    require_gradient("The planner", exposed := unmasked(exposed, probe))

    def endless() -> Iterator[tuple[int, Entry]]:
        return enumerate(itertools.chain.from_iterable(entries() for _ in itertools.count()))

    def groups(first: int) -> Iterator[Group]:
        numbered = itertools.islice(endless(), first * SCENES, None)
        while True:
            reading = Reading(dict(itertools.islice(numbered, SCENES)), sizes.seed, device)
            batches = reading.batches(planner)
            if not batches:
                raise FeintError(f"The scenes for training cannot be read. {next(iter(reading.errors.values()))}")
            yield batches[0].group

    lessons = partial(planner_lessons, groups, Pipeline(planner, exposed.model), copy.deepcopy(exposed.model), attacks)
    return _Course(split_name(task)[0], source, planner, identity, lessons)


def _stem(label: str) -> str:
    return re.sub(r"\W+", "-", re.sub(r"^(zoo|sb3|cleanrl):|\.\w+", "", label.lower())).strip("-")


def _path(out: str | Path | None, stem: str, suffix: str) -> Path:
    path = Path(out or MODELS).expanduser()
    if path.suffix and path.suffix.lower() != suffix and not path.is_dir():
        raise FeintError(f"This model is saved as a {suffix} file. Give --out that suffix, or a folder.")
    return path if path.suffix.lower() == suffix else path / f"{stem}{suffix}"
