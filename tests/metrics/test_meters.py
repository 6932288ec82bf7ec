import pytest
import torch

from feint.metrics.meters import Averages, StealthMeter
from feint.metrics.stealth import ssim


def test_a_value_that_never_applies_is_absent_not_zero():
    averages = Averages()
    averages.add({"x": torch.tensor([1.0, 5.0])}, torch.tensor([True, False]))
    averages.add({"x": torch.tensor([3.0, 5.0])}, torch.tensor([True, False]))
    assert (averages.of(0), averages.of(1)) == ({"x": 2}, {})


def test_untouched_frames_do_not_flatter_stealth(world, samples):
    true = samples.frame[:1]
    shown = true.clone()
    shown[..., 40:42, 40:42] += 0.25
    meter = StealthMeter.start(true, world)
    for frame in (true, shown, shown, true):
        meter.add(true, frame)
    measured = meter.of(0)
    assert measured["attacked"] == 0.5
    assert measured["ssim"] == pytest.approx(ssim(shown, true).item())
    assert measured["l2"] == pytest.approx(0.5)
    assert measured["l2_window"] == pytest.approx((0.5 + 1.0) / 2)
    # The first changed frame differs from both predecessors, the second only from the true one.
    assert measured["wasserstein_true"] == pytest.approx(4 * 0.25 / 84**2, rel=0.01)
    assert measured["wasserstein"] == pytest.approx(measured["wasserstein_true"] / 2)
