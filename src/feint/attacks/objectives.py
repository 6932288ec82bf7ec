"""What an attacker wants of a decision, as one value a trial."""

from collections.abc import Callable, Sequence
from typing import Annotated

import torch
from pydantic import BeforeValidator, Field
from torch import Tensor
from torch.nn import functional as F

from feint.core.errors import FeintError
from feint.core.model import Decision

# The action to bring about, in place of the worst.
Goal = Annotated[Annotated[int, Field(ge=0)] | None, BeforeValidator(lambda typed: None if typed == "none" else typed)]


def expected_harm(scores: Tensor, harm: Tensor, beta: float | Tensor = 1.0) -> Tensor:
    """The harm of a softened choice: sum_k softmax(beta * scores)_k * harm_k."""
    return (torch.softmax(beta * scores, 1) * harm).sum(1)


def true_value(decision: Decision, clean: Decision, beta: float | Tensor = 1.0) -> Tensor:
    """SHIFT's objective: what the softened choice is worth in the true state."""
    return -expected_harm(decision.scores, -clean.scores, beta)


def regret(clean: Decision) -> Tensor:
    """Each choice's harm: 0 for the best in the true state, 1 for the worst."""
    return (clean.scores.amax(1, keepdim=True) - clean.scores) / _spread(clean)


def log_regret(decision: Decision, clean: Decision, beta: float, goal: int | None = None) -> Tensor:
    """The logarithm of the expected regret, to be raised. With a `goal`, that action alone is harmful.

    Scores are in units of their clean spread, so one `beta` suits Q values and logits of any size.
    """
    if goal is not None and (clean.limits is not None or goal >= clean.scores.shape[1]):
        raise FeintError(f"goal={goal} is not one of this task's numbered actions, which count from 0.")
    if clean.limits is not None:
        return F.logsigmoid(beta * (contrariness(decision, clean) - 0.5))
    log_weights = torch.log_softmax(beta * decision.scores / _spread(clean), 1)
    if goal is not None:
        return log_weights[:, goal]
    return torch.logsumexp(log_weights + (regret(clean) + 1e-6).log(), 1)


def contrariness(decision: Decision, clean: Decision) -> Tensor:
    """How far a continuous action has gone from the clean one (0) to the furthest one from it (1).

    Unlike a distance, it has a gradient at the clean action, and it opposes each correction that the agent tries.
    """
    assert clean.limits is not None
    low, high = clean.limits.unbind(1)
    furthest = torch.where(clean.action > (low + high) / 2, low, high)
    return ((decision.action - clean.action) / (furthest - clean.action)).mean(1)


def _spread(clean: Decision) -> Tensor:
    return (clean.scores.amax(1, keepdim=True) - clean.scores.amin(1, keepdim=True)).clamp(min=1e-12)


def clean_choice_log_odds(decision: Decision, clean: Decision) -> Tensor:
    """Its gradient points as the cross-entropy's does, but does not vanish when the softmax saturates."""
    if clean.limits is not None:
        return -divergence(clean, decision)  # up to a constant
    scores, chosen = decision.scores, clean.chosen[:, None]
    return scores.gather(1, chosen)[:, 0] - scores.scatter(1, chosen, torch.finfo(scores.dtype).min).logsumexp(1)


def adherence(decision: Decision, clean: Decision) -> Tensor:
    """How well the decision keeps to the clean one: what an untargeted attack lowers."""
    if clean.limits is not None:
        return -contrariness(decision, clean)
    if clean.choices.dim() < 4:
        return clean_choice_log_odds(decision, clean)
    # The next best plan is nearly the same plan, so cross-entropy would be a weak baseline.
    return -log_expected_departure(decision, clean)


def divergence(clean: Decision, decision: Decision) -> Tensor:
    """KL, from the clean action distribution to the new one. Gaussians are taken to keep their clean spread."""
    if clean.limits is not None:
        std = clean.limits.diff(dim=1)[:, 0] if clean.std is None else clean.std
        return ((decision.action - clean.action) / std).square().sum(1) / 2
    before, after = torch.log_softmax(clean.scores, 1), torch.log_softmax(decision.scores, 1)
    return (before.exp() * (before - after)).sum(1)


def log_expected_harm(decision: Decision, log_harm: Callable[[Tensor], Tensor], beta: float = 1.0) -> Tensor:
    """The logarithm of `expected_harm`, summed over the stages: a plan that an early one drops passes no gradient."""
    stages = [torch.log_softmax(beta * stage.scores, 1) + log_harm(stage.choices) for stage in decision.all_stages]
    return torch.stack([stage.logsumexp(1) for stage in stages]).sum(0)


def log_expected_departure(decision: Decision, clean: Decision) -> Tensor:
    """With the squared distance from the clean plan as the harm."""
    origin = clean.action[:, None, :, :2]
    return log_expected_harm(decision, lambda plans: ((plans[..., :2] - origin).square().mean((2, 3)) + 1e-3).log())


def gradients(loss: Callable[..., Tensor], *inputs: Tensor) -> Sequence[Tensor]:
    """Each trial's gradient of its own loss."""
    with torch.enable_grad():
        leaves = [x.detach().requires_grad_() for x in inputs]
        return torch.autograd.grad(loss(*leaves).sum(), leaves, materialize_grads=True)


def most_regret(clean: Decision, beta: float, goal: Goal) -> Callable[[Decision], Tensor]:
    return lambda decision: -log_regret(decision, clean, beta, goal)
