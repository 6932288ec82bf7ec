import json
from pathlib import Path

from feint.core.weights import load_weights


def test_trained_models_can_be_audited_and_are_never_overwritten(feint_cli):
    train_agent = ("train", "agent", "pong", "--frames", 160, "--stack", 1, "--threads", 1)
    assert feint_cli(*train_agent)[0] == 0
    agent = "models/pong-dqn.safetensors"
    assert feint_cli("train", "world-model", "pong", "--model", agent, "--frames", 640, "--updates", 3)[0] == 0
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


def test_a_trained_director_serves_pa_ad_and_is_no_agent(feint_cli):
    assert feint_cli("train", "director", "pong", "--frames", 320, "--threads", 1)[0] == 0
    audit, file = ["audit", "pong", "-n", 1, "--max-steps", 30, "--json"], "models/pong-director.safetensors"
    status, out, _ = feint_cli(*audit, "--attack", "pa-ad", "--attack", "pa-ad-tc", "--director", file)
    assert status == 0
    assert all(cell["metrics"]["deviation"]["mean"] > 0 for cell in json.loads(out)[1:])
    assert "holds feint-director/1" in feint_cli(*audit, "--model", file)[2]
