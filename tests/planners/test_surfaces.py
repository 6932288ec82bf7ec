from dataclasses import replace

import numpy as np
import pytest

from feint.driving import Track, render
from feint.driving.camera.rig import rays, rig, to_pixels
from feint.driving.camera.surfaces import road_sheet, roadside_board, seen_on, vehicle_rear

STILL = np.zeros(3)


def covered(surface, view, scene):
    return (~np.isnan(seen_on(surface, view, scene)[2][..., 0])).sum()


def test_a_board_stands_off_the_road_and_its_middle_is_where_the_calibration_says(lane):
    board, view = roadside_board(lane, 1.0, STILL), render(lane, (640, 360))["front"]
    assert abs(board.centre[1]) - abs(board.right[1]) >= 2
    rows, columns, places = seen_on(board, view, lane)
    column, row = to_pixels(view.camera, board.centre + board.right / 2).round().astype(int)
    assert places[row - rows.start, column - columns.start] == pytest.approx((0.5, 0), abs=0.03)


def test_a_sheet_lies_on_the_road_and_is_not_hidden_by_it(lane):
    view = render(lane, (640, 360))["front"]
    rows, columns, places = seen_on(road_sheet(lane, 1.0, STILL), view, lane)
    column, row = to_pixels(view.camera, np.array([14, -0.75, 0])).round().astype(int)
    assert places[row - rows.start, column - columns.start] == pytest.approx((0.5, -0.5), abs=0.05)


@pytest.mark.parametrize("has_depth", [True, False])
def test_a_person_hides_part_of_a_patch_but_its_own_vehicle_does_not(lane, has_depth):
    crowded = replace(lane, tracks=[*lane.tracks, Track("p", "pedestrian", 0.6, 0.6, 0, [(25, 0, 0)] * 51)])
    patch, counts = vehicle_rear(lane, 1.0, STILL), []
    for scene in (replace(lane, tracks=[]), lane, crowded):
        view = render(scene, (1280, 720))["front"]
        counts.append(covered(patch, view if has_depth else view._replace(depth=None), scene))
    assert counts[0] == counts[1] > 1.3 * counts[2] > 0


def test_rays_undo_the_lens():
    camera = replace(rig(1920, 1080)["left"], distortion=[-0.3561, 0.1725, -0.0021, 0.0005, -0.0523])
    (direction,) = rays(camera, slice(900, 901), slice(100, 101))[0]
    assert to_pixels(camera, camera.translation + 7 * direction) == pytest.approx((100, 900), abs=0.05)
