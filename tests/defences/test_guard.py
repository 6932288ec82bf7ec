import torch

from feint.agents.tasks import observe
from feint.core.model import Decision, Model
from feint.defences.guard import Guard


class Witness(Model):
    """Its state is the last frame that it was given."""

    def init(self, first):
        return first.frame

    def step(self, state, observation, last_action):
        return Decision.greedy(observation.frame.flatten(1)[:, :6]), observation.frame


def given(pong, world, tampered, **options):
    """For each step: whether the model got the shown frame, and how far what it got is from the true one."""
    guarded, action = Guard(tolerance=0.5, **options).protect(Witness(), world), torch.zeros(1, dtype=torch.long)
    games, results = pong.start([0]), []
    for _ in range(30):
        games.step(action)
    state = guarded.init(observe(games.frames, "cpu"))
    for step in range(16):
        games.step(action)
        true = observe(games.frames, "cpu")
        shown = true.frame.clone()
        shown[:, :, 40:46, 30:36] += 0.5 * (step in tampered)
        state = guarded.step(state, true.with_frame(shown), action)[1]
        results.append((torch.equal(state.inner, shown), float((state.inner - true.frame).norm())))
    return results


def test_it_bridges_a_lie_with_its_belief_and_then_trusts_again(pong, world):
    trusted, errors = zip(*given(pong, world, range(10, 13))[8:], strict=True)
    assert trusted == (True, True, False, False, False, True, True, True)
    assert max(errors) < 0.5


def test_it_does_not_go_blind_for_ever(pong, world):
    trusted, _ = zip(*given(pong, world, range(10, 16), longest=2)[10:13], strict=True)
    assert trusted == (False, False, True)
