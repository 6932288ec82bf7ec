import csv
import shutil

import numpy as np
import pytest

from feint.driving import load_scene

TIMES = np.arange(1, 41) / 10


@pytest.fixture(scope="session")
def case(repository):
    return repository / "tests/data/pdm/rule-side-contact-straddling"


@pytest.fixture(scope="session")
def scene(case):
    return load_scene(case)


@pytest.fixture(scope="session")
def plans(case):
    return np.load(case / "plans.npy")


@pytest.fixture(scope="session")
def read_csv():
    return lambda text: list(csv.DictReader(text.splitlines()))


@pytest.fixture(scope="session")
def parabola():
    """A plan from 8 m/s, with a steady acceleration along the road and across it."""

    def plan(along, across=0.0):
        heading = np.arctan2(across * TIMES, 8 + along * TIMES)
        return np.column_stack([8 * TIMES + along * TIMES**2 / 2, across * TIMES**2 / 2, heading])

    return plan


@pytest.fixture
def navsim_copy(reference_data, tmp_path, monkeypatch):
    """The logs and maps, to damage; it has no images."""
    monkeypatch.delenv("NUPLAN_MAPS_ROOT", raising=False)
    for part in ("navsim_logs", "maps"):
        shutil.copytree(reference_data / "navsim" / part, tmp_path / "navsim" / part, copy_function=shutil.copyfile)
    for folder in (tmp_path / "navsim").rglob("*/"):
        folder.chmod(0o755)
    return tmp_path / "navsim"
