import os
import sys
import threading
from pathlib import Path
from unittest import mock

import pytest
import torch
from hypothesis import settings

from feint import zoo
from feint.agents.adapters import StackedModule
from feint.agents.atari import AtariTask
from feint.agents.blind import BlindPolicies
from feint.agents.files import load_agent
from feint.auditing.checks import sample_frames
from feint.cli.main import main
from feint.diffusion.files import load_world_model
from feint.driving import Ego, Lane, Map, Scene, Track
from feint.workers.pool import Pool

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session", autouse=True)
def _one_worker_unless_asked():
    """The tests fill the cores already."""
    with mock.patch("feint.workers.pool.usable_cores", return_value=1):
        yield


@pytest.fixture(scope="session", autouse=True)
def _each_atari_game_is_screened_once():
    """Loading an emulator for each action would take half of a short audit's time."""
    screen, found = BlindPolicies.best_constant_action.func, {}

    def remembered(blind):
        key = (blind._task, blind._max_steps) if isinstance(blind._task, AtariTask) else blind
        if key not in found:
            found[key] = screen(blind)
        return found[key]

    with mock.patch.object(BlindPolicies, "best_constant_action", property(remembered)):
        yield


@pytest.fixture
def only_helpers_play(monkeypatch):
    """With two workers, this process takes only what the helper leaves. Short runs otherwise end before it starts."""
    serve, work_here, left = Pool._serve, Pool._work_here, threading.Semaphore(0)

    def serve_and_say(*arguments):
        try:
            serve(*arguments)
        finally:
            left.release(2)

    monkeypatch.setattr(Pool, "_serve", serve_and_say)
    monkeypatch.setattr(Pool, "_work_here", lambda pool, *x: (pool.size == 1 or left.acquire()) and work_here(pool, *x))


@pytest.fixture(scope="session")
def pong():
    return AtariTask("pong")


@pytest.fixture(scope="session")
def world():
    return load_world_model(zoo.aid_path("pong", zoo.WORLD_MODEL), "pong").for_inference(CPU)


@pytest.fixture(scope="session")
def agent():
    return StackedModule(load_agent(zoo.model_path("pong", "dqn"), "pong"), 2)


@pytest.fixture(scope="session")
def samples(pong):
    return sample_frames(pong, CPU)


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def lane():
    """One straight lane, with the ego at 8 m/s and a car parked 36 m ahead."""
    road = [(-20, -2), (200, -2), (200, 2), (-20, 2)]
    return Scene(
        id="lane",
        ego=Ego(0, 0, 0, 8, 0),
        tracks=[Track("parked", "vehicle", 4.5, 2, 0, [(36, 0, 0)] * 51)],
        map=Map([road], [], [Lane("only", road, True)]),
        centerline=[(x, 0) for x in range(-20, 201)],
    )


@pytest.fixture
def reference_data():
    if "FEINT_TEST_DATA" not in os.environ:
        pytest.skip("FEINT_TEST_DATA does not name the reference data folder")
    return Path(os.environ["FEINT_TEST_DATA"])


@pytest.fixture
def feint_cli(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, and gives its exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["feint", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
