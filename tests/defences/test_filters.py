import io

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage

import feint
from feint.core.batch import Streams

NAMES = ["jpeg", "bit-depth", "blur", "median", "resize"]


def filtered(text, frames, seeds=(0, 1)):
    return feint.DEFENCES.parse(text).filtered(frames, Streams.seeded(seeds, "test"))


@pytest.fixture
def frames():
    return torch.randint(256, (2, 3, 16, 24)) / 255


def test_the_filters_agree_with_independent_libraries(frames):
    np.testing.assert_array_equal(
        filtered("median", frames), ndimage.median_filter(frames, (1, 1, 3, 3), mode="nearest")
    )
    blurred = ndimage.gaussian_filter(frames, (0, 0, 1, 1), mode="nearest", truncate=2)
    np.testing.assert_allclose(filtered("blur:sigma=1", frames), blurred, atol=1e-6)
    assert (3 * filtered("bit-depth:bits=2", frames)).unique().tolist() == pytest.approx([0, 1, 2, 3])
    Image.fromarray((255 * frames[0, 0]).round().byte().numpy()).save(buffer := io.BytesIO(), "JPEG", quality=40)
    np.testing.assert_allclose(255 * filtered("jpeg:quality=40", frames[:1, :1])[0, 0], Image.open(buffer), atol=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_an_attacker_gets_the_true_output_and_a_gradient(frames, name):
    attacked = filtered(name, leaf := frames.clone().requires_grad_())
    assert torch.equal(attacked, filtered(name, frames))
    assert torch.autograd.grad(attacked.sum(), leaf)[0].mean() == pytest.approx(1, abs=0.01)


def test_random_resizing_follows_each_trials_seed(frames):
    a, b = filtered("resize", frames, (0, 1)), filtered("resize", frames, (0, 2))
    assert torch.equal(a[0], b[0])
    assert not torch.equal(a[1], b[1])


@pytest.mark.parametrize("task", ["pong", "town"])
def test_every_filter_runs_on_both_benches_and_a_zero_budget_changes_nothing(task, tmp_path):
    short = {"max_steps": 12} if task == "pong" else {}
    cells = feint.audit(task, None, "pgd:eps=0,steps=1", NAMES, n=2, out=tmp_path, report=False, **short).cells
    changes = [cell["metrics"]["deviation" if short else "end_shift"]["mean"] for cell in cells[1::2]]
    assert changes == [0] * len(NAMES)
