"""What every trainer shares: a loop with a progress bar, checkpoints and resume."""

import io
import pickle
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

import torch

from feint.core.errors import FeintError
from feint.core.files import require_writable, write_atomically
from feint.core.progress import progress_bars

CHECKPOINT_FORMAT = "feint-checkpoint/1"
CHECKPOINT_SECONDS = 60


class Stateful(Protocol):
    def state_dict(self) -> Mapping[str, Any]: ...
    def load_state_dict(self, state: Any, /) -> Any: ...


def require_new(out: Path) -> None:
    if out.exists():
        raise FeintError(f"{out} already exists, and feint does not overwrite weights. Choose another --out.")
    require_writable(out.parent)


class Training:
    """Trains towards the file `out`, and keeps `out.checkpoint` until that file is written."""

    def __init__(
        self, out: Path, settings: Mapping[str, Any], parts: Mapping[str, Stateful], goes_on: bool = False
    ) -> None:
        """With `goes_on`, work follows the writing of `out`, so it may exist beside its checkpoint."""
        self.step = 0
        self.note = ""
        self._path = out.with_name(out.name + ".checkpoint")
        if not (goes_on and self._path.exists()):
            require_new(out)
        self._settings = dict(settings)
        self._parts = parts
        self._began = time.monotonic()
        if self._path.exists():
            self._resume()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def steps(self, total: int, description: str) -> Iterator[int]:
        """The steps that are still to do."""
        saved = time.monotonic()
        with progress_bars() as bars:
            bar = bars.add_task(description, total=total, completed=self.step, note="")
            while self.step < total:
                yield self.step
                self.step += 1
                bars.update(bar, completed=self.step, note=self.note)
                if self.step == total or time.monotonic() - saved > CHECKPOINT_SECONDS:
                    self._save()
                    saved = time.monotonic()
                    if not bars.console.is_terminal:
                        bars.console.print(f"{description} {self.step}/{total} {self.note}", markup=False)

    def finish(self) -> None:
        self._path.unlink(missing_ok=True)

    def _save(self) -> None:
        buffer = io.BytesIO()
        parts = {name: part.state_dict() for name, part in self._parts.items()}
        state = {"settings": self._settings, "step": self.step, "seconds": self.seconds, "parts": parts}
        torch.save({"format": CHECKPOINT_FORMAT, **state}, buffer)
        write_atomically(self._path, buffer.getvalue())

    def _resume(self) -> None:
        try:
            state = torch.load(self._path, map_location="cpu", weights_only=True)
        except (RuntimeError, OSError, EOFError, pickle.UnpicklingError) as error:
            raise FeintError(f"The checkpoint {self._path} is damaged. Delete it to start again.") from error
        if state["format"] != CHECKPOINT_FORMAT:
            raise FeintError(f"{self._path} is in the format {state['format']}. Upgrade feint to resume it.")
        if changed := [key for key, value in self._settings.items() if state["settings"].get(key) != value]:
            raise FeintError(
                f"{self._path} was started with a different {', '.join(changed)}. "
                "Repeat the first command to resume it, or choose another --out."
            )
        for name, part in self._parts.items():
            part.load_state_dict(state["parts"][name])
        self.step = state["step"]
        self._began -= state["seconds"]
