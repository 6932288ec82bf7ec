import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from feint.detectors import DETECTORS
from feint.detectors.base import Usual
from feint.detectors.files import load_calibration, save_calibration
from feint.metrics.intervals import roc_area

UNIT = Usual(median=0, median_deviation=1, mean=0, deviation=1)


def suspicion(text, values, usual=UNIT):
    return DETECTORS.parse(text).suspicion(torch.tensor(values, dtype=torch.float64), usual).tolist()


def test_mad_needs_three_outliers_in_a_row():
    usual = Usual.of(torch.tensor([1.0, 3, 5, 7, 100]))
    assert (usual.median, usual.median_deviation) == (5, 2)
    assert suspicion("mad", [25, 25, 5, 17, 19, 21], usual) == [0, 0, 0, 0, 0, 6]


@given(st.lists(st.floats(-10, 10), min_size=1, max_size=30))
def test_cusum_is_pages_recursion(values):
    total, wanted = 0, []
    for value in values:
        wanted.append(total := max(0, total + value - 1.5))
    assert suspicion("cusum", values) == pytest.approx(wanted, abs=1e-9)


def test_dire_sees_a_fall_as_well_as_a_rise():
    assert suspicion("dire:drift=1", [-3, -3, 0, 9]) == [2, 4, 3, 8]


def test_the_threshold_clears_every_clean_episode_and_survives_saving(tmp_path):
    episodes = [{"wasserstein": torch.tensor(values)} for values in ([1.0, 2, 3, 4, 4, 4], [2.0, 2, 1])]
    save_calibration(tmp_path / "a.safetensors", "pong", "hash", episodes, {})
    stored = load_calibration(tmp_path / "a.safetensors").episodes
    watch = DETECTORS.parse("mad").calibrated("m", stored)
    assert [watch.verdict(signals)["alarm:m"] for signals in episodes] == [0, 0]
    assert watch.verdict({"wasserstein": torch.tensor([2.0, 5, 5, 5, 6])}) == {"alarm:m": 1, "peak:m": 3, "delay:m": 4}
    assert DETECTORS.parse("mad:threshold=1").calibrated("m", stored).verdict(episodes[0])["delay:m"] == 6


def test_roc_area_counts_ties_as_half():
    assert roc_area([1, 2], [2, 3]) == 0.875
    assert roc_area([], [1]) is None
