"""feint's own Python processes, and a line to one."""

import atexit
import gc
import os
import subprocess
import sys
from multiprocessing import Pipe
from multiprocessing.connection import Connection


def spare_full_collections() -> None:
    """In feint's own processes, walking PyTorch's million objects takes a second at the start and again at exit."""
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # PyTorch's optimisers import it, and it would report pages of leaks
        gc.freeze()


def start_module(module: str, settings: dict[str, str]) -> tuple[subprocess.Popen[bytes], Connection]:
    """The module finds the line's descriptor in `sys.argv[1]`. Unlike multiprocessing, this never reruns `__main__`."""
    ours, theirs = Pipe()
    one_thread = {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=2,  # what a simulator or a model prints must not end up in --json
            pass_fds=[theirs.fileno()],
            env=os.environ | one_thread | {"PYTHONPATH": os.pathsep.join(sys.path)} | settings,
            start_new_session=True,
        )
    return process, ours
