import cv2
import numpy as np
import pytest
import torch
from scipy import ndimage

from feint import ATTACKS, FeintError

FRAME = np.random.default_rng(0).random((20, 30), np.float32)


def changed(text):
    return ATTACKS.parse(text).changed(torch.from_numpy(FRAME)[None, None])[0, 0].numpy()


@pytest.mark.parametrize(
    ("text", "matrix"),
    [
        ("rotation:degrees=7", np.vstack([cv2.getRotationMatrix2D((14.5, 9.5), 7, 1), (0, 0, 1)])),
        ("translation:right=2,down=-1", np.array([[1.0, 0, 2], [0, 1, -1], [0, 0, 1]])),
        (
            "perspective:pixels=3",
            cv2.getPerspectiveTransform(
                np.float32([[0, 0], [29, 0], [0, 19], [29, 19]]), np.float32([[3, 0], [26, 0], [0, 19], [29, 19]])
            ),
        ),
    ],
)
def test_warps_agree_with_opencv(text, matrix):
    # Some builds of OpenCV interpolate in 32nds of a pixel.
    np.testing.assert_allclose(changed(text), cv2.warpPerspective(FRAME, matrix, (30, 20)), atol=0.03)


def test_the_other_directions():
    np.testing.assert_allclose(changed("brightness:contrast=2,levels=-51"), (2 * FRAME - 0.2).clip(0, 1), atol=1e-6)
    for size in (3, 5):
        np.testing.assert_array_equal(changed(f"blur:size={size}"), ndimage.median_filter(FRAME, size, mode="nearest"))
    errors = [np.abs(changed(f"compression:quality={quality}") - FRAME).mean() for quality in (100, 25)]
    assert errors[0] < 0.005 < errors[1]
    with pytest.raises(FeintError, match="no middle pixel"):
        ATTACKS.parse("blur:size=4")
