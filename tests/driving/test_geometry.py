import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import savgol_filter

from feint.driving.conventions import box_corners
from feint.driving.pdm.comfort import savitzky_golay
from feint.driving.pdm.shapes import box_distance, project
from feint.driving.pdm.slabs import index_shapes, inside
from feint.driving.pdm.world import path_rows
from feint.driving.readers.polygons import covering_rings

randoms = st.integers(0, 10_000).map(np.random.default_rng)


@pytest.mark.parametrize(("window", "order", "derivative"), [(8, 2, 0), (41, 2, 1), (15, 2, 1), (5, 3, 2), (5, 2, 2)])
def test_the_filter_is_scipys(window, order, derivative):
    expected = savgol_filter(np.eye(41), window, order, derivative, delta=0.1)
    np.testing.assert_allclose(savitzky_golay(41, window, order, derivative), expected, atol=1e-8)


@given(randoms)
def test_points_in_polygons_agree_with_shapely_even_on_edges_and_far_away(random):
    scale = random.choice([1, 40])
    shapes = [shapely.concave_hull(shapely.multipoints(scale * random.integers(-9, 9, (12, 2))), 0.4) for _ in range(3)]
    index = index_shapes([shapely.get_coordinates(shape)[:-1] for shape in shapes], np.zeros(3))
    points = scale * np.concatenate([random.integers(-9, 9, (100, 2)), random.uniform(-9, 9, (400, 2))])
    assert [inside(index, *point) for point in points] == np.any(
        [shapely.contains_xy(s, points) for s in shapes], 0
    ).tolist()


@given(randoms)
def test_box_distances_and_projections_agree_with_shapely(random):
    poses, sizes = random.uniform(-4, 4, (2, 3)), random.uniform(0.1, 5, (2, 2))
    boxes = [(x, y, np.cos(turn), np.sin(turn), *size / 2) for (x, y, turn), size in zip(poses, sizes, strict=True)]
    outlines = [shapely.Polygon(box_corners(pose, *size)) for pose, size in zip(poses, sizes, strict=True)]
    assert box_distance(*boxes) == pytest.approx(shapely.distance(*outlines))
    line = random.normal(size=(60, 3)).cumsum(0)
    expected = shapely.LineString(line[:, :2]).project(shapely.Point(poses[0, :2]))
    assert project(path_rows(line), *poses[0, :2]) == pytest.approx(expected)


def test_a_published_polygon_keeps_its_holes_and_crossed_parts():
    holed, crossed = (
        shapely.box(0, 0, 9, 9) - shapely.box(3, 3, 6, 6),
        shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)]),
    )
    assert [sum(shapely.Polygon(ring).area for ring in covering_rings(shape)) for shape in (holed, crossed)] == [72, 2]
