"""A job for each group of episodes that a run folder still lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from rich.progress import Progress

from feint.agents.blind import BlindPolicies
from feint.agents.clip import Clip, Reel
from feint.agents.episodes import play
from feint.agents.trials import Match
from feint.auditing.gallery import Gallery
from feint.auditing.plan import Plan
from feint.auditing.records import Cell, Manifest, Trial
from feint.auditing.store import Store
from feint.detectors.base import Watch
from feint.workers.jobs import Bar, Job, Reporter


class Ledger(NamedTuple):
    """Where jobs are made from, and report to."""

    store: Store
    bars: Progress
    claimed: set[tuple[str, int, int]]  # groups that have a job, since audits may share cells

    def claim(self, key: str, group: Sequence[int]) -> bool:
        """A failed trial is tried again, since its cause may have been mended."""
        if (name := (key, group[0], group[-1])) in self.claimed or self.store.is_complete(key, group):
            return False
        self.claimed.add(name)
        return True


@dataclass
class _Games:
    matches: dict[str, Match]
    watches: list[Watch]
    blind: BlindPolicies
    gallery: Gallery = field(default_factory=Gallery)


def agent_jobs(plan: Plan, manifest: Manifest, ledger: Ledger) -> Iterator[Job]:
    blind = BlindPolicies(next(iter(plan.matches.values())), manifest.options["group_size"])
    efforts = {key: match.attack.effort for key, match in plan.matches.items() if match.attack}
    return episode_jobs(manifest, _Games(plan.matches, plan.watches, blind), _play_group, efforts, ledger)


def episode_jobs(
    manifest: Manifest, shared: Any, play_group: Any, efforts: dict[str, float], ledger: Ledger
) -> Iterator[Job]:
    """The slowest cells come first."""
    titles = {cell.key: f"blind, {cell.model}" for cell in manifest.blind} | {x.key: x.title for x in manifest.cells}
    cells = {cell.key: cell for cell in (*manifest.cells, *manifest.blind)}
    for key in sorted(cells, key=lambda key: -efforts.get(key, 0)):
        if missing := [group for group in manifest.groups if ledger.claim(key, group)]:
            bar = Bar(ledger.bars, titles[key], n := manifest.options["n"], n - sum(map(len, missing)))
            for group in missing:
                work = partial(play_group, cells[key], group)
                yield Job(f"The cell {titles[key]}", shared, work, bar, partial(ledger.store.add, key, group))


def report_episode(key: str, trial: Trial, clip: Clip | None, gallery: Gallery, reporter: Reporter) -> None:
    filmed = clip and clip.frames and not trial.error and gallery.admits(key, trial)
    reporter.result(trial, clip.to_bytes() if clip and filmed else None)
    reporter.step(0, advance=1)


def _play_group(cell: Cell, group: Sequence[int], games: _Games, reporter: Reporter) -> None:
    if cell.key in games.matches:
        policy, match, reel = None, games.matches[cell.key], Reel(len(group))
    else:
        (policy, match), reel = games.blind.match(cell.model, group), None
    for episode in play(match, group, reporter.step, reel):
        metrics = dict(episode.metrics)
        for watch in games.watches if episode.signals else ():
            metrics |= watch.verdict(episode.signals)
        trial = Trial.model_validate(vars(episode) | {"metrics": metrics, "policy": policy})
        report_episode(cell.key, trial, reel.clips[episode.place] if reel else None, games.gallery, reporter)
