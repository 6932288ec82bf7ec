"""Where networks run, and in which precision."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from feint.core.errors import FeintError


def usable_cores() -> int:
    return os.process_cpu_count() or 1


def resolve_device(name: str) -> torch.device:
    try:
        device = torch.device(name.lower())
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise FeintError(f"Unknown device '{name}'. Use cpu, cuda or cuda:N.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise FeintError(f"PyTorch sees no device '{name}' here. Use --device cpu, or install a CUDA build of PyTorch.")
    return device


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is several times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_dtype(device) == torch.bfloat16)


class _Float32(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return args[0].clone() if func is torch.Tensor.bfloat16 else func(*args, **(kwargs or {}))


def no_emulated_bfloat16(device: torch.device) -> AbstractContextManager[Any]:
    """For PyTorch's Muon, which always casts to it, and then takes as long as the rest of an update."""
    return nullcontext() if fast_dtype(device) == torch.bfloat16 else _Float32()


@contextmanager
def threads(count: int) -> Iterator[None]:
    # Freeing one large block makes glibc keep smaller ones, which spares a page fault for each new tensor.
    torch.empty(8_000_000)
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
