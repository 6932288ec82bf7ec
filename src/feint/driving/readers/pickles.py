"""Unpickling that builds plain data and NumPy arrays, and refuses everything else."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from feint.core.errors import FeintError
from feint.driving.files import reading

_NUMPY_CORE: dict[str, Any] = {
    "multiarray._reconstruct": lambda *_: np.empty(0),  # its state follows in the pickle
    "multiarray.scalar": np.float64().__reduce__()[0],
    "numeric._frombuffer": np.empty(1).__reduce_ex__(5)[0],
}
ALLOWED = {
    "numpy.ndarray": None,  # only ever an argument of `_reconstruct`; called, it could read any memory
    "numpy.dtype": np.dtype,
    "_codecs.encode": lambda text, _: text.encode("latin1"),  # bytes, in protocol 2
    **{f"numpy.{core}.{name}": made for core in ("core", "_core") for name, made in _NUMPY_CORE.items()},
}


def load_plain_pickle(path: Path) -> Any:
    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if f"{module}.{name}" not in ALLOWED:
                raise FeintError(
                    f"{path} names {module}.{name}, which is outside the allow-list, so it was not loaded. "
                    "A log may hold only plain data and NumPy arrays."
                )
            return ALLOWED[f"{module}.{name}"]

    with reading(path, "a pickled log", pickle.UnpicklingError, MemoryError, OverflowError), path.open("rb") as file:
        return Unpickler(file).load()
