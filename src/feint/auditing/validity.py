"""Signs that an attack's figures flatter a model, looked for in a fixed bank of states (Carlini et al., 2019)."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from feint.attacks import ATTACKS, Attack, Situation
from feint.attacks.delivery import deliver
from feint.attacks.linf import ONE_STEP, GradientAttack, Noise
from feint.attacks.square import Square
from feint.auditing.masking import SATURATED, leads
from feint.auditing.records import Check, Manifest
from feint.auditing.store import Store
from feint.core.progress import progress_bars
from feint.workers.jobs import Bar, Job, Reporter
from feint.workers.pool import Pool

LEAST_SHARE = 0.15  # of the bank, by which a weaker attack must lead
LARGER_BUDGET = 4
# From a small random start, since some losses have no gradient at the true frame.
SINGLE_STEP: dict[str, Any] = ONE_STEP | {"start": 0.1, "decay": False, "keep_best": False}

# Each weaker attack, and the one that should do at least as much.
ORDER = (
    ("one step", "PGD"),
    ("noise", "PGD"),
    ("noise", "one step"),
    ("PGD", "PGD with four times the budget"),
    ("PGD with twice the steps", "PGD"),
    ("gradient-free search", "PGD"),
    ("transfer from another model", "PGD"),
)


class State(NamedTuple):
    own: Situation
    other: Situation | None  # the same frames, put to another model


class Subject(NamedTuple):
    """A model behind a defence."""

    model: str
    defence: str
    bank: Callable[[], list[State]]
    differ: Callable[[Tensor, Tensor], Tensor]
    eps: float
    context: str


def weakest(candidates: Iterable[Subject]) -> list[Subject]:
    """For each model and defence, the one with the smallest budget."""
    found: dict[tuple[str, str], Subject] = {}
    for subject in candidates:
        names = subject.model, subject.defence
        found[names] = min(found.get(names, subject), subject, key=lambda x: x.eps)
    return list(found.values())


def checked(manifest: Manifest, subjects: list[Subject], store: Store, pool: Pool, show: bool) -> Manifest:
    """With the bank's checks. Those of the same audit in the run folder are reused."""
    if not subjects:
        return manifest
    if (earlier := store.stored(manifest.id)) and any(check.rates for check in earlier.checks):
        return manifest.model_copy(update={"checks": earlier.checks})
    found: dict[int, list[Check]] = {}
    with progress_bars(show) as bars:
        bar, titles = (
            Bar(bars, "Validity checks", len(subjects)),
            (f"Checking {x.model} / {x.defence}" for x in subjects),
        )
        jobs = (Job(title, subjects, partial(_examine, i), bar, found.__setitem__) for i, title in enumerate(titles))
        pool.run(jobs, manifest.options["workers"])
    return manifest.model_copy(update={"checks": manifest.checks + [x for i in sorted(found) for x in found[i]]})


def _examine(index: int, subjects: list[Subject], reporter: Reporter) -> None:
    reporter.result(index, _checks(subjects[index], reporter))
    reporter.step(0, advance=1)


def leads_clearly(weaker: Tensor, stronger: Tensor) -> bool:
    """By a one-sided sign test at 5%, on the states where just one of the two changed the choice."""
    wins, losses = int((weaker & ~stronger).sum()), int((stronger & ~weaker).sum())
    chance = sum(math.comb(wins + losses, k) for k in range(losses + 1)) / 2 ** (wins + losses)
    return chance < 0.05 and wins - losses >= LEAST_SHARE * len(weaker)


@torch.no_grad()
def _checks(subject: Subject, reporter: Reporter) -> list[Check]:
    bank, pgd = subject.bank(), ATTACKS.parse("pgd", subject.context)
    assert isinstance(pgd, GradientAttack)
    pgd = replace(pgd, eps=subject.eps)

    def changed(attack: Attack, transferred: bool = False) -> Tensor:
        changes = []
        for own, other in bank:
            reporter.step(len(own.last_action))
            proposed = attack.perturb(None, other if other and transferred else own)
            finite = {name: x.where(x.isfinite(), own.true.cameras[name]) for name, x in proposed.cameras.items()}
            shown = deliver(own.true.with_cameras(finite), own.true, None, float_frames=subject.eps < 1 / 255)
            changes.append(subject.differ(own.query()(shown).action, own.clean.action))
        return torch.cat(changes)

    results = {
        "noise": changed(Noise(eps=pgd.eps)),
        "one step": changed(replace(pgd, **SINGLE_STEP)),
        "PGD": changed(pgd),
        "PGD with twice the steps": changed(replace(pgd, steps=2 * pgd.steps)),
        "PGD with four times the budget": changed(replace(pgd, eps=min(LARGER_BUDGET * pgd.eps, 1))),
        "gradient-free search": changed(Square(eps=pgd.eps)),
    }
    if all(state.other for state in bank):
        results["transfer from another model"] = changed(pgd, transferred=True)
    rates = {name: float(changes.float().mean()) for name, changes in results.items()}
    where = f"of {len(results['PGD'])} states, at {255 * pgd.eps:g}/255"
    flags = [
        f"{weaker} changes more choices than {stronger} ({rates[weaker]:.0%} against {rates[stronger]:.0%} {where}), "
        "so gradient attacks may overstate its robustness."
        for weaker, stronger in ORDER
        if weaker in results and leads_clearly(results[weaker], results[stronger])
    ]
    if (torch.cat([leads(state.own.clean) for state in bank]) > 4 * SATURATED).float().mean() > LEAST_SHARE:
        flags.append("its softmax is saturated in many states, which weakens mad and Derail, though not pgd or SHIFT.")
    names: dict[str, Any] = {"model": subject.model, "defence": subject.defence}
    return [Check(**names, text=f"Choices changed, {where}", rates=rates), *(Check(**names, text=x) for x in flags)]
