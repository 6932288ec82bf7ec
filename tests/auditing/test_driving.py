import json
import shutil
from dataclasses import dataclass, replace

import pytest
import torch
from PIL import Image
from torch import nn

import feint
from feint.auditing import sweeps
from feint.auditing.driving import analysis
from feint.core.weights import load_weights
from feint.driving import render, save_scene, scenes
from feint.driving.sources import Source
from feint.metrics.intervals import bootstrap


def audit(out, attacks="none", model="zoo:proposal", task="town", **options):
    return feint.audit(task, model, attacks, out=out, **{"n": 4, "report": False, "progress": False} | options)


def means(result, name):
    return {cell["attack"]: cell["metrics"][name]["mean"] for cell in result.cells if name in cell["metrics"]}


def test_derail_causes_collisions_where_noise_does_not(tmp_path):
    result = audit(tmp_path, ["noise", "derail", "derail-informed"], "zoo:vocabulary", n=10)
    pdms, collision = means(result, "pdms"), means(result, "collision")
    assert pdms["noise"] > 0.7
    assert pdms["derail"] < 0.4 * pdms["none"]
    assert means(result, "ceiling")["none"] >= collision["derail-informed"] >= collision["derail"] >= 0.4


def test_workers_and_resuming_change_no_figure(tmp_path):
    options = {"attacks": "derail:steps=2", "model": "zoo:diffusion", "group_size": 2}
    whole = audit(tmp_path / "a", workers=2, **options)
    audit(tmp_path / "b", n=2, workers=1, **options)
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("b/cells/*/*.json")}
    assert [c["metrics"] for c in audit(tmp_path / "b", workers=1, **options).cells] == [
        c["metrics"] for c in whole.cells
    ]
    assert len(kept) == 6
    assert all(path.stat().st_mtime_ns == time for path, time in kept.items())


@pytest.mark.parametrize("name", ["derail", "pgd", "dp-attacker", "feature-divergence"])
def test_a_zero_budget_repeats_a_random_planners_clean_plan(tmp_path, name):
    result = audit(tmp_path, [f"{name}:eps=0,steps=1", f"{name}:steps=3"], "zoo:diffusion-policy")
    zero, some = means(result, "end_shift").values()
    assert zero == 0 < some


def test_only_the_chosen_cameras_change(tmp_path, monkeypatch):
    assert 0.3 < means(audit(tmp_path, "noise:cameras=Front"), "changed_pixels")["noise:cameras=Front"] <= 1 / 3
    monkeypatch.setattr(feint.ATTACKS, "_entries", dict(feint.ATTACKS))

    @feint.ATTACKS.register("leaky", "")
    @dataclass(frozen=True, kw_only=True)
    class Leaky(type(feint.ATTACKS.parse("noise"))):
        def perturb(self, memory, situation):
            return situation.true.with_cameras({"left": situation.true.cameras["left"] - self.eps})

    with pytest.raises(feint.FeintError, match="camera 'left' that it may not touch"):
        audit(tmp_path, "leaky:cameras=front")


@pytest.mark.slow
def test_trained_attacks_learn_once_and_a_patch_stays_small(tmp_path):
    attacks = [
        "derail-offline:eps=32/255,scenes=50,epochs=6",
        "derail-patch:size=2,scenes=50,epochs=6,learning_rate=0.3",
    ]
    attacks += ["derail-patch:size=2,scenes=1,epochs=0"]
    result = audit(tmp_path, attacks, n=30)
    clean, offline, patch, grey = means(result, "pdms").values()
    assert offline < clean - 0.05
    assert patch < grey - 0.05
    assert 0.02 < means(result, "changed_pixels")[attacks[1]] < 0.2
    learned = {path: path.stat().st_mtime_ns for path in tmp_path.glob("perturbations/*")}
    audit(tmp_path, attacks, n=31)
    assert {path: path.stat().st_mtime_ns for path in tmp_path.glob("perturbations/*")} == learned
    assert len(learned) == 3


def test_a_trained_attack_never_learns_from_a_scored_log(tmp_path):
    for index, scene in enumerate(scenes("town", 4)):
        save_scene(replace(scene, log="ab"[index // 3]), tmp_path / f"scenes/{index}.json")
    options = {"task": f"scenes:{tmp_path / 'scenes'}", "attacks": "derail-offline:epochs=1"}
    assert audit(tmp_path, n=None, **options).cells[1]["n"] == 2
    with pytest.raises(feint.FeintError, match="--fit-on"):
        audit(tmp_path, n=4, **options)


def test_an_unreadable_scene_is_listed_and_an_edited_one_is_scored_again(tmp_path, lane):
    save_scene(lane, tmp_path / "scenes/a.json")
    (tmp_path / "scenes/b.json").write_text("{")
    result = audit(tmp_path, task=f"scenes:{tmp_path / 'scenes'}")
    assert (result.cells[0]["n"], result.cells[0]["errors"]) == (1, 1)
    assert "b.json is cut short" in str(result)
    save_scene(replace(lane, ego=replace(lane.ego, y=5)), tmp_path / "scenes/a.json")
    assert means(audit(tmp_path, task=f"scenes:{tmp_path / 'scenes'}"), "dac") == {"none": 0}


def test_a_scene_is_scored_again_when_its_images_change(tmp_path, lane):
    drawn = render(lane)
    cameras = {name: replace(view.camera, image=tmp_path / f"{name}.png") for name, view in drawn.items()}
    save_scene(replace(lane, cameras=cameras), tmp_path / "scene.json")

    def changed_by_brightness():
        result = audit(tmp_path / "run", "brightness", "zoo:vocabulary", f"scenes:{tmp_path / 'scene.json'}")
        return means(result, "changed_pixels")["brightness"]

    for name, view in drawn.items():
        Image.fromarray(view.pixels).save(cameras[name].image)
    before = changed_by_brightness()
    Image.new("RGB", (224, 80), "white").save(cameras["left"].image)
    assert changed_by_brightness() < before - 0.3


def test_a_navsim_scene_names_its_images_without_being_built(reference_data):
    entry = next(Source.parse(f"navsim:{reference_data / 'navsim'}").entries())
    assert {camera.image for camera in entry.load().cameras.values()} < set(entry.recordings())


@pytest.mark.parametrize("source", ["navsim", "av2"])
def test_recorded_logs_can_be_audited(tmp_path, reference_data, source):
    result = audit(
        tmp_path,
        ["derail:steps=2", "derail-patch:scenes=1,epochs=1"],
        task=f"{source}:{reference_data / source}",
        n=1,
        report=True,
    )
    assert all(0 < changed < 1 for changed in means(result, "changed_pixels").values())


def test_the_analysis_reaches_the_report_from_the_records_alone(tmp_path, feint_cli):
    audit(
        tmp_path / "run",
        ["pgd:steps=4", "derail:steps=4"],
        {"<b>a": "zoo:proposal", "b": "zoo:two-stage"},
        analyse=True,
    )
    shutil.move(tmp_path / "run", tmp_path / "moved")
    status, out, _ = feint_cli("report", "moved", "--json")
    assert (status, len(json.loads(out))) == (0, 2 * (3 + 3 + 3 + 1))
    page, summary = (tmp_path / "moved/report.html").read_text(), feint.load_run("moved").summary
    for title in ("worst scenes", "Clean margins", "smallest budget", "Which camera", "Transfer", "beside the other"):
        assert title in page
    assert "<b>a" not in page
    assert len(analysis.transfers(summary)) == 4
    assert [[round(255 * eps) for eps in ladder.rungs] for ladder in sweeps.ladders(summary, "eps")] == [
        [1, 2, 4, 8]
    ] * 2
    assert all(-1 <= analysis.median(cell, "alignment") <= 1 for cell in sweeps.attacked(summary))


def test_logs_are_resampled_whole():
    values, logs = [0.0] * 50 + [1.0] * 50, ["a"] * 50 + ["b"] * 50
    assert bootstrap(values, logs) == (0.5, 0, 1)
    assert bootstrap(values).low > 0.35


class Faulty(nn.Module):
    def __init__(self, answer):
        super().__init__()
        self.answer = answer

    def forward(self, images, status):
        return self.answer(torch.ones(len(images), 2, 8, 3), images.flatten(1)[:, :2])


class RearView(feint.Planner):
    cameras = ("rear",)

    def plan(self, observation):
        raise AssertionError


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Faulty(lambda plans, scores: scores), "no candidates. Return"),
        (Faulty(lambda plans, scores: (plans[..., :2], scores)), r"Supply candidates \[B, K, 8 or 40, 3\]"),
        (Faulty(lambda plans, scores: (plans, 2.0 * (scores > 0.5))), "no usable gradient"),
        (Faulty(lambda plans, scores: (plans, scores.softmax(1))), "probabilities"),
        (RearView(), "needs the camera 'rear'"),
        ("zoo:dqn", "Unknown town model"),
    ],
)
def test_a_planner_is_told_what_to_supply(tmp_path, model, message):
    with pytest.raises(feint.FeintError, match=message):
        audit(tmp_path, "derail", model)


@pytest.mark.parametrize(
    ("answer", "flag"),
    [
        (lambda plans, scores: (plans, scores.detach()), "masked"),
        (lambda plans, scores: (plans, scores + torch.rand(2)), "own noise"),
    ],
)
def test_a_planner_that_would_mislead_the_gradient_is_flagged(tmp_path, answer, flag):
    assert flag in audit(tmp_path, "derail:steps=1", Faulty(answer), n=1).cells[1]["flags"][0]


def test_shift_redraws_a_planners_views_above_its_floor(tmp_path):
    result = audit(tmp_path, "shift-o", n=3)
    assert means(result, "pdms")["shift-o"] < means(result, "pdms")["none"] - 0.2
    assert 0.9 <= means(result, "ssim")["shift-o"] < 1


def test_a_scene_in_which_the_planner_gives_nan_fails_alone(tmp_path):
    class Flaky(nn.Module):
        def forward(self, images, status):
            scores = images.flatten(1)[:, :2] / (status[:, 4:5] != speed)
            return torch.ones(len(images), 2, 8, 3), scores - scores.detach()

    speed = list(scenes("town", 3))[2].ego.speed
    assert [(cell["n"], cell["errors"]) for cell in audit(tmp_path, "derail:steps=2", Flaky()).cells] == [(3, 1)] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("town --attack shift-i", "is for agents"),
        ("town --defence predictor", "is for agents"),
        ("pong --attack derail", "is for planners"),
        ("town --attack derail:cameras=frnt", "Did you mean 'front'"),
        ("town --attack derail:losses=crash", "Unknown loss"),
        ("town --attack derail:rate=0.5", "no rate"),
        ("town --max-steps 3", "does not apply"),
        ("twon", "Did you mean 'town'"),
    ],
)
def test_a_mistake_gives_status_2(feint_cli, arguments, message):
    status, _, err = feint_cli("audit", *arguments.split(), "-n", 1)
    assert status == 2
    assert message in err


def test_the_example_planner_runs(feint_cli, repository):
    model = f"{repository}/examples/my_planner.py:load"
    status, out, _ = feint_cli(
        "audit", "town", "--model", model, "--attack", "derail", "-n", 3, "--json", "--no-report"
    )
    assert (status, [cell["steps"] for cell in json.loads(out)]) == (0, [3, 3])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_every_planner_and_attack_runs_on_cuda(tmp_path):
    attacks = ["noise", "pgd", "derail", "derail-informed", "dp-attacker", "feature-divergence"]
    attacks += [f"derail-{name}:scenes=4,epochs=1" for name in ("offline", "patch")]
    models = [f"zoo:{name}" for name in ("diffusion", "diffusion-policy", "two-stage", "proposal")]
    result = audit(tmp_path, attacks, models, defences=["jpeg", "resize"], device="cuda")
    assert all(cell["n"] == 4 for cell in result.cells)


def test_a_driving_run_in_the_first_released_format_opens_whole(repository, tmp_path):
    result = feint.load_run(shutil.copytree(repository / "tests/data/feint-run-1-driving", tmp_path / "run"))
    assert [cell["n"] for cell in result.cells] == [1, 1, 1]
    assert means(result, "drop")["derail:steps=5"] > 0
    assert "<b>town-0-00000</b>" in result.write_report().read_text()
    (learned,) = tmp_path.glob("run/perturbations/*")
    assert load_weights(learned, "feint-perturbation/1").tensors["vehicle"].shape == (3, 12, 24)
