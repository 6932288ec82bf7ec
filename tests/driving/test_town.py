from collections import Counter

import numpy as np
import pytest

from feint.driving import constant_velocity, pdm_closed, scenes, score


@pytest.fixture(scope="module")
def town():
    return list(scenes("town", 200))


def test_the_right_plan_depends_on_the_scene(town):
    expert, constant = np.mean([score(s, [pdm_closed(s), constant_velocity(s)]).score for s in town], 0)
    assert expert >= 0.9
    assert constant < 0.5


def test_each_road_and_each_event_is_a_fifth_of_the_mix(town):
    assert sorted(Counter(tag for scene in town for tag in scene.tags).values()) == [40] * 10
    assert len({scene.tags for scene in town[:25]}) == 25


def test_a_seed_fixes_the_scenes(town):
    same, other = (next(scenes("town", seed=seed)) for seed in (0, 1))
    assert np.array_equal(same.tracks[0].poses, town[0].tracks[0].poses)
    assert other.ego.speed != same.ego.speed


def test_traffic_never_reverses_and_braking_vehicles_slow(town):
    for scene in town:
        for track in scene.tracks:
            steps = np.diff(track.poses[:, :2], axis=0) @ (1, 1j) * np.exp(-1j * track.poses[:-1, 2])
            assert steps.real.min() >= -1e-9
            if "braking" in scene.tags and track is scene.tracks[0]:
                assert abs(steps[-1]) < 0.7 * abs(steps[0])
