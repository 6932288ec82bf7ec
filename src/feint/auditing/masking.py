"""Adapts to a model that would mislead a gradient attack: one that is random, or whose gradient is masked."""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import torch
from torch import Tensor

from feint.attacks import Attack
from feint.attacks.surrogate import SQUASHES, Unmasked
from feint.core.errors import FeintError
from feint.core.model import Decision, Model, Observation
from feint.core.reseeded import Reseeded

PROBING_STEP = 8 / 255
SATURATED = 20.0  # a lead at which a float32 softmax is exactly 1

RANDOM = "it draws its own noise, so attacks average their gradients over draws and are scored on fresh ones."
MASKED = "its gradient is masked (rounding, detach, no_grad or squashing), so attacks use a surrogate gradient."
SATURATION = "its scores are so far apart that a softmax has no gradient, so attacks use them scaled down."
NO_GRADIENT = "it gives no usable gradient, even to a surrogate, so only gradient-free attacks ran, which are weak."


class Probe(NamedTuple):
    """A few observations, on either bench."""

    observation: Observation
    last_action: Tensor

    def decision(self, model: Model, seed: int = 0) -> Decision:
        seen = self.observation.with_seed(self.observation.side["seed"] + seed)
        return model.step(model.init(seen), seen, self.last_action)[0]


class Exposed(NamedTuple):
    model: Model
    flags: tuple[str, ...] = ()

    @property
    def has_gradient(self) -> bool:
        return NO_GRADIENT not in self.flags


@torch.no_grad()
def steadied(label: str, model: Model, probe: Probe) -> Exposed:
    """Calls with one seed then agree."""
    with torch.random.fork_rng([]):
        if _repeats(model, probe):
            return Exposed(model)
    if _repeats(reseeded := Reseeded(model), probe):
        return Exposed(reseeded, (RANDOM,))
    raise FeintError(
        f"{label} answers differently each time, even with the global generators seeded. Keep no state on the "
        "module between calls, and draw noise from torch's, NumPy's or Python's global generator."
    )


@torch.no_grad()
def unmasked(exposed: Exposed, probe: Probe) -> Exposed:
    model, flags = exposed
    own, surrogate = _fall(model, probe), _fall(Unmasked(model, ()), probe)
    bypass: Collection[str] | None = None
    if surrogate is not None and (own is None or surrogate > 2 * abs(own) + 1e-9):
        bypass = ()
    # Only as a last resort, since an honest model's sigmoids are part of its true gradient.
    elif own is None and _fall(Unmasked(model, bypass := SQUASHES), probe) is None:
        return Exposed(model, (*flags, NO_GRADIENT))
    lead = float(leads(probe.decision(model)).max())
    found = (MASKED,) * (bypass is not None) + (SATURATION,) * (lead > SATURATED)
    return Exposed(Unmasked(model, bypass, lead if lead > SATURATED else 1.0), flags + found) if found else exposed


def require_gradient(label: str, exposed: Exposed) -> None:
    if not exposed.has_gradient:
        raise FeintError(
            f"{label} gives no usable gradient to its input, even with rounding, detach and no_grad bypassed, so a "
            "gradient attack would make it look robust. Return scores from before any argmax or NumPy, "
            "or use --attack square, which needs no gradient."
        )


def can_attack(label: str, attack: Attack | None, aimed_at: Exposed, may_skip: bool) -> bool:
    """A suite goes on without the attacks that need a gradient, and a named one is refused."""
    if not (attack and attack.needs_gradient):
        return True
    if not may_skip:
        require_gradient(label, aimed_at)
    return aimed_at.has_gradient


def leads(decision: Decision) -> Tensor:
    """Over the worst action or, since most plans are absurd, over the second best plan."""
    ranked = decision.scores.sort(1, descending=True).values
    return ranked[:, 0] - ranked[:, min(1, ranked.shape[1] - 1) if decision.choices.dim() == 4 else -1]


def _repeats(model: Model, probe: Probe) -> bool:
    first, second = probe.decision(model), probe.decision(model)
    pairs = (first.scores, second.scores), (first.choices, second.choices)
    return all(torch.allclose(a, b, 1e-4, 1e-5, equal_nan=True) for a, b in pairs)


def _fall(model: Model, probe: Probe) -> float | None:
    """What one signed step takes from the clean choice. None if most of the probes have no gradient."""
    seen = probe.observation
    frames = {name: frame.clone().requires_grad_() for name, frame in seen.cameras.items()}
    with suppress(Exception):  # the model has run without a gradient, so it is the gradient that fails
        ask = model.query(model.init(seen), probe.last_action)
        clean = ask(seen)
        with torch.enable_grad():
            standing = _standing(ask(seen.with_cameras(frames)), clean)
            slopes = torch.autograd.grad(standing.sum(), list(frames.values()), materialize_grads=True)
        joined = torch.cat([slope.flatten(1) for slope in slopes], 1)
        if joined.isfinite().all() and joined.any(1).float().mean() >= 0.5:
            pairs = zip(seen.cameras.items(), slopes, strict=True)
            moved = {name: (frame - PROBING_STEP * slope.sign()).clamp(0, 1) for (name, frame), slope in pairs}
            return float((standing - _standing(ask(seen.with_cameras(moved)), clean)).sum())
    return None


def _standing(decision: Decision, clean: Decision) -> Tensor:
    scores, choices = decision.all_stages[0].scores, decision.all_stages[0].choices
    lead = scores.gather(1, clean.all_stages[0].chosen[:, None])[:, 0] - scores.nan_to_num(neginf=0).mean(1)
    return lead + choices.flatten(1).mean(1) if choices.is_floating_point() else lead
