import numpy as np
import pytest
import torch

import feint
from feint.driving import save_scene, scenes, score
from feint.driving.sources import Source
from feint.planners.networks import HEADS
from feint.training.lessons import prepare_lessons
from feint.training.planner import PlannerConfig, train_planner_network
from feint.training.teacher import teach


@pytest.fixture(scope="module")
def lessons(tmp_path_factory):
    return prepare_lessons(Source.parse("town"), 10, tmp_path_factory.mktemp("lessons"), workers=1)


def test_the_teacher_stops_short_of_a_parked_car(lane):
    family, pace = teach(lane)
    scores = score(lane, family).score
    assert scores[pace] > 0.9
    assert scores[-1] == 0


@pytest.mark.parametrize("kind", HEADS)
def test_every_kind_learns(lessons, tmp_path, kind):
    losses = []
    for updates in (1, 51):
        config = PlannerConfig(kind, updates, seed=0, batch=4, plans=40)
        _, training = train_planner_network(config, lessons, tmp_path / f"{updates}", torch.device("cpu"), {})
        losses.append(float(training.note.split()[1]))
    assert losses[1] < 0.9 * losses[0]


def test_a_planner_trained_on_scene_files_can_be_audited(feint_cli, tmp_path):
    for scene in scenes("town", 4):
        save_scene(scene, f"saved/{scene.id}.json")
    status, out, _ = feint_cli(
        "train", "planner", "scenes:saved", "--kind", "Two_Stage", "--updates", 2, "--threads", 1
    )
    assert (status, [path.name for path in (tmp_path / "models").iterdir()]) == (0, ["scenes-two-stage.safetensors"])
    assert "--scenes 3" in out
    (cell,) = feint.audit("town", "models/scenes-two-stage.safetensors", "none", n=2, report=False).cells
    assert np.isfinite(cell["metrics"]["pdms"]["mean"])


def test_a_cache_of_other_scenes_is_refused(tmp_path):
    prepare_lessons(Source.parse("town", 1), 2, tmp_path, workers=1)
    with pytest.raises(feint.FeintError, match="other scenes"):
        prepare_lessons(Source.parse("town", 2), 2, tmp_path, workers=1)
