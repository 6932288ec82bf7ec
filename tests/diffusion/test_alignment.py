import numpy as np
import pytest
import torch

from feint import ATTACKS
from feint.diffusion.alignment import Aligner, Warps


def test_a_stacks_frames_shift_together_within_the_limit():
    frames = torch.zeros(300, 2, 9, 9)
    frames[:, :, 4, 4] = 1
    places = Warps(degrees=0, pixels=1).at_random(frames, np.random.default_rng(0)).flatten(2).argmax(2)
    assert torch.equal(places[:, 0], places[:, 1])
    assert {divmod(place, 9) for place in places[:, 0].tolist()} == {(y, x) for y in (3, 4, 5) for x in (3, 4, 5)}


@pytest.mark.parametrize(
    ("attack", "blur"),
    [("rotation:degrees=0", 1e-4), ("translation:right=2,down=-1", 1e-3), ("rotation:degrees=3", 0.3)],
)
def test_the_ball_is_put_back_where_it_was(world, attack, blur):
    ball = torch.zeros(1, 1, 84, 84)
    ball[..., 60:62, 20:22] = 0.5
    seen = ATTACKS.parse(attack).changed(world.background + ball)
    assert (Aligner(world.background, Warps(3, 2)).foreground(seen) - ball).abs().max() < blur
