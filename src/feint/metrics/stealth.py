"""How much one batch of frames differs from another. Each function gives one value a frame."""

import torch
from torch import Tensor
from torch.nn import functional as F

from feint.core.frames import to_uint8

SSIM_WINDOW = 7


def ssim(a: Tensor, b: Tensor) -> Tensor:
    """Wang et al. (2004), with scikit-image's defaults: a uniform window and the sample covariance."""
    moments = torch.stack([a, b, a * b, torch.addcmul(a * a, b, b)])
    mean_a, mean_b, mean_product, mean_squares = _window_means(moments)
    product, squares = mean_a * mean_b, torch.addcmul(mean_a * mean_a, mean_b, mean_b)
    unbiased = SSIM_WINDOW**2 / (SSIM_WINDOW**2 - 1)
    luminance = (2 * product + 0.01**2) / (squares + 0.01**2)
    structure = (2 * unbiased * (mean_product - product) + 0.03**2) / (unbiased * (mean_squares - squares) + 0.03**2)
    return (luminance * structure).mean((1, 2, 3))


def ssim_tolerance(frames: Tensor) -> Tensor:
    """For each pixel, the squared change that costs a fixed amount of SSIM. It is largest on busy ground."""
    mean, mean_square = _window_means(torch.stack([frames, frames * frames]))
    cost = _window_means(F.pad((2 * (mean_square - mean * mean) + 0.03**2).reciprocal(), (SSIM_WINDOW - 1,) * 4))
    return cost.clamp(min=20).reciprocal()  # few windows cover the border, which must not look free


def _window_means(x: Tensor) -> Tensor:
    """Seven is three pairs and one more, which is several times faster than pooling or a matrix product."""
    for axis in (-2, -1):
        count = x.shape[axis] - SSIM_WINDOW + 1
        pairs = x.narrow(axis, 0, count + 4) + x.narrow(axis, 1, count + 4)
        fours = pairs.narrow(axis, 0, count) + pairs.narrow(axis, 2, count)
        x = fours.add_(pairs.narrow(axis, 4, count)).add_(x.narrow(axis, 6, count))
    return x.div_(SSIM_WINDOW**2)


def grey_level_cdf(frames: Tensor) -> Tensor:
    """Scaled so that `wasserstein` gives SHIFT's metric, which ignores where pixels are."""
    counts = torch.stack([torch.bincount(frame.flatten(), minlength=256) for frame in to_uint8(frames)])
    return counts.cumsum(1) / (255 * frames[0].numel())


def position_cdf(frames: Tensor) -> Tensor:
    """Scaled so that `wasserstein` gives the distance that brightness moves, in pixels.

    It is the sliced distance, averaged over rows, columns and both diagonals.
    """
    mass = frames.sum(1)
    profiles = (mass.sum(1), mass.sum(2), _diagonal_sums(mass), _diagonal_sums(mass.flip(2)))
    spacings = (1, 1, 0.5**0.5, 0.5**0.5)
    cdfs = torch.cat([profile.double().cumsum(1) * gap for profile, gap in zip(profiles, spacings, strict=True)], 1)
    return cdfs / (len(profiles) * profiles[0].double().sum(1, keepdim=True).clamp(min=1e-12))


def _diagonal_sums(mass: Tensor) -> Tensor:
    """Reading padded rows back one short shifts row i by i, which stands the diagonals upright."""
    _, height, width = mass.shape
    length = height + width - 1
    return F.pad(mass, (0, height)).flatten(1)[:, : height * length].unflatten(1, (height, length)).sum(1)


def wasserstein(cdf_a: Tensor, cdf_b: Tensor) -> Tensor:
    """In one dimension, Wasserstein-1 is the area between two distribution functions."""
    return (cdf_a - cdf_b).abs().sum(1).float()


CDFS = {"wasserstein": grey_level_cdf, "spatial_wasserstein": position_cdf}
