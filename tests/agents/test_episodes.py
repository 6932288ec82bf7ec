from dataclasses import dataclass, replace

import pytest
import torch

from feint import ATTACKS, Attack, Decision, Model
from feint.agents.atari import AtariTask
from feint.agents.blind import BlindPolicies, ConstantPolicy
from feint.agents.clip import Reel
from feint.agents.episodes import play
from feint.agents.trials import Match

CPU = torch.device("cpu")


@pytest.fixture
def match(pong, agent, world):
    return Match(pong, agent, CPU, world, max_steps=50)


def filmed(match, seeds=(0, 1)):
    reel = Reel(len(seeds))
    return list(play(match, seeds, reel=reel)), reel.clips[0]


def test_a_zero_budget_reproduces_the_clean_trial(match):
    clean, clean_clip = filmed(match)
    attacked, clip = filmed(replace(match, attack=ATTACKS.parse("pgd:eps=0,steps=1")))
    assert clip.actions == clean_clip.actions
    assert [episode.metrics for episode in attacked] == [pytest.approx(episode.metrics) for episode in clean]


def test_a_frozen_camera_shows_the_first_frame(match):
    episodes, clip = filmed(replace(match, attack=ATTACKS.parse("frozen")))
    assert all((shown == clip.frames[0][0]).all() for _, shown in clip.frames)
    assert episodes[0].metrics["deviation"] == sum(clean != taken for clean, taken in clip.actions) / 50 > 0


def test_an_attack_that_writes_on_the_true_frame_is_still_measured(match):
    @dataclass(frozen=True)
    class InPlace(Attack):
        def perturb(self, memory, situation):
            situation.true.frame.zero_()
            return situation.true

    episodes, _ = filmed(replace(match, attack=InPlace(), max_steps=2))
    assert episodes[0].metrics["ssim"] < 0.1


def test_a_game_that_ends_leaves_the_others_as_they_would_be_alone(pong):
    def returns(seeds, actions):
        match = Match(pong, ConstantPolicy(torch.tensor(actions)), CPU)
        return {episode.seed: (episode.steps, episode.metrics["return"]) for episode in play(match, seeds)}

    together = returns([0, 1, 2], [0, 2, 3])
    assert len({steps for steps, _ in together.values()}) > 1
    assert together == returns([0], [0]) | returns([1], [2]) | returns([2], [3])


@pytest.mark.parametrize("attack", [None, ATTACKS.parse("pgd:steps=1")])
def test_nan_in_play_fails_that_trial_alone(match, attack):
    class BreaksLate(Model):
        def init(self, first):
            return torch.tensor([3.0, 99.0])

        def step(self, state, observation, last_action):
            return Decision.greedy((state - 1).sqrt()[:, None] * observation.frame[:, 0, 40, :6]), state - 1

    broken, whole = play(replace(match, model=BreaksLate(), attack=attack, max_steps=6), [0, 1])
    assert (broken.seed, broken.metrics, broken.error) == (0, {}, "The model gave NaN or infinity at step 4.")
    assert (whole.seed, whole.steps, whole.error) == (1, 6, None)


def test_freeways_best_constant_action_is_up():
    blind = BlindPolicies(Match(AtariTask("freeway"), None, CPU, max_steps=300), 2)
    assert blind.match("constant", [0])[0] == "always UP"
