import math

import pytest
import torch

from feint.detectors.base import Usual
from feint.detectors.dynamics import LEAST_SURPRISE, Dynamics


def test_a_lasting_surprise_outweighs_a_great_short_one():
    usual, detector = Usual(1 - LEAST_SURPRISE, 1, 1, 1), Dynamics(window=4)
    short, lasting = (torch.tensor(x) - LEAST_SURPRISE for x in ([1.0, 16, 1, 1], [3.0, 3, 3, 3]))
    assert detector.suspicion(short, usual).tolist() == pytest.approx([0, *[math.log(2)] * 3], abs=1e-6)
    assert detector.suspicion(lasting, usual)[-1] == pytest.approx(math.log(3))
