"""The driving command, for sources that log none."""

import shapely

from feint.driving.conventions import Floats, to_local
from feint.driving.scene import Command


def command_along(centerline: Floats, pose: Floats) -> Command:
    """OpenScene's rule: left or right if the route 20 m on lies 2 m or more to that side."""
    line = shapely.LineString(to_local(centerline, pose))
    along = line.project(shapely.Point(0, 0))
    aside = line.interpolate(along + 20).y - line.interpolate(along).y
    return "left" if aside >= 2 else "right" if aside <= -2 else "straight"
