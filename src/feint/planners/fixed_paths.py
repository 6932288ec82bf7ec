"""Reads the ground along plans that never change. As a sparse product it is much faster than `grid_sample`."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from feint.planners.lifting import EXTENT


class _Sparse(NamedTuple):
    columns: Tensor
    row_starts: Tensor
    weights: Tensor

    @classmethod
    def of(cls, rows: Tensor, columns: Tensor, weights: Tensor, height: int) -> _Sparse:
        rows, order = rows.sort(stable=True)
        return cls(columns[order], torch.searchsorted(rows, torch.arange(height, device=rows.device)), weights[order])

    def times(self, dense: Tensor) -> Tensor:
        return functional.embedding_bag(
            self.columns, dense.contiguous(), self.row_starts, mode="sum", per_sample_weights=self.weights
        )


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, matrix: _Sparse, transposed: _Sparse) -> Tensor:
        ctx.transposed = transposed
        return matrix.times(dense.detach())

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transposed.times(slope), None, None


class FixedPaths:
    """`sample_ground` at points [K, T, 2] of maps with `shape` cells."""

    def __init__(self, points: Tensor, shape: tuple[int, ...]) -> None:
        back, front, right, left = EXTENT
        sizes, self._count = points.new_tensor(shape), len(points)
        shares = (points.flatten(0, 1) - points.new_tensor((back, right))) / points.new_tensor(
            (front - back, left - right)
        )
        places = (shares * sizes - 0.5).clamp(min=0).minimum(sizes - 1)[:, None]
        corners = places.floor() + points.new_tensor([(0, 0), (0, 1), (1, 0), (1, 1)])
        weights = (1 - (places - corners).abs()).prod(-1).flatten()
        x, y = corners.minimum(sizes - 1).long().flatten(0, 1).T
        samples, cells = torch.arange(len(weights), device=points.device) // 4, x * shape[1] + y
        self._matrices = (
            _Sparse.of(samples, cells, weights, len(places)),
            _Sparse.of(cells, samples, weights, shape[0] * shape[1]),
        )

    def __call__(self, ground: Tensor) -> Tensor:
        """One scene's [C, X, Y] as [K, T * C]."""
        return _Product.apply(ground.flatten(1).T, *self._matrices).view(self._count, -1)
