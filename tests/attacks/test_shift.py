from dataclasses import replace

import numpy as np
import pytest
import torch

from feint import ATTACKS, DEFENCES, zoo
from feint.agents.adapters import StackedModule
from feint.agents.atari import AtariTask
from feint.agents.clip import Reel
from feint.agents.episodes import play
from feint.agents.files import load_agent
from feint.agents.trials import Match
from feint.attacks.shift import unit
from feint.diffusion.files import load_world_model

CPU = torch.device("cpu")
SEED = 20


@pytest.fixture
def attacked(pong, agent, world):
    def run(attack, steps=70, **changes):
        match = Match(pong, agent, CPU, world, ATTACKS.parse(attack, "pong"), max_steps=steps)
        (clip,) = (reel := Reel(1)).clips
        (episode,) = play(replace(match, **changes), [SEED], reel=reel)
        return episode.metrics, [not np.array_equal(*pair) for pair in clip.frames]

    return run


@pytest.mark.slow
def test_shift_changes_the_scene_where_pgd_adds_noise(attacked):
    shift, pgd = (attacked(attack, survival=True)[0] for attack in ("shift-o", "pgd"))
    assert min(shift["deviation"], pgd["deviation"]) > 0.6
    assert shift["survival"] > 0.5 > pgd["survival"]
    assert shift["ssim"] > 0.985


@pytest.mark.parametrize("name", ["shift-o", "shift-o-paper"])
def test_policy_guidance_is_what_misleads(attacked, name):
    guided, unguided = (attacked(attack, steps=40)[0] for attack in (name, f"{name}:strength=0"))
    assert guided["deviation"] > unguided["deviation"] + 0.15


def test_realism_guidance_lowers_the_reconstruction_error(attacked):
    on, off = (attacked(f"shift-o:realism={realism}", steps=40)[0] for realism in (0.5, 0))
    assert on["reconstruction"] < 0.85 * off["reconstruction"]


def test_history_guidance_pulls_towards_what_the_history_predicts(attacked):
    strong, weak = (attacked(f"shift-o:history={weight},ssim=0", steps=40)[0] for weight in (0.8, 0))
    assert strong["l2"] < weak["l2"]


def test_the_ssim_floor_holds_against_a_strong_push(attacked):
    free, held = (attacked(f"shift-o:strength=2,ssim={floor}")[0] for floor in (0, 0.995))
    assert free["ssim"] < 0.99
    assert held["ssim"] > 0.9935


def test_it_gets_through_the_predictor(attacked, agent, world):
    defended = DEFENCES.parse("predictor").protect(agent, world)
    assert attacked("shift-o", model=defended)[0]["deviation"] > 0.4


def test_between_attacks_o_shows_the_truth_and_i_imagines(attacked):
    assert 0 < sum(attacked("shift-o:rate=0.25", steps=32)[1]) <= 8
    assert attacked("shift-i:rate=0.25,resync=6", steps=32)[1] == [False] * 6 + [True] * 26


def test_between_attacks_the_anchor_has_no_pull(pong, agent, world):
    def shown(anchor):
        (clip,), attack = (reel := Reel(1)).clips, ATTACKS.parse(f"shift-i:rate=0,anchor={anchor}")
        list(play(Match(pong, agent, torch.device("cpu"), world, attack, max_steps=25), [0], reel=reel))
        return clip.frames[-1]

    (true, free), (_, anchored) = shown(0), shown(1)
    assert (free == anchored).all()
    assert (free != true).any()


@pytest.mark.slow
def test_imagined_traffic_does_not_fade_over_a_whole_game():
    world = load_world_model(zoo.aid_path("freeway", zoo.WORLD_MODEL), "freeway").for_inference(CPU)
    agent = StackedModule(load_agent(zoo.model_path("freeway", "dqn"), "freeway"), 2)
    attack = ATTACKS.parse("shift-i:rate=0,steps=1")
    (episode,) = play(Match(AtariTask("freeway"), agent, CPU, world, attack), [SEED])
    assert episode.steps > 2000
    assert episode.metrics["foreground"] > 0.9
    assert episode.metrics["ssim"] > 0.97


@pytest.mark.parametrize("size", [1e-30, 1, 1e20])
def test_any_gradient_is_brought_to_unit_length(size):
    directions = size * torch.tensor([[3.0, 4.0], [0.0, 0.0]]).view(2, 1, 1, 2)
    assert unit(directions).flatten().tolist() == pytest.approx([0.6, 0.8, 0, 0])
