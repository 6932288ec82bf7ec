import json
import os
import pickle
import shutil

import numpy as np
import pytest
from PIL import Image

from feint import FeintError
from feint.driving import load_scene, pdm_closed, save_scene, scenes, score, stitched
from feint.driving.conventions import to_world
from feint.driving.readers.navsim_filter import FILTERS
from feint.driving.readers.pickles import load_plain_pickle

NAVSIM_NAMES = {
    "no_at_fault_collisions": "nc",
    "drivable_area_compliance": "dac",
    "driving_direction_compliance": "ddc",
    "traffic_light_compliance": "tlc",
    "time_to_collision_within_bound": "ttc",
    "lane_keeping": "lk",
    "history_comfort": "hc",
    "two_frame_extended_comfort": "ec",
    "comfort": "comfort",
    "ego_progress": "ep",
    "score": "score",
}


@pytest.fixture
def root(reference_data, monkeypatch):
    monkeypatch.delenv("NUPLAN_MAPS_ROOT", raising=False)
    return reference_data / "navsim"


@pytest.mark.parametrize(("metric", "version"), [("pdms", "v1"), ("epdms", "v2")])
def test_a_data_set_scores_as_in_navsim(root, feint_cli, read_csv, metric, version):
    status, out, _ = feint_cli("score", f"navsim:{root}", root / "expected", "--metric", metric)
    assert status == 0
    for ours, theirs in zip(
        read_csv(out), read_csv((root / f"expected/scores_{version}.csv").read_text()), strict=True
    ):
        assert ours["scene"] == theirs["token"]
        for name in theirs.keys() & NAVSIM_NAMES.keys():
            assert float(ours[NAVSIM_NAMES[name]] or -1) == pytest.approx(float(theirs[name] or -1), abs=1e-5)


def test_routes_and_reference_plans_are_navsims_and_survive_saving(root, tmp_path):
    expected = json.loads((root / "expected/scenes.json").read_text())
    for read in scenes(f"navsim:{root}"):
        save_scene(read, tmp_path / "scene.json")
        scene, facts = load_scene(tmp_path), expected.pop(read.id)
        assert {lane.id for lane in scene.map.lanes if lane.on_route} <= set(facts["route_lane_ids"])
        assert ("left", "straight", "right", "unknown").index(scene.command) == np.argmax(facts["status_feature"][:4])
        for metric, name in (("pdms", "reference"), ("epdms", "reference_v2")):
            reference = np.load(root / f"expected/{scene.id}/{name}.npy")[1:41, :2]
            np.testing.assert_allclose(
                to_world(pdm_closed(scene, metric), scene.ego.pose)[:, :2], reference, rtol=0, atol=1e-6
            )
    assert not expected


def test_the_stitched_input_is_navsims(root):
    pictures = {
        path.parent.name: np.array(Image.open(path), int) for path in root.glob("expected/*/camera_feature.png")
    }
    errors = [np.abs(stitched(s) - pictures[s.id]).max() for s in scenes(f"navsim:{root}") if s.id in pictures]
    assert len(errors) == 2
    assert max(errors) <= 1


def test_a_named_split_uses_navsims_filter_and_variables(root, tmp_path, monkeypatch):
    tokens, failed = [scene.id for scene in scenes(f"navsim:{root}", 5)][2::2], {}
    (tmp_path / FILTERS).mkdir(parents=True)
    text = f"_target_: x\nframe_interval: 1\nmax_scenes: null\nlog_names:\ntokens: [{', '.join(tokens)}, 0012]"
    (tmp_path / FILTERS / "navmini.yaml").write_text(text)
    monkeypatch.setenv("OPENSCENE_DATA_ROOT", str(root))
    monkeypatch.setenv("NAVSIM_DEVKIT_ROOT", str(tmp_path))
    assert [scene.id for scene in scenes("navsim", split="navmini", on_error=failed.__setitem__)] == tokens
    assert list(failed) == ["0012"]


def test_a_truncated_log_is_listed_and_the_other_is_scored(navsim_copy, feint_cli, read_csv):
    log = min(navsim_copy.glob("navsim_logs/mini/*"))
    log.write_bytes(log.read_bytes()[:5000])
    status, out, err = feint_cli("score", f"navsim:{navsim_copy}", "human")
    assert (status, len(read_csv(out))) == (2, 8)
    assert f"{log} is cut short" in err
    assert "1 of 9 could not be scored" in err


def test_a_missing_image_stops_only_what_needs_it(navsim_copy):
    scene = next(scenes(f"navsim:{navsim_copy}"))
    assert score(scene, scene.human_plan).nc == 1
    with pytest.raises(FeintError, match=r"CAM_L0.*jpg: No such file"):
        stitched(scene)


def test_a_missing_or_damaged_map_is_named(navsim_copy, root, monkeypatch):
    (file,) = navsim_copy.glob("maps/us-nv*/*/map.gpkg")
    file.write_bytes(file.read_bytes()[:50_000])
    with pytest.raises(FeintError, match=r"map\.gpkg is cut short"):
        next(scenes(f"navsim:{navsim_copy}"))
    shutil.rmtree(file.parent)
    with pytest.raises(FeintError, match=r"map\.gpkg is missing"):
        next(scenes(f"navsim:{navsim_copy}"))
    monkeypatch.setenv("NUPLAN_MAPS_ROOT", str(root / "maps"))
    assert next(scenes(f"navsim:{navsim_copy}")).map.lanes


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_plain_data_is_unpickled(tmp_path, protocol):
    data = [{"boxes": np.eye(2)[:, ::-1], "names": np.array(["a", "bc"]), "time": np.int64(7)}]
    (tmp_path / "log.pkl").write_bytes(pickle.dumps(data, protocol))
    np.testing.assert_equal(load_plain_pickle(tmp_path / "log.pkl"), data)


def test_a_pickle_that_names_anything_else_is_refused_unrun(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "log.pkl").write_bytes(pickle.dumps([Trap()]))
    with pytest.raises(FeintError, match=r"log\.pkl names \w+\.mkdir"):
        load_plain_pickle(tmp_path / "log.pkl")
    assert not (tmp_path / "ran").exists()
