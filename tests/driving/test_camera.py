from dataclasses import replace

import cv2
import numpy as np
import pytest

from feint.driving import Track, birds_eye, draw_plans, render
from feint.driving.camera.rig import rig, to_pixels

SIZE = 640, 360


@pytest.mark.parametrize(("name", "x", "y"), [("front", 20, 2), ("left", 9, 10), ("right", 9, -10)])
def test_a_vehicle_is_drawn_where_the_calibration_puts_it(lane, name, x, y):
    van = Track("van", "vehicle", 4, 2, 0, [(x, y, 0)] * 51, height=2)
    view = render(replace(lane, tracks=[van]), SIZE)[name]
    on_its_rear = np.array([x - 1.98, y, 1.0])
    column, row = to_pixels(view.camera, on_its_rear).round().astype(int)
    assert view.depth[row, column] == pytest.approx(
        ((on_its_rear - view.camera.translation) @ view.camera.rotation)[2], abs=0.1
    )


def test_nearer_things_hide_further_ones_and_absent_ones_are_not_drawn(lane):
    def at(x, first=0):
        return Track(str(x), "vehicle", 4, 2, 0, [None] * first + [(x, 0, 0)] * (51 - first), height=3)

    depth = render(replace(lane, tracks=[at(20), at(40), at(10, first=1)]), SIZE)["front"].depth
    assert depth[180, 320] == pytest.approx(20 - 1.98 - 1.65, abs=0.1)


def test_markings_are_brighter_than_the_road_in_every_light(lane):
    fronts = [render(lane, SIZE, look)["front"] for look in range(10)]
    for view in fronts:
        road, line = (
            view.pixels[*to_pixels(view.camera, np.array([12, y, 0])).round().astype(int)[::-1]] for y in (0, 2)
        )
        assert line.mean() > 1.5 * road.mean()
    assert np.std([view.pixels.mean() for view in fronts]) > 5


def test_projection_agrees_with_opencv_and_does_not_fold_back():
    camera = replace(rig(1920, 1080)["left"], distortion=[-0.3561, 0.1725, -0.0021, 0.0005, -0.0523])
    points = np.random.default_rng(0).uniform((8, 10, 0), (14, 16, 3), (20, 3))
    seen = (points - camera.translation) @ camera.rotation
    expected = cv2.projectPoints(seen, np.zeros(3), np.zeros(3), camera.intrinsics, camera.distortion)[0][:, 0]
    np.testing.assert_allclose(to_pixels(camera, points), expected, atol=1e-6)
    assert np.isnan(to_pixels(camera, np.array([[30, -3, 1.8], [-9, -9, 0]]))).all()


def test_plans_are_drawn_on_the_image_and_from_above(lane, parabola):
    view = render(lane, SIZE)["front"]
    column, row = to_pixels(view.camera, np.array([16, 2, 0])).round().astype(int)
    assert draw_plans(view, parabola(0, 1), ["#ff00ff"])[row, column].tolist() == [255, 0, 255]
    assert birds_eye(lane, parabola(0, 1)).collections[-1].get_segments()[0][-1] == pytest.approx((-8, 32))


def test_a_plan_that_a_large_image_cannot_see_leaves_it_as_it_is(lane, parabola):
    view = render(lane, (1920, 1080))["left"]
    assert np.array_equal(draw_plans(view, parabola(0, 0) * (-1, 1, 1)), view.pixels)
