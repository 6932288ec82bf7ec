"""Operations on batches of frames that attacks, defences and the world model share."""

import io
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from feint.core.frames import to_float, to_uint8


def gaussian_blur(frames: Tensor, sigma: float) -> Tensor:
    reach = max(round(2 * sigma), 1)
    weights = torch.softmax(-torch.arange(-reach, reach + 1.0).square() / (2 * sigma**2), 0).tolist()
    padded = functional.pad(frames, (reach,) * 4, "replicate")
    for axis in (2, 3):
        shifted = [padded.narrow(axis, start, frames.shape[axis]) for start in range(len(weights))]
        padded = weights[0] * shifted[0]
        for weight, part in zip(weights[1:], shifted[1:], strict=True):
            padded = padded.add(part, alpha=weight)
    return padded


def jpeg(frames: Tensor, quality: int) -> Tensor:
    decoded = []
    for pixels in to_uint8(frames).permute(0, 2, 3, 1).squeeze(3).cpu().numpy():
        Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=quality)
        decoded.append(np.atleast_3d(np.asarray(Image.open(buffer))))
    return to_float(torch.from_numpy(np.stack(decoded)).to(frames.device).permute(0, 3, 1, 2).contiguous())


def median_blur(frames: Tensor, size: int) -> Tensor:
    padded = functional.pad(frames.detach(), (size // 2,) * 4, "replicate")
    if size != 3:
        return padded.unfold(2, size, 1).unfold(3, size, 1).flatten(4).median(4).values

    def thirds(values: Tensor, axis: int) -> list[Tensor]:
        return [values.narrow(axis, start, frames.shape[axis]) for start in range(3)]

    def middle(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        return torch.maximum(torch.minimum(a, b), torch.minimum(torch.maximum(a, b), c))

    # From each column's least, middle and greatest: many times faster than sorting all nine.
    a, b, c = thirds(padded, 2)
    lows, middles, highs = (thirds(x, 3) for x in (a.minimum(b).minimum(c), middle(a, b, c), a.maximum(b).maximum(c)))
    return middle(
        lows[0].maximum(lows[1]).maximum(lows[2]), middle(*middles), highs[0].minimum(highs[1]).minimum(highs[2])
    )


def resampled(
    frames: Tensor, source: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]], outside: str = "zeros"
) -> Tensor:
    """Reads each pixel from `source(x, y)`, counted right of and below the centre. Bilinear."""
    height, width = frames.shape[2:]
    axes = (torch.arange(size, device=frames.device) - (size - 1) / 2 for size in (width, height))
    x, y = source(*torch.meshgrid(*axes, indexing="xy"))
    grid = torch.stack([2 * x / width, 2 * y / height], -1).expand(len(frames), -1, -1, -1)
    return functional.grid_sample(frames, grid, padding_mode=outside, align_corners=False)


def flowed(frames: Tensor, flow: Tensor) -> Tensor:
    """Each pixel comes from `[B, 2, H, W]` pixels to its right and below it."""
    return resampled(frames, lambda x, y: (x + flow[:, 0], y + flow[:, 1]), "border")


def moved(frames: Tensor, poses: Tensor) -> Tensor:
    """Turned anticlockwise and then shifted, by `[B or 1, 3]` degrees, pixels right and pixels down."""
    degrees, right, down = poses.T[:, :, None, None]
    cos, sin = degrees.deg2rad().cos(), degrees.deg2rad().sin()
    return resampled(frames, lambda x, y: (cos * (x - right) - sin * (y - down), sin * (x - right) + cos * (y - down)))
