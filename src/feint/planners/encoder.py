"""The encoder that every camera planner has: a U-Net on the lifted images."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from feint.core.model import Surroundings
from feint.planners.lifting import CELLS, EXTENT, HEIGHTS, cell_centres

CHANNELS = 16
CONTEXT = 192
OCCUPANCY_SECONDS = 0, 1, 2, 3, 4
MAPS = len(OCCUPANCY_SECONDS) + 2  # then the road and the route
MAP_CELLS = CELLS[0], CELLS[1] // 2
OBSTACLE_POINTS = 48
# The command, then forward and lateral speed and acceleration. Drawn scenes have no lateral speed to learn from.
STATUS_SCALE = 1, 1, 1, 1, 0.2, 0, 1, 0.5
SPEED = 4


class Encoded(NamedTuple):
    ground: Tensor  # bird's-eye features [B, CHANNELS, X, Y]
    context: Tensor  # [B, CONTEXT]
    speed: Tensor


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
    )


class StatusEncoder(nn.Module):
    """All that the blind planner has."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(len(STATUS_SCALE), CONTEXT), nn.ReLU(), nn.Linear(CONTEXT, CONTEXT))

    def forward(self, lifted: Tensor | None, status: Tensor) -> Encoded:
        context = self.layers(status * status.new_tensor(STATUS_SCALE))
        return Encoded(status.new_zeros(len(status), CHANNELS, 1, 1), context, status[:, SPEED])


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.status = StatusEncoder()
        self.stem = nn.Sequential(nn.Conv2d(3 * len(HEIGHTS) * 8, 32, 1, bias=False), nn.BatchNorm2d(32))
        self.place = nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 32))
        self.fine = _conv(32, 32)
        self.middle = nn.Sequential(_conv(32, 64, 2), _conv(64, 64))
        self.coarse = nn.Sequential(_conv(64, 96, 2), _conv(96, 96))
        self.wide = _conv(96, 64, 2)
        self.summary = nn.Linear(64 * (CELLS[0] // 16) * (CELLS[1] // 32), CONTEXT)
        self.spread = nn.Linear(CONTEXT, 96)
        self.coarse_up = nn.Sequential(_conv(96, 96), nn.Conv2d(96, 4 * 64, 1), nn.PixelShuffle(2))
        self.middle_up = nn.Sequential(_conv(64, 64), nn.Conv2d(64, 4 * 32, 1), nn.PixelShuffle(2))
        self.fine_up = _conv(32, 32)
        self.out = nn.Conv2d(32, CHANNELS, 1)
        self.mapper = nn.Sequential(
            nn.Conv2d(CHANNELS, 32, 1), nn.ReLU(), nn.Conv2d(32, 4 * MAPS, 1), nn.PixelShuffle(2)
        )

    def forward(self, lifted: Tensor, status: Tensor) -> Encoded:
        # Each 2 by 4 cells become one, with the channels last.
        patches = lifted.unflatten(3, (-1, 4)).unflatten(2, (-1, 2)).permute(0, 2, 4, 1, 3, 5).flatten(3)
        patches = (patches * (patches.mean((1, 2, 3), keepdim=True) + 0.02).reciprocal()).sub_(1)
        places = self.place(cell_centres(*patches.shape[1:3]).to(patches.device) / 16 - status.new_tensor([2, 0]))
        fine = self.fine(torch.relu(self.stem(patches.permute(0, 3, 1, 2)) + places.permute(2, 0, 1)))
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        context = torch.relu(self.summary(self.wide(coarse).flatten(1)) + self.status(None, status).context)
        middle = middle + self.coarse_up(coarse + self.spread(context)[..., None, None])
        return Encoded(self.out(self.fine_up(fine + self.middle_up(middle))).float(), context, status[:, SPEED])

    def surroundings(self, ground: Tensor) -> Surroundings:
        maps = self.mapper(ground).float().sigmoid()
        occupied = maps[:, : len(OCCUPANCY_SECONDS)].flatten(2).transpose(1, 2)
        confidence, cells = functional.interpolate(occupied, 9, mode="linear", align_corners=True)[..., 1:].mT.topk(
            OBSTACLE_POINTS
        )
        places = cell_centres(*MAP_CELLS).to(ground.device).flatten(0, 1)[cells]
        return Surroundings(torch.cat([places, confidence[..., None]], -1), maps[:, -2], EXTENT)
