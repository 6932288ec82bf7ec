import torch

from feint import ATTACKS, DEFENCES, Model
from feint.agents.episodes import play
from feint.agents.trials import Match

NOOP = torch.zeros(4, dtype=torch.long)


def test_its_shortcut_query_equals_the_plain_one(agent, world, samples):
    defended = DEFENCES.parse("dmbp:steps=2").protect(agent, world)
    state, candidate = defended.init(samples), samples.with_frame(samples.frame.roll(1, 0))
    fast, plain = (
        query(candidate).scores for query in (defended.query(state, NOOP), Model.query(defended, state, NOOP))
    )
    torch.testing.assert_close(fast, plain)
    assert not torch.equal(fast, defended.query(state, NOOP)(samples).scores)


def test_it_removes_most_of_a_faint_pgd_attack(pong, agent, world):
    def deviation(model, target):
        match = Match(pong, model, torch.device("cpu"), world, ATTACKS.parse("pgd"), target, max_steps=80)
        return next(play(match, [0])).metrics["deviation"]

    assert deviation(DEFENCES.parse("dmbp").protect(agent, world), agent) < deviation(agent, None) / 3
