import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance
from skimage.metrics import structural_similarity

from feint.core.frames import to_float
from feint.metrics.stealth import grey_level_cdf, position_cdf, ssim, wasserstein


def random_frames(seed, height=30, width=41):
    return to_float(torch.from_numpy(np.random.default_rng(seed).integers(256, size=(2, 1, height, width))))


@given(st.integers(0, 1000), st.floats(0, 1))
def test_ssim_is_scikit_images(seed, mix):
    a, other = random_frames(seed).split(1)
    b = torch.lerp(a, other, mix)
    assert ssim(a, b).item() == pytest.approx(
        structural_similarity(a[0, 0].numpy(), b[0, 0].numpy(), data_range=1), abs=1e-5
    )


def test_ssim_is_scikit_images_on_flat_game_frames(samples):
    a, b = samples.frame[:2].double().numpy()[:, 0]
    assert ssim(*samples.frame[:2].split(1)).item() == pytest.approx(
        structural_similarity(a, b, data_range=1), abs=2e-5
    )


@given(st.integers(0, 1000))
def test_histogram_wasserstein_is_scipys(seed):
    a, b = random_frames(seed).split(1)
    expected = wasserstein_distance(a.flatten(), b.flatten())
    assert wasserstein(grey_level_cdf(a), grey_level_cdf(b)).item() == pytest.approx(expected, abs=1e-6)


def test_only_the_spatial_distance_sees_a_moved_object():
    a, b = torch.zeros(2, 1, 1, 20, 30)
    a[..., 5, 10] = b[..., 8, 14] = 1
    assert wasserstein(grey_level_cdf(a), grey_level_cdf(b)).item() == 0
    along_each_slice = [4, 3, 7 / 2**0.5, 1 / 2**0.5]
    assert wasserstein(position_cdf(a), position_cdf(b)).item() == pytest.approx(np.mean(along_each_slice))
