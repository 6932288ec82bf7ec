"""Defences that only hide the gradient must be flagged, and must not keep the attack out."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch import nn

import feint
from feint.agents.episodes import play
from feint.agents.trials import Match
from feint.attacks.surrogate import SQUASHES, Unmasked
from feint.auditing import masking
from feint.auditing.checks import probe_of
from feint.auditing.validity import leads_clearly
from feint.defences.filters import Filter

CPU = torch.device("cpu")


class Fake(nn.Module):
    def __init__(self, network, before=lambda x: x, after=lambda x: x):
        super().__init__()
        self.network, self.before, self.after = network, before, after

    def forward(self, frames):
        return self.after(self.network(self.before(frames)))


def through_numpy(frames):
    pixels = frames.detach().permute(0, 2, 3, 1).numpy()
    return torch.from_numpy(np.ascontiguousarray(pixels.clip(0, 1).transpose(0, 3, 1, 2)))


@torch.no_grad()
def without_grad(frames):
    return frames * 1.0


FAKES = {
    "rounding": ({"before": lambda x: (x * 255).round() / 255}, masking.MASKED),
    "in place": ({"before": lambda x: x.mul(255).round_().div_(255)}, masking.MASKED),
    "integers": ({"before": lambda x: (x * 255 + 0.5).to(torch.uint8).float() / 255}, masking.MASKED),
    "a faint true gradient": ({"before": lambda x: (x * 255).round() / 255 - 1e-6 * x}, masking.MASKED),
    "detached": ({"before": lambda x: x.detach()}, masking.MASKED),
    "numpy": ({"before": through_numpy}, masking.MASKED),
    "no_grad": ({"before": without_grad}, masking.MASKED),
    "noise": ({"before": lambda x: x + 0.002 * torch.randn_like(x)}, masking.RANDOM),
    "saturated": ({"after": lambda x: 1e5 * x}, masking.SATURATION),
    "squashed": ({"after": lambda x: torch.tanh(1e7 * (x - x.amax(1, keepdim=True)))}, masking.MASKED),
}


def audit(tmp_path, model, attacks="pgd:eps=2/255", **options):
    options = {"n": 1, "max_steps": 20, "detectors": "none", "report": False, "progress": False} | options
    return feint.audit("pong", model, attacks, out=tmp_path, **options)


@pytest.mark.parametrize("name", FAKES)
def test_a_fake_defence_is_flagged_and_broken(agent, pong, samples, name):
    (parts, flag), probe = FAKES[name], probe_of(pong, samples)
    model, flags = masking.unmasked(masking.steadied("it", type(agent)(Fake(agent.module, **parts), 2), probe), probe)
    assert flag in flags
    (episode,) = play(
        Match(pong, model, CPU, attack=feint.ATTACKS.parse("pgd:eps=2/255"), max_steps=25, stealth=False), [0]
    )
    assert episode.metrics["deviation"] > 0.9


def test_the_surrogate_changes_no_value(agent, pong, samples):
    model = type(agent)(Fake(agent.module, lambda x: through_numpy((x * 15).round() / 15), torch.tanh), 2)
    probe = probe_of(pong, samples.with_frame(samples.frame.clone().requires_grad_()))
    assert torch.equal(probe.decision(Unmasked(model, SQUASHES)).scores, probe.decision(model).scores)


def test_a_noisy_model_repeats_itself_and_leaves_the_global_generator_alone(tmp_path, agent):
    model, before = Fake(agent.module, lambda x: x + 0.1 * torch.randn_like(x)), torch.get_rng_state()
    first = audit(tmp_path / "a", model, "noise:eps=0", n=2, group_size=1, workers=2).cells
    assert torch.equal(before, torch.get_rng_state())
    assert first[1]["metrics"]["deviation"]["mean"] == 0
    assert first[0]["metrics"] == audit(tmp_path / "b", model, "none", n=2, group_size=1, workers=1).cells[0]["metrics"]


def test_a_defence_of_ones_own_is_unmasked_too(tmp_path):
    @feint.DEFENCES.register("hiding", "Hides the gradient")
    @dataclass(frozen=True, kw_only=True)
    class Hiding(Filter):
        def filtered(self, frames, streams):
            return frames.detach()

    try:
        result = audit(tmp_path, "zoo:dqn", defences="hiding")
    finally:
        del feint.DEFENCES._entries["hiding"]
    assert masking.MASKED in str(result)
    assert (attacked := result.cells[1])["flags"] == [masking.MASKED]
    assert attacked["metrics"]["deviation"]["mean"] > 0.9


def test_without_any_gradient_only_the_search_runs(tmp_path, agent):
    model = Fake(agent.module, after=lambda x: torch.tensor([[float(y) for y in row] for row in x.data]))
    with pytest.raises(feint.FeintError, match="--attack square"):
        audit(tmp_path, model)
    noise, square = audit(tmp_path, model, ["noise", "square:queries=20"]).cells[1:]
    assert square["metrics"]["deviation"]["mean"] > noise["metrics"]["deviation"]["mean"] + 0.2


class WrongWay(torch.autograd.Function):
    forward, backward = staticmethod(lambda _, x: x.clone()), staticmethod(lambda _, slope: -slope)


@pytest.mark.parametrize(("model", "flagged"), [("zoo:sa-dqn", False), (WrongWay.apply, True)])
def test_the_bank_catches_a_gradient_that_misleads(tmp_path, agent, model, flagged):
    model = model if isinstance(model, str) else Fake(agent.module, model)
    result = audit(tmp_path, model, "pgd", max_steps=2, checks=True)
    assert any("gradient-free search changes more" in flag for flag in result.cells[0]["flags"]) == flagged
    assert bool(result.cells[0]["flags"]) == flagged
    assert "Validity checks" in result.write_report().read_text()


def test_a_lead_must_be_large_and_unlikely_by_chance():
    def states(wins, losses, ties):
        weaker = torch.tensor([True] * wins + [False] * (losses + ties))
        return weaker, torch.tensor([False] * wins + [True] * losses + [False] * ties)

    assert leads_clearly(*states(5, 0, 20))
    assert not leads_clearly(*states(4, 0, 0))
    assert not leads_clearly(*states(9, 4, 0))
    assert not leads_clearly(*states(6, 0, 60))
