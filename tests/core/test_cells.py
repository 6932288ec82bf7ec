import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from feint.core.cells import to_pixels

SIZES = st.integers(1, 3)


@given(st.integers(1, 8), SIZES, SIZES, SIZES, st.sampled_from([torch.bfloat16, torch.float32]), st.booleans())
def test_it_is_pixel_shuffle_with_its_gradient(side, colours, height, width, dtype, channels_last):
    cells = torch.randn(2, colours * side**2, height, width, dtype=dtype)
    cells = (cells.contiguous(memory_format=torch.channels_last) if channels_last else cells).requires_grad_()
    ours, theirs = to_pixels(cells, side), F.pixel_shuffle(cells, side)
    upstream = torch.randn_like(ours)
    assert torch.equal(ours, theirs)
    assert torch.equal(*(torch.autograd.grad(y, cells, upstream)[0] for y in (ours, theirs)))
