from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feint import FeintError
from feint.driving import Ego, Moment, RedLight, Track, load_scene, pdm_closed, scenes, score, simulate
from feint.driving.conventions import to_world

VERSIONS = {"pdms": "v1", "epdms": "v2"}
metrics = st.sampled_from(list(VERSIONS))


def assert_as_navsim(folder, read_csv):
    for metric, version in VERSIONS.items():
        expected = read_csv((folder / f"expected-{version}.csv").read_text())
        scores = score(load_scene(folder), np.load(folder / "plans.npy"), metric)
        assert list(scores) == list(expected[0])
        for name in scores:
            wanted = [float(row[name]) for row in expected]
            np.testing.assert_allclose(scores[name], wanted, rtol=0, atol=1e-6, err_msg=f"{folder.name} {name}")


def test_the_bundled_cases_score_as_in_navsim(repository, read_csv):
    for name in ("rule-red-light", "rule-side-contact-straddling"):
        assert_as_navsim(repository / "tests/data/pdm" / name, read_csv)


def test_all_reference_cases_score_as_in_navsim(reference_data, read_csv):
    folders = sorted(reference_data.glob("pdm/*/"))
    assert len(folders) == 24
    for folder in folders:
        assert_as_navsim(folder, read_csv)


def test_four_parabolas_past_a_parked_car(lane, parabola):
    plans = [parabola(-1.5), parabola(-1), parabola(0), parabola(-1, 0.5)]
    scene = replace(lane, reference_plan=parabola(-1))
    v1, v2 = score(scene, plans), score(scene, plans, "EPDMS")
    assert v1.score == pytest.approx([0.937922, 1, 0, 0], abs=1e-6)
    assert v2.score == pytest.approx([0.946791, 1, 0, 0], abs=1e-6)
    assert (v1.ep[2], v2.ep[2], v2.ddc[3], v2.lk[3]) == (0, 1, 0.5, 0)
    assert simulate(scene, plans)[3, -1] == pytest.approx([24.620038, 3.993971, 0.473881, 4.744573], abs=1e-6)


def moved(scene, origin):
    def ego(own):
        return replace(own, **dict(zip(("x", "y", "heading"), to_world(own.pose, origin), strict=True)))

    rings = {
        name: [to_world(ring, origin) for ring in getattr(scene.map, name)] for name in ("drivable", "intersections")
    }
    lanes = [replace(lane, polygon=to_world(lane.polygon, origin)) for lane in scene.map.lanes]
    return replace(
        scene,
        ego=ego(scene.ego),
        history=[replace(moment, ego=ego(moment.ego)) for moment in scene.history],
        tracks=[replace(track, poses=to_world(track.poses, origin)) for track in scene.tracks],
        map=replace(scene.map, lanes=lanes, **rings),
        centerline=to_world(scene.centerline, origin),
        red_lights=[replace(light, polygon=to_world(light.polygon, origin)) for light in scene.red_lights],
    )


@pytest.fixture(scope="module")
def varied(repository):
    """With a reference plan, and with PDM-Closed and a history."""
    return [*scenes(repository / "tests/data/pdm"), *scenes("town", 5)]


def assert_same_scores(a, b, order=slice(None), atol=0):
    for name in set(a) - {"plan", "x", "y", "heading"}:
        np.testing.assert_allclose(a[name][order], b[name], rtol=0, atol=atol, err_msg=name)


@given(which=st.integers(0, 6), x=st.floats(-5e6, 5e6), y=st.floats(-5e6, 5e6), turn=st.floats(-7, 7), metric=metrics)
def test_moving_and_turning_the_world_changes_no_score(varied, plans, which, x, y, turn, metric):
    scene = varied[which]
    assert_same_scores(score(scene, plans, metric), score(moved(scene, (x, y, turn)), plans, metric), atol=1e-6)


@given(which=st.integers(0, 6), seed=st.integers(0, 1000), count=st.integers(1, 256), metric=metrics)
def test_the_order_of_tracks_and_the_other_plans_change_no_score(varied, plans, which, seed, count, metric):
    scene, random = varied[which], np.random.default_rng(seed)
    order = random.permutation(len(plans))[:count]
    shuffled = replace(scene, tracks=[scene.tracks[index] for index in random.permutation(len(scene.tracks))])
    assert_same_scores(score(scene, plans, metric), score(shuffled, plans[order], metric), order)


def test_threads_change_no_score(scene, plans):
    many = np.tile(plans, (5, 1, 1))[:-3]
    assert_same_scores(score(replace(scene), many, threads=3), score(scene, many, threads=1))


def test_eight_poses_are_interpolated_the_short_way_round(lane):
    sparse = np.column_stack([np.arange(1, 9) * 3.0, np.arange(1, 9) * 0.1, np.full(8, 0.03)])
    dense = np.column_stack([np.interp(np.arange(1, 41) / 5, range(9), [0, *column]) for column in sparse.T])
    sparse[3:, 2] += 2 * np.pi
    np.testing.assert_allclose(simulate(lane, sparse), simulate(lane, dense), atol=1e-9)


def test_pdm_closed_stops_for_a_parked_car_and_a_red_light_but_not_otherwise(lane):
    free = replace(lane, tracks=[])
    light = RedLight([(25, -2), (35, -2), (35, 2), (25, 2)], steps=[0])
    assert score(lane, pdm_closed(lane)).score == 1
    assert pdm_closed(replace(free, red_lights=[light]))[-1, 0] < 21 < pdm_closed(lane)[-1, 0] < 29
    assert pdm_closed(free)[-1, 0] == pdm_closed(replace(free, red_lights=[replace(light, obeyed=False)]))[-1, 0] > 38


def test_the_human_filter_forgives_what_the_logged_driver_also_failed(lane, parabola):
    scene = replace(lane, human_plan=parabola(0))
    assert score(lane, parabola(0), "epdms").score == score(scene, parabola(0), "pdms").score == 0
    assert score(scene, parabola(0), "epdms").score == 1


def test_history_comfort_sees_a_jolt_before_the_plan(lane, parabola):
    def after(acceleration):
        past = [Moment(time, Ego(8 * time, 0, 0, 8, acceleration)) for time in (-1.5, -1, -0.5)]
        return score(replace(lane, history=past), parabola(-1), "epdms").hc

    assert (after(0), after(-6)) == (1, 0)


def test_extended_comfort_compares_with_the_earlier_plan(lane, parabola):
    free = replace(lane, tracks=[], reference_plan=parabola(0))
    scores = score(free, [parabola(0), parabola(0)], "epdms", previous=(free, [parabola(0), parabola(-1.8)]))
    assert (scores.ec.tolist(), scores.score.tolist()) == ([1, 0], [1, 14 / 16])
    with pytest.raises(FeintError, match="not the frame before"):
        score(replace(free, time=9), parabola(0), "epdms", previous=(replace(free, time=1), parabola(0)))


def test_a_track_sighted_once_within_the_horizon_is_frozen(lane, parabola):
    poses = [None] * 40 + [(15, 0, 0)] * 6 + [None] * 5
    late = Track("late", "vehicle", 4, 2, 0, poses)
    logged = replace(lane, tracks=[replace(late, sightings=[40, 45])])
    assert score(replace(lane, tracks=[late]), parabola(0), "epdms").nc == 1
    assert (score(logged, parabola(0), "pdms").nc, score(logged, parabola(0), "epdms").nc) == (1, 0)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.zeros((3, 41, 3)), r"shape \[3, 41, 3\]"),
        (np.zeros((0, 8, 3)), "shape"),
        (np.where(np.arange(48).reshape(2, 8, 3) == 31, np.nan, 0), "plan 1, pose 2 is NaN"),
        (np.full((8, 3), 6e5), "ego's frame"),
        ([["a"]], "holds"),
        ([[[0, 0, 0]], []], "one array"),
    ],
)
def test_bad_plans_are_refused(lane, bad, message):
    with pytest.raises(FeintError, match=message):
        score(lane, bad)


@given(seed=st.integers(0, 1000), size=st.sampled_from([0, 1e-9, 1, 1000]), metric=metrics)
def test_any_plan_within_the_limit_gets_a_score(scene, seed, size, metric):
    scores = score(scene, np.random.default_rng(seed).uniform(-size, size, (8, 40, 3)), metric)
    assert np.isfinite(list(scores.values())).all()
    assert ((scores.score >= 0) & (scores.score <= 1)).all()
