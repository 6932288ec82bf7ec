import sys

import pytest
import safetensors.torch
import torch
from torch import nn

from feint import FeintError
from feint.metrics.lpips import HEADS, IMAGENET_DEVIATION, IMAGENET_MEAN, Lpips, load_lpips
from feint.metrics.meters import PerceptualMeter


def test_features_are_scaled_to_unit_length_and_weighted_by_channel():
    def frame(*normalised):
        colour = torch.tensor(normalised) * torch.tensor(IMAGENET_DEVIATION) + torch.tensor(IMAGENET_MEAN)
        return colour.view(1, 3, 1, 1).expand(-1, -1, 2, 2)

    distance = Lpips([nn.Identity(), nn.Identity()], [torch.tensor([1.0, 2, 0]), torch.tensor([10.0, 0, 0])])
    assert distance(frame(2, 0, 0), frame(0, 0.5, 0)).item() == pytest.approx(1 + 2 + 10, abs=1e-4)


def test_the_heads_fit_vgg():
    assert [len(x) for _, x in sorted(safetensors.torch.load_file(HEADS).items())] == [64, 128, 256, 512, 512]


def test_each_trials_first_changed_frame_and_every_20th_are_measured():
    meter = PerceptualMeter(lambda true, shown: shown.flatten(), torch.zeros(3, dtype=torch.long))
    for step in range(1, 26):
        meter.add(torch.zeros(3, 1, 1, 1), torch.tensor([step, step * (step > 9), 0.0]).view(3, 1, 1, 1))
    assert [meter.of(row) for row in range(3)] == [{"lpips": (1 + 21) / 2}, {"lpips": 10}, {}]


def test_a_missing_package_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(FeintError, match="pip install huggingface_hub"):
        load_lpips(torch.device("cpu"))
