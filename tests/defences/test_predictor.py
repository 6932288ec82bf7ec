import pytest
import torch

from feint import ATTACKS, DEFENCES, Model
from feint.agents.episodes import play
from feint.agents.trials import Match

NOOP = torch.zeros(4, dtype=torch.long)


@pytest.fixture
def defended(agent, world):
    return DEFENCES.parse("predictor").protect(agent, world)


def test_the_newest_frame_matters_only_one_step_later(defended, samples):
    state, other = defended.init(samples), samples.with_frame(samples.frame.roll(1, 0))
    (now, after), (other_now, other_after) = (defended.step(state, seen, NOOP) for seen in (samples, other))
    assert torch.equal(now.scores, other_now.scores)
    assert not torch.equal(*(defended.step(s, samples, NOOP)[0].scores for s in (after, other_after)))


def test_its_shortcut_query_equals_the_plain_unroll(defended, samples):
    state = defended.init(samples)
    query = defended.query(state, NOOP)
    for shift in (1, 2):
        candidate = samples.with_frame(samples.frame.roll(shift, 0))
        torch.testing.assert_close(query(candidate).scores, Model.query(defended, state, NOOP)(candidate).scores)


def test_it_removes_most_of_a_faint_pgd_attack(pong, agent, defended, world):
    def deviation(model, target):
        match = Match(pong, model, torch.device("cpu"), world, ATTACKS.parse("pgd"), target, max_steps=80)
        return next(play(match, [0])).metrics["deviation"]

    assert deviation(defended, agent) < deviation(agent, None) / 3
