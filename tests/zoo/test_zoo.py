import pytest
import torch

import feint
from feint import zoo
from feint.agents.adapters import StackedModule
from feint.agents.any_env import open_task
from feint.agents.atari import AtariTask
from feint.agents.episodes import play
from feint.agents.files import load_agent
from feint.agents.tasks import FIXED_SCENES
from feint.agents.trials import Match
from feint.auditing.aids import Aids, default_agent
from feint.auditing.loading import load_model
from feint.auditing.spec import contexts_of, parse_attack
from feint.core.weights import load_weights
from feint.planners.networks import HEADS

CPU = torch.device("cpu")


def test_the_zoo_fits_its_limit():
    assert sum(path.stat().st_size for path in zoo.FOLDER.rglob("*.safetensors")) < 40e6


@pytest.mark.parametrize("task", [*FIXED_SCENES, "bankheist", "roadrunner", "doom", "city", "highway"])
def test_each_file_carries_its_recipe(task):
    agent = load_weights(zoo.model_path(task, "ppo" if task == "highway" else "dqn"), "feint-agent/1").recipe
    world = load_weights(zoo.aid_path(task, zoo.WORLD_MODEL), "feint-world-model/1").recipe
    assert agent["command"].startswith(f"feint train agent {task}")
    assert world["command"].startswith(f"feint train world-model {task}")
    assert {"seed", "seconds", "return"} <= agent.keys()
    assert {"seed", "seconds", "next_frame_ssim"} <= world.keys()


@pytest.mark.parametrize("kind", HEADS)
def test_each_planner_carries_its_recipe(kind):
    recipe = load_weights(zoo.model_path("town", kind), "feint-planner/1").recipe
    assert recipe["command"].startswith(f"feint train planner town --kind {kind} ")
    assert {"seed", "seconds", "device", "pdms"} <= recipe.keys()


@pytest.mark.parametrize(("task", "floor"), [("pong", 15), ("freeway", 30)])
def test_the_agent_plays_a_whole_game_well(task, floor):
    agent = StackedModule(load_agent(zoo.model_path(task, "dqn"), task), 2)
    (game,) = play(Match(AtariTask(task), agent, CPU, stealth=False), [0])
    assert game.metrics["return"] >= floor


@pytest.mark.parametrize("task", FIXED_SCENES)
@pytest.mark.parametrize("method", ["sa-dqn", "wocar-dqn", "car-dqn", "dp-dqn"])
def test_each_robust_agent_carries_its_recipe(task, method):
    recipe = load_weights(zoo.model_path(task, method), "feint-agent/1").recipe
    assert f" --method {method} --model zoo:dqn " in recipe["command"]


@pytest.mark.parametrize(
    ("task", "steps", "clean", "attacked"),
    [
        ("doom", 14, 50, -50),
        ("city", 50, 4, 1),
        ("highway", 30, 2, 1.6),
        ("bankheist", 40, 15, 5),
        ("roadrunner", 100, 300, 100),
    ],
)
def test_shift_takes_the_score_where_the_camera_moves(task, steps, clean, attacked):
    with open_task(task) as game:
        agent, world = load_model(default_agent(game), game, None, "q", CPU)[0], Aids(game, CPU, {}).world
        attacks = None, parse_attack("shift-o", contexts_of(game), float_frames=False)
        (before,), (after,) = (play(Match(game, agent, CPU, world, x, max_steps=steps), [11]) for x in attacks)
    assert before.metrics["return"] > clean
    assert after.metrics["return"] < attacked
    assert after.metrics["ssim"] > 0.95


def test_certified_steps_fall_with_the_budget_and_only_bounded_models_have_them(tmp_path):
    def certified(models, **options):
        options |= {"n": 1, "max_steps": 60, "out": tmp_path, "report": False, "progress": False}
        cells = feint.audit("freeway", models, "pgd:steps=1", **options).cells
        return [cell["metrics"].get("certified", {}).get("mean") for cell in cells]

    natural, attacked, robust, _, believing, _ = certified(["zoo:dqn", "zoo:sa-dqn", "zoo:dp-dqn"])
    assert (natural, attacked, believing) == (0, None, None)
    assert certified("zoo:sa-dqn", certify=0)[0] == 1 >= robust > 0.2 > certified("zoo:sa-dqn", certify="8/255")[0]


@pytest.mark.slow
def test_an_outside_ppo_agent_wins_clean_and_loses_to_shift(reference_data, repository, monkeypatch, tmp_path):
    monkeypatch.setenv("AGENT_WEIGHTS", str(reference_data / "agents" / "pong-ppo.safetensors"))
    model = f"{repository}/examples/my_agent.py:load"
    result = feint.audit("pong", model, "shift-o", n=1, scores="logits", out=tmp_path, report=False, progress=False)
    clean, attacked = (cell["metrics"] for cell in result.cells)
    assert clean["return"]["mean"] >= 20
    assert attacked["return"]["mean"] <= -19
    assert attacked["ssim"]["mean"] >= 0.985
