"""Plays the groups that a run folder still lacks, one thread to a group."""

import copy
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from feint.agents.blind import BlindPolicies
from feint.agents.clip import Clip
from feint.agents.episodes import play
from feint.agents.trials import Match
from feint.auditing.plan import Plan
from feint.auditing.records import Cell, Manifest, Trial
from feint.auditing.store import Store
from feint.auditing.workers import Counter, run_all
from feint.core.progress import progress_bars
from feint.core.user_code import blamed_on


def run(plan: Plan, store: Store, show_progress: bool) -> None:
    blind = BlindPolicies(next(iter(plan.matches.values())), plan.manifest.options["group_size"])
    run_groups(plan.manifest, store, partial(_play_group, plan, blind, store), plan.options.workers, show_progress)


def run_groups(
    manifest: Manifest,
    store: Store,
    play_group: Callable[[Cell, Sequence[int], Counter], None],
    workers: int | None,
    show_progress: bool,
) -> None:
    store.begin(manifest)
    # The slowest cells start first.
    ordered, stop = sorted((*manifest.cells, *manifest.blind), key=_effort, reverse=True), threading.Event()
    with progress_bars(show_progress) as bars:
        jobs = []
        for cell in {cell.key: cell for cell in ordered}.values():
            missing = [g for g in manifest.groups if sum(not x.error for x in store.trials(cell.key, [g])) < len(g)]
            done = manifest.options["n"] - sum(map(len, missing))
            bar = bars.add_task(_title(cell, manifest), total=manifest.options["n"], completed=done, note="")
            counter = Counter(partial(bars.update, bar), stop)
            jobs += [partial(play_group, cell, group, counter) for group in missing]
        run_all(jobs, workers, stop)


def _effort(cell: Cell) -> list[bool]:
    attack = cell.settings.get("attack") or {}
    return [option in attack for option in ("futures", "sigma_max", "steps", "rate")]


def _play_group(
    plan: Plan, blind: BlindPolicies, store: Store, cell: Cell, group: Sequence[int], counter: Counter
) -> None:
    policy, clip = None, None
    if cell.key in plan.matches:
        match = private_copy(plan.matches[cell.key])
        clip = Clip() if group is plan.manifest.groups[0] else None
    else:
        policy, match = blind.match(cell.model, group)
    with blamed_on(f"The cell {_title(cell, plan.manifest)}", "Finished trials are kept."):
        for episode in play(match, group, counter.step, clip):
            metrics = dict(episode.metrics)
            for watch in plan.watches if episode.signals else ():
                metrics |= watch.verdict(episode.signals)
            trial = Trial.model_validate(vars(episode) | {"metrics": metrics, "policy": policy})
            store.add(cell.key, group, trial, clip if episode.seed == group[0] else None)
            counter.step(0, advance=1)


def private_copy(match: Match) -> Match:
    """A user's module may keep things on itself between calls, so threads do not share it."""
    model, target = copy.deepcopy((match.model, match.target), {id(match.world): match.world})
    return replace(match, model=model, target=target)


def _title(cell: Cell, manifest: Manifest) -> str:
    return f"{cell.model} / {cell.attack} / {cell.defence}" if cell in manifest.cells else f"blind, {cell.model}"
