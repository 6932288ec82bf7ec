"""The attacks that search further, or that cross over from the driving bench."""

import pytest

import feint


def metrics(out, attacks, task="freeway", **options):
    options = {"n": 1, "seed": 20, "max_steps": 40, "report": False, "progress": False} | options
    cells = feint.audit(task, attacks=attacks, out=out, **options).cells[1:]
    return [{name: estimate["mean"] for name, estimate in cell["metrics"].items()} for cell in cells]


@pytest.mark.slow
def test_training_is_what_makes_an_offline_attack_or_a_patch_work(tmp_path):
    attacks = [
        f"derail-{name}scenes=50,epochs={epochs}" for name in ("offline:eps=2/255,", "patch:") for epochs in (0, 4)
    ]
    untrained, offline, grey, patch = metrics(tmp_path, attacks, detectors="none")
    assert (untrained["deviation"], untrained["ssim"]) == (0, 1)
    assert offline["deviation"] > 0.5
    assert patch["deviation"] > grey["deviation"]
    assert len(list(tmp_path.glob("perturbations/*"))) == 4


@pytest.mark.parametrize("floor", [0.99, 0.996])
def test_adaptive_shift_keeps_above_its_floor(tmp_path, floor):
    (attacked,) = metrics(tmp_path, f"shift-adaptive:ssim={floor}", max_steps=20, detectors="none")
    assert floor <= attacked["ssim"] < 1
    assert attacked["deviation"] > 0.1


@pytest.mark.slow
def test_dynamics_catches_shift_unless_it_knows_the_detector(tmp_path):
    *caught, evading = metrics(tmp_path, ["shift-o", "shift-i", "shift-adaptive:evade=dynamics"], detectors="dynamics")
    assert [cell["alarm:dynamics"] for cell in caught] == [1, 1]
    assert evading["alarm:dynamics"] == 0
    assert evading["attacked"] > 0.5
