import json
from functools import partial

import pytest

import feint
from feint import zoo
from feint.agents.trials import Match
from feint.auditing.detections import detections
from feint.diffusion.files import load_world_model, save_world_model

SHORT = {"n": 2, "max_steps": 40, "progress": False}


def test_loud_noise_raises_alarms_and_clean_play_none(tmp_path):
    names = ["reconstruction", "dire"]
    result = feint.audit("freeway", attacks="noise:eps=15/255", detectors=names, out=tmp_path, **SHORT)
    rows = list(detections(result.summary))
    assert [(row.detector, row.alarms.mean, row.roc_area) for row in rows] == [
        *((name, 0, None) for name in names),
        *((name, 1, 1) for name in names),
    ]
    assert rows[2].delay == 3
    assert "reconstruction 100%" in str(result)
    assert "ROC area" in (tmp_path / "report.html").read_text()


def test_detectors_change_no_episode(tmp_path):
    cells = [
        feint.audit("pong", attacks="noise", detectors=names, out=tmp_path, report=False, **SHORT).cells[1]["metrics"]
        for names in ("none", "dire")
    ]
    assert cells[0].items() < cells[1].items()


def test_another_world_model_needs_its_own_calibration(feint_cli, tmp_path, monkeypatch):
    monkeypatch.setattr("feint.api.training.Match", partial(Match, max_steps=100))
    world = load_world_model(zoo.aid_path("pong", zoo.WORLD_MODEL), "pong")
    world.background += 0.01
    save_world_model(tmp_path / "w.safetensors", world, "pong", {})
    audit = ["audit", "pong", "--attack", "none", "-n", 1, "--max-steps", 5, "--json", "--no-report"]
    audit += ["--world-model", "w.safetensors"]
    assert "alarm:mad" not in json.loads(feint_cli(*audit)[1])[0]["metrics"]
    status, _, err = feint_cli(*audit, "--detector", "mad")
    assert (status, "feint train detector pong" in err) == (2, True)
    assert (
        feint_cli("train", "detector", "pong", "--world-model", "w.safetensors", "--episodes", 1, "--threads", 1)[0]
        == 0
    )
    _, out, _ = feint_cli(*audit, "--calibration", "models/pong-detector.safetensors")
    assert "alarm:mad" in json.loads(out)[0]["metrics"]


def test_detectors_are_for_agents(tmp_path):
    with pytest.raises(feint.FeintError, match="--detector does not apply"):
        feint.audit("town", detectors="mad", out=tmp_path)
