"""From a published map's polygons, which may have holes or cross themselves, to a scene's plain rings."""

import shapely

from feint.driving.conventions import Floats


def _parts(shape: shapely.Geometry) -> list[shapely.Polygon]:
    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(shape)))
    return [part for part in parts if isinstance(part, shapely.Polygon) and part.area]


def _outline(polygon: shapely.Polygon) -> Floats:
    return shapely.get_coordinates(polygon.exterior)[:-1]


def covering_rings(shape: shapely.Geometry) -> list[Floats]:
    """Rings that together cover just the shape."""
    pieces = [
        piece
        for part in _parts(shape)
        for piece in (_parts(shapely.constrained_delaunay_triangles(part)) if part.interiors else [part])
    ]
    return [_outline(piece) for piece in pieces]


def main_ring(shape: shapely.Geometry) -> Floats:
    """One ring, for a lane: in pieces it would count as several lanes."""
    return _outline(max(_parts(shape) or [shape.buffer(1e-3).convex_hull], key=lambda part: part.area))
