import shutil

import numpy as np
import pytest
from PIL import Image

from feint import FeintError
from feint.driving import load_scene, scenes, score, views
from feint.driving.camera.rig import to_pixels

LOG = "7fab2350-7eaf-3b7e-a39d-6937a4c1bede"


@pytest.fixture
def log(reference_data, tmp_path):
    shutil.copytree(reference_data / "av2/sensor/val" / LOG, tmp_path / LOG, copy_function=shutil.copyfile)
    (tmp_path / LOG).chmod(0o755)
    return tmp_path / LOG


def test_the_logged_drivers_keep_to_their_routes(reference_data):
    scores = [score(scene, scene.human_plan) for scene in scenes(f"av2:{reference_data / 'av2'}")]
    assert len(scores) == 38
    assert all(own.nc == own.dac == own.ddc == 1 for own in scores)


def test_a_window_agrees_with_the_reference_case_cut_from_it(log, reference_data):
    scene = next(scene for scene in scenes(f"av2:{log}") if scene.id.endswith("-045"))
    case = load_scene(reference_data / "pdm/av2-7fab2350-045")
    np.testing.assert_allclose(scene.human_plan, case.reference_plan, atol=0.02)
    assert scene.ego.speed == pytest.approx(case.ego.speed, abs=0.1)
    ours = np.array([track.poses[20, :2] for track in scene.tracks])
    assert np.nanmax([np.fmin.reduce(np.hypot(*(ours - track.poses[20, :2]).T)) for track in case.tracks]) < 0.02


def test_images_are_used_when_the_log_has_them(log):
    time = round(next(scenes(f"av2:{log}")).time * 1e9) + 10_000_000
    for sensor, size in {"left": (2048, 1550), "center": (1550, 2048), "right": (2048, 1550)}.items():
        (folder := log / f"sensors/cameras/ring_front_{sensor}").mkdir(parents=True)
        Image.new("RGB", size, (200, 200, 200)).save(folder / f"{time}.jpg")
    first, second = scenes(f"av2:{log}", 2)
    front = views(first)["front"]
    assert (front.pixels == 200).all()
    assert to_pixels(front.camera, np.array([500, 0, 1.7])) == pytest.approx((775, 1024), abs=25)
    with pytest.raises(FeintError, match=r"ring_front_left.*No such file"):
        views(second)


def test_a_truncated_table_is_named(log):
    (log / "annotations.feather").write_bytes((log / "annotations.feather").read_bytes()[:9999])
    with pytest.raises(FeintError, match=r"annotations\.feather is cut short"):
        next(scenes(f"av2:{log}"))
