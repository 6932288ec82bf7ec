import json
from pathlib import Path

import pytest

from feint.core.weights import load_weights
from feint.training.dqn import FINE_TUNING


def test_trained_models_can_be_audited_and_are_never_overwritten(feint_cli, monkeypatch):
    monkeypatch.setattr("feint.api.training.VALIDATION_SEEDS", [10])
    monkeypatch.setattr("feint.api.training.VALIDATION_FRAMES", 40)
    monkeypatch.setattr("feint.training.collect.GAMES", 4)
    train_agent = ("train", "agent", "pong", "--frames", 160, "--stack", 1, "--threads", 1)
    assert feint_cli(*train_agent)[0] == 0
    agent = "models/pong-dqn.safetensors"
    assert (
        feint_cli("train", "world-model", "pong", "--model", agent, "--frames=640", "--updates=3", "--threads=1")[0]
        == 0
    )
    world = "models/pong-world-model.safetensors"
    assert sorted(map(str, Path("models").iterdir())) == [agent, world]

    recipe = load_weights(Path(agent), "feint-agent/1").recipe
    assert recipe["command"] == "feint train agent pong --frames 160 --stack 1 --seed 0 --threads 1"
    assert -21 <= recipe["return"] < 0

    options = ("--model", agent, "--world-model", world, "--attack", "shift-o", "-n", 1, "--max-steps", 3, "--json")
    status, out, _ = feint_cli("audit", "pong", *options)
    assert (status, [cell["steps"] for cell in json.loads(out)]) == (0, [3, 3])

    status, _, err = feint_cli(*train_agent)
    assert status == 2
    assert "already exists" in err
    assert "trained on pong, not freeway" in feint_cli("audit", "freeway", "--model", agent)[2]


@pytest.mark.slow
def test_a_trained_director_serves_pa_ad_and_is_no_agent(feint_cli):
    assert feint_cli("train", "director", "pong", "--frames", 320, "--threads", 1)[0] == 0
    audit, file = ["audit", "pong", "-n", 1, "--max-steps", 30, "--json"], "models/pong-director.safetensors"
    status, out, _ = feint_cli(*audit, "--attack", "pa-ad", "--attack", "pa-ad-tc", "--director", file)
    assert status == 0
    assert all(cell["metrics"]["deviation"]["mean"] > 0 for cell in json.loads(out)[1:])
    assert "holds feint-director/1" in feint_cli(*audit, "--model", file)[2]


def test_a_fine_tuned_agent_records_where_it_came_from(feint_cli, monkeypatch):
    monkeypatch.setattr("feint.api.training.VALIDATION_SEEDS", [10])
    monkeypatch.setitem(FINE_TUNING, "warm_up", 80)
    assert feint_cli("train", "agent", "freeway", "--method", "SA_DQN:kappa=1", "--frames", 16, "--threads", 1)[0] == 0
    recipe = load_weights(Path("models/freeway-sa-dqn.safetensors"), "feint-agent/1").recipe
    assert " --method SA_DQN:kappa=1 --model zoo:dqn --frames 16 " in recipe["command"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "zoo:dqn"], "Add a --method"),
        (["--method", "sa-dnq"], "sa-dqn"),
        (["--method", "sa-dqn", "--model", "zoo:dp-dqn"], "cannot be fine-tuned"),
        (["--method", "sa-dqn", "--stack", 4], "check --stack"),
        (["--method", "car-dqn:eps=8"], "255"),
    ],
)
def test_a_fine_tune_that_makes_no_sense_is_refused(feint_cli, options, message):
    status, _, err = feint_cli("train", "agent", "pong", *options)
    assert (status, message in err) == (2, True)


def test_a_world_model_is_fine_tuned_on_warps_from_the_zoos(feint_cli, monkeypatch):
    monkeypatch.setattr("feint.api.training.VALIDATION_FRAMES", 40)
    monkeypatch.setattr("feint.training.collect.GAMES", 4)
    options = ("--from", "zoo", "--rotate", 3, "--shift", 2, "--frames", 320, "--updates", 2, "--threads", 1)
    assert feint_cli("train", "world-model", "pong", *options)[0] == 0
    recipe = load_weights(Path("models/pong-world-model.safetensors"), "feint-world-model/1").recipe
    assert " --from zoo --rotate 3 --shift 2 " in recipe["command"]
    assert recipe["next_frame_ssim"] > 0.99
