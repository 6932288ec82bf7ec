"""Trains the offline and patch attacks of an audit, on scenes that it does not score."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from feint.attacks import Situation
from feint.attacks.universal import Learned, TrainedAttack
from feint.auditing.driving.groups import Reading
from feint.auditing.driving.plan import DrivingPlan, Row
from feint.auditing.perturbations import Fitting, fitted
from feint.auditing.store import Store
from feint.core.errors import FeintError
from feint.core.user_code import digest
from feint.driving.readers.entries import Entry
from feint.driving.sources import Source
from feint.workers.jobs import Reporter
from feint.workers.pool import Pool

FITTING_TOWN = 2**32  # past the seeds of audits and of the planners' training
KEPT_PIXELS = 100_000_000  # more than this are read again in each epoch


class NoTrainingScenesError(FeintError):
    pass


def fit_attacks(plan: DrivingPlan, store: Store, pool: Pool, show_progress: bool) -> DrivingPlan:
    rows = [(row, row.drive.attack) for row in plan.rows if row.drive.victim.planner.cameras]
    if not (trainable := [(row, attack) for row, attack in rows if isinstance(attack, TrainedAttack)]):
        return plan
    try:
        about, entries = training_scenes(plan.source, plan.options.fit_on, plan.options.n, plan.options.seed)
    except NoTrainingScenesError as error:
        if not plan.suite:
            raise
        rest = [row for row in plan.rows if not isinstance(row.drive.attack, TrainedAttack)]
        return replace(plan, rows=rest, skipped=[*plan.skipped, str(error)])
    about["group_size"] = plan.options.group_size
    fittings = [
        Fitting(row.cell, x, plan.source.kind, about, partial(_fit, row, x, plan, entries)) for row, x in trainable
    ]
    trained = fitted(fittings, store, plan.device, pool, plan.options.workers, show_progress)

    def armed(row: Row) -> Row:
        attack, settings = trained.get(row.cell.key, (row.drive.attack, row.settings))
        return row._replace(settings=settings, drive=replace(row.drive, attack=attack))

    return replace(plan, rows=[armed(row) for row in plan.rows])


def training_scenes(
    audited: Source, fit_on: str | None, n: int | None, seed: int
) -> tuple[dict[str, object], Callable[[], Iterator[Entry]]]:
    """What identifies them, and scenes that an audit of the first `n` does not score."""
    source = audited if fit_on is None else Source.parse(fit_on)
    if source.kind == "town":
        return {"trained_on": "town"}, replace(source, seed=FITTING_TOWN + seed).entries
    scored = list(audited.entries(n))
    ids = {entry.id for entry in scored}
    # Scenes of one log are half a second apart, so those of a scored log are not unseen.
    logs = {entry.log for entry in scored} - {None}

    def entries() -> Iterator[Entry]:
        return (entry for entry in source.entries() if entry.id not in ids and entry.log not in logs)

    if next(entries(), None) is None:
        raise NoTrainingScenesError(
            "Offline attacks, patches and hardening train on logs that are not scored, and there are none. "
            "Lower -n, or name another source with --fit-on."
        )
    return {"trained_on": source.fingerprint(), "without": digest(sorted(ids))}, entries


def _fit(
    row: Row, attack: TrainedAttack, plan: DrivingPlan, entries: Callable[[], Iterator[Entry]], reporter: Reporter
) -> Learned:
    target = row.drive.target or row.drive.victim
    numbered = list(enumerate(itertools.islice(entries(), attack.scenes)))
    size = min(plan.options.group_size or 1, attack.batch)
    groups: list[Callable[[int], Situation]] = []
    kept = 0

    def read(part: dict[int, Entry]) -> Reading:
        reading = Reading(part, FITTING_TOWN + plan.options.seed, plan.device)
        if not reading.batches(target.planner) or reading.errors:
            raise FeintError(f"A scene for training {row.attack} cannot be read. {next(iter(reading.errors.values()))}")
        return reading

    def reread(part: dict[int, Entry], which: int, epoch: int) -> Situation:
        return read(part).batches(target.planner)[which].group.situation(target, epoch)

    for part in map(dict, itertools.batched(numbered, size, strict=False)):
        reporter.step(0)
        for which, batch in enumerate(read(part).batches(target.planner)):
            kept += sum(view.pixels[..., 0].size for views in batch.group.truth.views for view in views.values())
            groups.append(
                partial(batch.group.situation, target) if kept < KEPT_PIXELS else partial(reread, part, which)
            )
    reporter.expect(attack.epochs * len(groups))
    return attack.untrained(groups[0](0).true).fit(groups, partial(reporter.step, size, advance=1))
