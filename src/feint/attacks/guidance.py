"""The guided denoising that the default SHIFT, the adaptive one and the one on planners share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from feint.diffusion.sampling import euler_step


class Candidate(NamedTuple):
    frame: Tensor
    log_harm: Tensor


def guided_walk(
    first: Tensor,
    sigmas: Sequence[float],
    denoise: Callable[[Tensor, float], Tensor],
    log_harm: Callable[[Tensor], Tensor],
    pushed: Callable[[Tensor, Tensor], Tensor],
    detail: float,
) -> list[Candidate]:
    """Each step's denoised look-ahead. `pushed` moves an iterate along the harm's gradient."""
    x, lost, candidates = first, first.new_zeros(()), []
    for step, sigma in enumerate(sigmas):
        guided = step < len(sigmas) - 1
        with torch.set_grad_enabled(guided):
            x = x.detach().requires_grad_(guided)
            ahead = denoise(x, sigma)
            if step == 0 and detail:
                # A small model smooths textures, which costs stealth and does no harm.
                lost = detail * (first - ahead.detach())
            ahead = (ahead + lost).clamp(0, 1)
            harm = log_harm(ahead)
        candidates.append(Candidate(ahead.detach(), harm.detach()))
        if guided:
            # Through the denoiser, the gradient keeps only what changes the scene.
            (slope,) = torch.autograd.grad(harm, x, torch.ones_like(harm))
            x = pushed(euler_step(x.detach(), ahead.detach(), sigma, sigmas[step + 1]), slope)
    return candidates


def best_of(frames: Sequence[Tensor], merits: Sequence[Tensor]) -> Tensor:
    """Each trial's."""
    best = torch.stack(list(merits)).argmax(0)
    return torch.stack(list(frames))[best, torch.arange(len(best), device=best.device)]
