"""Where networks run, and in which precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from feint.core.errors import FeintError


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
