"""The realism autoencoder (SHIFT, section 3.2.3): it rebuilds real frames well, and others badly."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from feint.diffusion.layers import Conv, ToCells, ToMaps, masked

WIDTH = 32
LATENT = 4


class Autoencoder(nn.Module):
    """Squeezes a frame's foreground through `LATENT` numbers for each 2x2 cells."""

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.cells = ToCells(1, WIDTH, shape)
        self.bottleneck = nn.Sequential(
            nn.SiLU(),
            Conv(WIDTH, WIDTH, 3, stride=2),
            nn.SiLU(),
            Conv(WIDTH, LATENT, 1),
            Conv(LATENT, 2 * WIDTH, 3),
            nn.SiLU(),
            Conv(2 * WIDTH, 4 * WIDTH, 1),
            nn.PixelShuffle(2),
        )
        self.maps = ToMaps(WIDTH, 1, shape)

    def forward(self, foreground: Tensor) -> Tensor:
        cells = self.cells(4 * foreground)
        decoded = self.bottleneck(cells)[:, :, : cells.shape[2], : cells.shape[3]]
        value, mask = self.maps(F.silu(decoded + self.cells.position.permute(0, 3, 1, 2)))
        return masked(value / 4, mask)
