import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from feint.driving import save_scene


def test_score_prints_the_reference_table_without_importing_torch(case, read_csv):
    command = [sys.executable, "-X", "importtime", "-m", "feint", "score", case / "scene.json", case / "plans.npy"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    ours, theirs = read_csv(done.stdout), read_csv((case / "expected-v1.csv").read_text())
    assert list(ours[0]) == list(theirs[0])
    np.testing.assert_allclose(
        *([list(map(float, row.values())) for row in rows] for rows in (ours, theirs)), atol=1e-6
    )
    assert " torch" not in done.stderr


def test_saved_town_scenes_score_as_the_town_does_and_are_not_overwritten(feint_cli):
    assert feint_cli("scenes", "town", "-n", 3, "--out", "saved")[0] == 0
    assert feint_cli("score", "scenes:saved", "PDM_Closed")[:2] == feint_cli("score", "Town", "pdm-closed", "-n", 3)[:2]
    status, _, err = feint_cli("scenes", "town", "-n", 4, "--out", "saved")
    assert status == 2
    assert "3 of 4 could not be written" in err


def test_scenes_without_plans_and_plans_without_scenes_are_listed(feint_cli, lane, parabola, read_csv):
    for number, name in enumerate(["=1+1,x", "unplanned"]):
        save_scene(replace(lane, id=name), f"saved/{number}.json")
    np.savez("plans.npz", **{"=1+1,x": parabola(-1), "stray": parabola(0)})
    status, out, err = feint_cli("score", "saved", "plans.npz")
    assert (status, [row["scene"] for row in read_csv(out)]) == (2, ["'=1+1,x"])
    assert all(
        part in err for part in ("2 of 3 could not be scored", "no plans named unplanned", "stray: there are plans")
    )


def test_previous_adds_extended_comfort(feint_cli, case, read_csv):
    pair = case / "scene.json", case / "plans.npy"
    rows = read_csv(feint_cli("score", *pair, "--metric", "epdms", "--previous", *pair)[1])
    assert {row["ec"] for row in rows} == {"0", "1"}


def test_draw_keeps_an_odd_id_as_text_and_inside_its_folder(feint_cli, lane, tmp_path):
    save_scene(replace(lane, id=r"../$\x$"), "odd.json")
    assert feint_cli("draw", "odd.json", "constant-velocity", "--out", "pictures")[0] == 0
    (file,) = (tmp_path / "pictures").iterdir()
    assert np.array(Image.open(file)).std() > 20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("{scene} nan.npy", "nan.npy: plan 0, pose 0 is NaN"),
        ("{scene} cut.npy", "cut.npy is cut short"),
        ("{scene} objects.npy", "objects.npy is cut short, damaged or not a NumPy"),
        ("{scene} absent.npy", "Cannot read absent.npy"),
        ("{scene} pdm-close", "Did you mean 'pdm-closed'"),
        ("{scene} human --metric pdm", "Did you mean 'pdms'"),
        ("absent.json human", "Cannot read absent.json"),
        ("navism:x human", "Unknown scene source"),
        ("navsim:. human", "no navsim_logs"),
        ("av2:. human", "no Argoverse 2 sensor log"),
        ("town human --split test", "no option 'split'"),
    ],
)
def test_a_mistake_gives_status_2_and_its_cause(feint_cli, case, tmp_path, arguments, message):
    np.save("nan.npy", np.full((8, 3), np.nan))
    np.save("objects.npy", np.array([{}]))
    (tmp_path / "cut.npy").write_bytes((case / "plans.npy").read_bytes()[:500])
    status, out, err = feint_cli("score", *(word.format(scene=case / "scene.json") for word in arguments.split()))
    assert (status, out) == (2, "")
    assert message in err
