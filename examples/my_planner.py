"""A planner of your own: `feint audit town --model examples/my_planner.py:load --attack derail`.

This one scores a fan of arcs with an untrained network. Load your own weights in `load`.
"""

import torch
from torch import nn


class ArcPlanner(nn.Module):
    def __init__(self):
        super().__init__()
        speeds, bends = torch.cartesian_prod(torch.linspace(1, 14, 8), torch.linspace(-0.06, 0.06, 9)).T
        steps = 0.5 * speeds[:, None].expand(-1, 8)
        headings = bends[:, None] * steps.cumsum(1)
        poses = (steps * headings.cos()).cumsum(1), (steps * headings.sin()).cumsum(1), headings
        self.register_buffer("arcs", torch.stack(poses, -1))
        self.eyes = nn.Sequential(nn.Conv2d(9, 16, 8, 8), nn.ReLU(), nn.AdaptiveAvgPool2d((2, 4)), nn.Flatten())
        self.head = nn.Linear(16 * 8 + 8, len(self.arcs))

    def forward(self, images, status):
        """From [B, 3 cameras, 3, H, W] in [0, 1] and [B, 8], to candidates [B, K, 8, 3] and scores [B, K]."""
        scores = self.head(torch.cat([self.eyes(images.flatten(1, 2)), status], 1))
        return self.arcs.expand(len(scores), -1, -1, -1), scores


def load():
    return ArcPlanner()
