"""BPDA (Athalye et al., 2018) for anyone's model, by watching the calls that it makes. No value changes."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from feint.core.frames import with_gradient_of
from feint.core.model import Decision, Model, Observation, Wrapper

STEPS = {"round", "floor", "ceil", "trunc", "fix", "sign", "floor_divide", "__floordiv__"}
SQUASHES = {"tanh", "sigmoid", "hardtanh", "clamp", "clip", "softmax"}
EXITS = {"numpy", "__array__", "tolist", "item", "__float__"}


class Unmasked(Wrapper):
    """Its decisions are the inner model's, with the scores divided by `temperature`.

    With `bypass`, its gradient is a surrogate, which also takes those functions of the scores to be the identity.
    """

    def __init__(self, inner: Model, bypass: Collection[str] | None, temperature: float = 1.0) -> None:
        super().__init__(inner)
        self.bypass, self.temperature = bypass, temperature

    def step(self, state: Any, observation: Observation, last_action: Tensor) -> tuple[Decision, Any]:
        if self.bypass is not None and torch.is_grad_enabled():
            with _Bypass(self.bypass):
                decision, state = self.inner.step(state, observation, last_action)
        else:
            decision, state = self.inner.step(state, observation, last_action)
        return self._cooled(decision), state

    def certified(self, state: Any, chosen: Tensor, eps: float) -> Tensor | None:
        return self.inner.certified(state, chosen, eps)

    def _cooled(self, decision: Decision) -> Decision:
        stages = tuple(map(self._cooled, decision.stages))
        return replace(decision, scores=decision.scores / self.temperature, stages=stages)


class _Bypass(TorchFunctionMode):
    """Undoes `no_grad` and `detach`, and takes rounding to be the identity.

    So too for a trip through NumPy or integers: the next tensor of that size stands for the one that left.
    """

    def __init__(self, squashes: Collection[str]) -> None:
        super().__init__()
        self._squashes = squashes
        self._lost: list[Tensor] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name == "__get__":
            name = "detach" if func == Tensor.data.__get__ else name  # type: ignore[attr-defined]
        if name in ("__get__", "_set_grad_enabled"):
            return func(*args, **kwargs)
        with torch.enable_grad():
            first = args[0] if args else None
            if not (isinstance(first, Tensor) and first.requires_grad):
                return self._rejoined(func(*args, **kwargs))
            if name in ("detach", "detach_"):
                return first.clone()
            if (
                name.removesuffix("_") in STEPS
                or kwargs.get("rounding_mode")
                or (name in self._squashes and first.dim() == 2)
            ):
                passed = with_gradient_of(first, func(first.detach().clone(), *args[1:], **kwargs))
                return first.copy_(passed) if name.removesuffix("_") in STEPS - {name} else passed
            result = func(first.detach() if name in EXITS else first, *args[1:], **kwargs)
            if name in EXITS or (_is_whole(result) and result.shape == first.shape):
                self._lost.append(first)
            return result

    def _rejoined(self, result: Any) -> Any:
        if isinstance(result, Tensor) and result.is_floating_point() and not result.requires_grad:
            for index, lost in enumerate(self._lost):
                if sorted(lost.shape) == sorted(result.shape):
                    return with_gradient_of(_laid_out_as(self._lost.pop(index), result), result)
        return result


def _is_whole(result: Any) -> bool:
    return isinstance(result, Tensor) and not result.is_floating_point() and result.dtype != torch.bool


def _laid_out_as(lost: Tensor, found: Tensor) -> Tensor:
    """Image libraries move the channels last, and back."""
    moves = (lost, lost.movedim(-1, -3), lost.movedim(-3, -1)) if lost.dim() > 2 else (lost,)
    return next((moved for moved in moves if moved.shape == found.shape), lost.reshape(found.shape)).to(found)
