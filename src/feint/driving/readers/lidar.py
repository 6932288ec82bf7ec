"""OpenScene's point clouds, which are binary PCD files."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from feint.core.errors import FeintError
from feint.driving.files import reading

NAVSIM_ROWS = "x", "y", "z", "intensity", "ring", "lidar_info"


def load_point_cloud(path: Path) -> NDArray[np.float32]:
    """[6, N], as NAVSIM gives it to an agent."""
    with reading(path, "a binary PCD point cloud"):
        head, found, body = path.read_bytes().partition(b"DATA binary\n")
        if not found:
            raise FeintError(f"{path} is not an uncompressed binary PCD point cloud.")
        header = {key: values for key, *values in map(str.split, filter(None, head.decode().splitlines()))}
        fields = zip(header["FIELDS"], header["TYPE"], header["SIZE"], strict=True)
        points = np.frombuffer(
            body, [(name, f"<{kind.lower()}{size}") for name, kind, size in fields], int(header["POINTS"][0])
        )
        return np.array(
            [points[name] if name in header["FIELDS"] else np.zeros(len(points)) for name in NAVSIM_ROWS], np.float32
        )
