"""What offline and patch attacks learned, kept in the run folder."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import torch

from feint.attacks.universal import Learned, TrainedAttack
from feint.auditing.records import Cell
from feint.auditing.store import Store
from feint.core.files import require_writable
from feint.core.progress import progress_bars
from feint.core.user_code import digest
from feint.core.weights import Weights, fingerprint, load_weights, save_weights
from feint.workers.jobs import Bar, Job, Reporter
from feint.workers.pool import Pool

FORMAT = "feint-perturbation/1"
UNAFFECTING = "ignore_defence", "float_frames", "alignment", "detectors", "survival", "lpips"


class Fitting(NamedTuple):
    cell: Cell
    attack: TrainedAttack
    task: str
    about: dict[str, Any]  # what it is trained on
    train: Callable[[Reporter], Learned]

    @property
    def file(self) -> str:
        settings = {key: x for key, x in self.cell.settings.items() if key not in UNAFFECTING}
        aimed_at = None if self.cell.settings["ignore_defence"] else settings["defence"]
        return f"{digest(settings | {'defence': aimed_at} | self.about)}.safetensors"


def fitted(
    fittings: Sequence[Fitting],
    store: Store,
    device: torch.device,
    pool: Pool,
    workers: int | None,
    show_progress: bool,
) -> dict[str, tuple[TrainedAttack, dict[str, Any]]]:
    """By cell key: the trained attack, and the cell's settings with the hash of what it learned."""
    require_writable(folder := store.folder / "perturbations")
    missing = list({x.file: x for x in fittings if not (folder / x.file).exists()}.values())

    def save(index: int, learned: Learned) -> None:
        fitting = missing[index]
        recipe = {"attack": fitting.cell.attack, **fitting.about}
        save_weights(folder / fitting.file, FORMAT, Weights(fitting.task, {}, recipe, learned))

    with progress_bars(show_progress) as bars:
        titles = (f"Training {fitting.cell.attack} on {fitting.cell.model}" for fitting in missing)
        pool.run((Job(x, missing, partial(_fit, i), Bar(bars, x), save) for i, x in enumerate(titles)), workers)

    def loaded(fitting: Fitting) -> tuple[TrainedAttack, dict[str, Any]]:
        tensors = load_weights(folder / fitting.file, FORMAT).tensors
        attack = replace(fitting.attack, learned={name: values.float().to(device) for name, values in tensors.items()})
        return attack, fitting.cell.settings | {"learned": {"file": fitting.file, "sha256": fingerprint(tensors)}}

    return {fitting.cell.key: loaded(fitting) for fitting in fittings}


@torch.no_grad()
def _fit(index: int, fittings: list[Fitting], reporter: Reporter) -> None:
    reporter.result(index, {name: values.detach().cpu() for name, values in fittings[index].train(reporter).items()})
