"""From the arguments of `feint.audit` to a checked plan."""

import shlex
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

from feint import zoo
from feint.agents.any_env import TaskSource, open_task
from feint.agents.tasks import Task
from feint.auditing.audits import Audit
from feint.auditing.driving.plan import CITY, plan_driving
from feint.auditing.loading import is_planner
from feint.auditing.plan import plan_audit
from feint.auditing.spec import DEFAULT_PLANNER, Models, Options, as_texts, name_models
from feint.auditing.suite import QUICK, standard_suite
from feint.auditing.sweeps import swept
from feint.core.errors import FeintError
from feint.core.model import AGENTS, DRIVING
from feint.core.registry import split_name
from feint.driving.sources import SOURCES, Source, is_source

Arguments = Mapping[str, Any]
SCENES = "scenes"
ONLY = {
    AGENTS: ("max_steps", "stack", "survival", "lpips", "certify", "detectors", "director", "calibration"),
    DRIVING: ("fit_on",),
    SCENES: ("analyse", "split", "filter", "maps"),
}
REPEATED = {"attacks": "--attack", "defences": "--defence", "sweeps": "--sweep", "detectors": "--detector"}
# They change no figure.
UNRECORDED = "task", "model", "out", "workers", "ray", "report", "progress"


def task_opener(cleanup: ExitStack) -> Callable[[TaskSource], Task]:
    """Audits of one task share its processes."""
    named = cache(lambda text: cleanup.enter_context(open_task(text, tuple(SOURCES))))
    return lambda task: named(task) if isinstance(task, str) else cleanup.enter_context(open_task(task))


def prepare(
    typed: Arguments, defaults: Arguments, opened: Callable[[TaskSource], Task], in_study: bool = False
) -> tuple[Audit, str]:
    """The audit, and its task's name. A study's tasks may be on both benches, so each takes the options that apply."""
    task, model, quick = typed["task"], typed["model"], typed["quick"]
    in_city = _is_closed_loop(task, model)
    bench = DRIVING if in_city or (isinstance(task, str) and is_source(task)) else AGENTS
    applying = {*ONLY[bench], *(("max_steps",) if in_city else ONLY[SCENES] if bench == DRIVING else ())}
    for name in [name for names in ONLY.values() for name in names if typed[name] and name not in applying]:
        if not in_study:
            raise FeintError(f"{_option(name)} does not apply to {task}. Leave it out.")
        typed = {**typed, name: defaults[name]}
    suite = standard_suite(bench, quick) if typed["attacks"] is None else None
    if suite and typed["sweeps"]:
        raise FeintError("The standard suite has no options to sweep. Name an --attack as well.")
    filled = (QUICK[AGENTS if in_city else bench] if quick else {}) | ({"checks": True} if suite else {})
    options = Options.checked(**{x: filled.get(x) if typed[x] is None else typed[x] for x in Options.model_fields})
    texts, defences = suite.attacks if suite else swept(typed["attacks"], typed["sweeps"], bench), typed["defences"]
    if bench == DRIVING:
        scenes, places = "town" if in_city else task, (typed[name] for name in ("split", "filter", "maps"))
        source = Source.parse(scenes, options.seed if split_name(scenes)[0] == "town" else None, *places)
        planners = DEFAULT_PLANNER if model is None else model
        drives = plan_driving(task, source, planners, texts, suite, defences, typed["world_model"], options, in_city)
        return Audit(drives, _command(task, typed, defaults)), split_name(task)[0]
    files = {zoo.WORLD_MODEL: typed["world_model"], zoo.DIRECTOR: typed["director"], zoo.DETECTOR: typed["calibration"]}
    label = task if isinstance(task, str) else None
    game = opened(task)
    plan = plan_audit(game, label or game.name, model, texts, suite, defences, typed["detectors"], files, options)
    return Audit(plan, _command(label or game.name, typed, defaults)), game.name


def _is_closed_loop(task: TaskSource, models: Models | None) -> bool:
    """`city` serves agents and planners."""
    if not (isinstance(task, str) and split_name(task)[0] == CITY):
        return False
    if split_name(task)[1] == "planner":
        return True
    kinds = {is_planner(named.value) for named in name_models(models)} if models else {False}
    if len(kinds) > 1:
        raise FeintError("Agents and planners drive city differently, so audit them one kind at a time.")
    return kinds.pop()


def _option(name: str) -> str:
    return "-n" if name == "n" else REPEATED.get(name, "--" + name.replace("_", "-"))


def _command(task: str, typed: Arguments, defaults: Arguments) -> str:
    """An object that was given from Python stands as its label, in angle brackets."""
    words = ["feint", "audit", task]
    for label, source in (
        ((x.label, x.value) for x in name_models(typed["model"])) if typed["model"] is not None else ()
    ):
        words += ["--model", str(source) if isinstance(source, str | Path) else f"<{label}>"]
    for name, value in typed.items():
        if name in UNRECORDED or value == defaults[name]:
            continue
        if name in REPEATED:
            texts = as_texts(value) or ["none"] * (name in ("attacks", "detectors"))
            words += [word for text in texts for word in (_option(name), text)]
        elif isinstance(value, bool):
            words.append(_option(name if value else f"no_{name}"))
        else:
            words += [_option(name), str(value)]
    return shlex.join(words)
