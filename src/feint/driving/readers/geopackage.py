"""The layers of a nuPlan GeoPackage, in the metric system that it names. A GeoPackage is an SQLite file."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pyproj
import shapely

from feint.driving.files import reading

ENVELOPE_BYTES = (0, 32, 48, 48, 64)


@contextmanager
def open_layers(path: Path) -> Iterator[Callable[..., list[tuple[Any, ...]]]]:
    """Gives `layer(name, *columns)`, whose rows are the id, the geometry and those columns."""
    errors = sqlite3.Error, shapely.errors.ShapelyError, pyproj.exceptions.ProjError
    address = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
    with reading(path, "a nuPlan map", *errors), closing(sqlite3.connect(address, uri=True)) as database:
        metric = dict(database.execute("SELECT key, value FROM meta"))["projectedCoordSystem"]
        described = database.execute(
            "SELECT table_name, column_name, organization || ':' || organization_coordsys_id "
            "FROM gpkg_geometry_columns JOIN gpkg_spatial_ref_sys USING (srs_id)"
        )
        layers = {name: (column.replace('"', '""'), system) for name, column, system in described}

        def layer(name: str, *columns: str, required: bool = True) -> list[tuple[Any, ...]]:
            if not required and name not in layers:
                return []
            column, system = layers[name]
            fields = ", ".join(["rowid", f'"{column}"', *columns])
            rows = database.execute(f"SELECT {fields} FROM {name} ORDER BY rowid").fetchall()
            rows = [row for row in rows if row[1] is not None]
            shapes = shapely.from_wkb([blob[8 + ENVELOPE_BYTES[blob[3] >> 1 & 7] :] for _, blob, *_ in rows])
            projection = pyproj.Transformer.from_crs(system, metric, always_xy=True)
            shapes = shapely.transform(shapes, projection.transform, interleaved=False)
            return [(row[0], shape, *row[2:]) for row, shape in zip(rows, shapes, strict=True)]

        yield layer
