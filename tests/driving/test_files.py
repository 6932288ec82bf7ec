import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from feint import FeintError
from feint.driving import load_scene, render, save_scene, scenes, score, views


def test_a_saved_scene_opens_whole(tmp_path, plans):
    scene = list(scenes("town", 2))[1]
    save_scene(scene, tmp_path / "a.json")
    save_scene(again := load_scene(tmp_path / "a.json"), tmp_path / "b.json")
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()
    assert np.array_equal(score(scene, plans, "epdms").score, score(again, plans, "epdms").score)
    assert np.array_equal(render(scene)["front"].pixels, render(again)["front"].pixels)


def test_images_beside_a_scene_move_with_it(lane, tmp_path):
    (tmp_path / "old").mkdir()
    drawn = render(lane)
    for name, view in drawn.items():
        Image.fromarray(255 - view.pixels).save(tmp_path / f"old/{name}.png")
    cameras = {name: replace(view.camera, image=tmp_path / f"old/{name}.png") for name, view in drawn.items()}
    save_scene(replace(lane, cameras=cameras), tmp_path / "old/scene.json")
    shutil.move(tmp_path / "old", tmp_path / "new")
    assert np.array_equal(views(load_scene(tmp_path / "new"))["left"].pixels, 255 - drawn["left"].pixels)


def test_a_file_as_people_save_it_scores_the_same(case, scene, plans, tmp_path):
    content = json.loads((case / "scene.json").read_text())
    for number, track in enumerate(content["tracks"]):
        track |= {"kind": track["kind"].upper(), "id": number}
    content["map"]["drivable"] = [[*ring, ring[0]][::-1] for ring in content["map"]["drivable"]]
    (tmp_path / "typed.json").write_text(json.dumps(content, indent=1), "utf-16", newline="\r\n")
    assert np.array_equal(score(load_scene(tmp_path / "typed.json"), plans).score, score(scene, plans).score)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda s: s["map"]["drivable"].append([[0, 0], [1, 1], [1, 0], [0, 1]]),
            r"drivable\[6\] is a broken polygon: Self",
        ),
        (lambda s: s["map"]["lanes"][2].update(polygon=[[0, 0], [1, 1]]), r"lanes\[2\].polygon is a broken polygon"),
        (lambda s: s["tracks"][1]["poses"].pop(), r"tracks\[1\].poses should be 51 poses"),
        (lambda s: s["tracks"][0]["poses"].__setitem__(3, [float("nan")] * 3), "NaN"),
        (lambda s: s["tracks"][0].update(kind="lorry"), "kind should be 'vehicle'"),
        (lambda s: s["ego"].update(speed=float("inf")), "ego.speed"),
        (lambda s: s.update(referenceplan=s.pop("reference_plan")), "referenceplan is not a field"),
        (lambda s: s.pop("map"), "map is missing"),
        (lambda s: s["map"].update(drivable=[]), "no drivable area"),
        (lambda s: s.update(centerline=[[1, 1], [1, 1]]), "two or more different points"),
        (lambda s: s.update(format="feint-scene/2"), "its format is feint-scene/2"),
    ],
)
def test_a_bad_scene_is_refused_with_its_name_and_the_cause(case, tmp_path, damage, message):
    damage(content := json.loads((case / "scene.json").read_text()))
    (tmp_path / "bad.json").write_text(json.dumps(content))
    with pytest.raises(FeintError, match=rf"bad\.json.*{message}"):
        load_scene(tmp_path / "bad.json")


def test_a_stream_raises_on_a_bad_file_unless_told_where_to_report_it(case, tmp_path):
    (tmp_path / "a.json").write_bytes((case / "scene.json").read_bytes()[:999])
    shutil.copy(case / "scene.json", tmp_path / "b.JSON")
    with pytest.raises(FeintError, match=r"a\.json is cut short"):
        list(scenes(f"scenes:{tmp_path}"))
    failed = {}
    assert [scene.id for scene in scenes(tmp_path, on_error=failed.__setitem__)] == [case.name]
    assert list(failed) == [str(tmp_path / "a.json")]
