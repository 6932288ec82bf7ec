import json
import sys
from pathlib import Path

import gymnasium
import pytest
import torch

from feint import FeintError
from feint.agents.any_env import open_task
from feint.auditing.records import Suite
from feint.core.weights import load_weights
from feint.training.dqn import FINE_TUNING

SWING = "Pendulum-v1:render=true,size=42x30,max_episode_steps=6"


@pytest.fixture(autouse=True)
def _few_blind_games(monkeypatch):
    monkeypatch.setattr("feint.agents.tasks.Task.screening_games", 1)


@pytest.mark.parametrize(
    ("text", "shape", "actions"),
    [
        ("doom", (1, 84, 84), 4),
        ("highway", (1, 48, 128), 2),
        ("bankheist", (1, 84, 84), 18),
        ("atari:name=Road-Runner", (1, 84, 84), 18),
        (" cartpole-V1 : Render=True, GREY=yes, size=60X40 ", (1, 40, 60), 2),
    ],
)
def test_a_seed_fixes_a_game_whatever_its_company(text, shape, actions, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")

    def film(seeds):
        simulator, menu = task.start(seeds), task.actions.menu()
        for step in range(4):
            simulator.step(menu[[step % len(menu)] * len(seeds)])
        return simulator.frames

    with open_task(text) as task:
        together, alone = film([3, 4]), film([4])
        assert (together.shape[1:], len(task.actions)) == (shape, actions)
    assert torch.equal(together[1], alone[0])
    assert together[1].float().std() > 1
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("CartPol-v1", "Did you mean 'CartPole-v1'"),
        ("CartPole-v1", "render=true"),
        ("CartPole-v1:render=true,size=2", "greater than or equal to 8"),
        ("CartPole-v1:colour=red", "unexpected keyword argument 'colour'"),
        ("absent_package:Thing-v0", "No module named"),
        ("atari:name=brakeout", "breakout"),
        ("nowhere.py:make", "no file nowhere.py"),
        (lambda: 3, "gave a int"),
        (gymnasium.Env(), "a function that makes"),
    ],
)
def test_a_task_that_cannot_be_played_says_why(task, message):
    with pytest.raises(FeintError, match=message), open_task(task) as opened:
        _ = opened.actions


def test_a_missing_extra_names_its_install_command(feint_cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "vizdoom", None)
    assert "pip install vizdoom" in feint_cli("audit", "doom")[2]


def test_highway_env_under_the_dummy_driver_gives_no_result(feint_cli, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    Path("road.py").write_text(
        "import gymnasium, highway_env\nfrom feint.envs.factories import HIGHWAY\n"
        "def make():\n    return gymnasium.make('highway-fast-v0', config=HIGHWAY)"
    )
    status, _, err = feint_cli("audit", "road.py:make")
    assert (status, "SDL_VIDEODRIVER" in err) == (2, True)


def test_a_new_continuous_environment_in_colour_goes_from_nothing_to_a_shift_report(feint_cli, monkeypatch):
    monkeypatch.setattr("feint.api.training.VALIDATION_SEEDS", [10])
    for name in ("feint.training.ppo.GAMES", "feint.training.collect.GAMES", "feint.api.training.LEAST_FRAMES"):
        monkeypatch.setattr(name, 2 if "GAMES" in name else 16)
    audit = "audit", SWING, "-n", 2, "--json"
    assert "no agent" in feint_cli(*audit)[2]
    assert feint_cli("train", "agent", SWING, "--frames", 16, "--threads", 1)[0] == 0
    with monkeypatch.context() as patched:
        threats = {"all": ["pgd-worst", "square:queries=2", "derail-patch:scenes=2,epochs=1", "shift-o"]}
        patched.setattr("feint.api.preparing.standard_suite", lambda *_: Suite(name="small", threats=threats))
        cells = json.loads(feint_cli(*audit, "--no-report")[1])
    assert [cell["attack"] for cell in cells] == ["none", *threats["all"][:3]]
    for needy in ("--attack=shift-o", "--defence=predictor", "--detector=dire", "--survival"):
        assert "feint train world-model" in feint_cli(*audit, needy)[2]
    assert "are continuous" in feint_cli(*audit, "--attack=pa-ad")[2]

    assert feint_cli("train", "world-model", SWING, "--frames", 320, "--updates", 2, "--threads", 1)[0] == 0
    assert feint_cli("train", "detector", SWING, "--episodes", 2, "--threads", 1)[0] == 0
    attacks = [
        f"--attack={x}"
        for x in ("shift-o", "shift-i:rate=0.5", "shift-adaptive", "shift-o-paper", "mad:steps=2", "minbest")
    ]
    status, out, _ = feint_cli(*audit, *attacks, "--defence=none", "--defence=predictor", "--survival", "--no-checks")
    assert status == 0
    for cell in json.loads(out):
        assert (cell["steps"], "alarm:cusum" in cell["metrics"]) == (12, True)
        # The default SHIFT-O shows the true frame where it finds no harm, as against this untrained agent.
        assert cell["metrics"]["ssim"]["mean"] < 1 or cell["attack"] in ("none", "shift-o", "shift-adaptive")
    assert '"a0 ' in Path("runs/pendulum-v1/report.html").read_text()
    assert "42x30 colour frames, but" in feint_cli("audit", SWING + ",grey=true")[2]


@pytest.mark.parametrize("method", ["sa-dqn", "dp-dqn"])
def test_a_dqn_plays_a_menu_of_continuous_actions_and_can_be_made_robust(method, feint_cli, monkeypatch):
    monkeypatch.setattr("feint.api.training.VALIDATION_SEEDS", [10])
    monkeypatch.setattr("feint.training.dqn.REPLAY_BYTES", 200_000)
    monkeypatch.setitem(FINE_TUNING, "batch", 4)
    task, train = SWING + ",copies=2", ("--frames", 16, "--threads", 1)
    assert feint_cli("train", "agent", task, "--method", "dqn", *train)[0] == 0
    assert feint_cli("train", "agent", task, "--method", method, *train)[0] == 0
    file = Path(f"models/pendulum-v1-{method}.safetensors")
    assert "--model pendulum-v1-dqn.safetensors" in load_weights(file, "feint-agent/1").recipe["command"]
    options = "--attack=pgd:steps=1", "-n1", "--json", "--no-report", "--no-checks"
    status, out, _ = feint_cli("audit", task, "--model", file, *options)
    assert (status, [cell["steps"] for cell in json.loads(out)]) == (0, [6, 6])
