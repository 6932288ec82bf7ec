import numpy as np
import pytest
from scipy import stats

from feint.metrics.intervals import bootstrap, wilson


def test_constant_scores_give_a_point_not_nan():
    assert bootstrap([-21.0] * 10) == (-21, -21, -21)


@pytest.mark.parametrize("size", [10, 250])
def test_bootstrap_agrees_with_scipys_percentile_method(size):
    values = np.random.default_rng(1).exponential(size=size)
    expected = stats.bootstrap([values], np.mean, method="percentile", rng=2).confidence_interval
    assert bootstrap(values) == pytest.approx((values.mean(), *expected), rel=0.03)


@pytest.mark.parametrize("events", [0, 3, 10])
def test_wilson_is_scipys(events):
    expected = stats.binomtest(events, 10).proportion_ci(method="wilson")
    assert wilson(events, 10) == pytest.approx((events / 10, *expected))
