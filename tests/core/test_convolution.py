import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from feint.core.convolution import frame_conv


@given(st.integers(2, 4), st.integers(1, 3), st.integers(0, 3), st.integers(12, 23), st.integers(12, 23))
def test_the_fast_gradient_is_pytorchs(stride, strides_per_kernel, padding, height, width):
    frames = torch.rand(2, 3, height, width, requires_grad=True)
    weight, bias = torch.randn(5, 3, *[stride * strides_per_kernel] * 2), torch.randn(5)
    ours, theirs = (convolve(frames, weight, bias, stride, padding) for convolve in (frame_conv, F.conv2d))
    upstream = torch.randn_like(ours)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, frames, upstream)[0] for y in (ours, theirs)), atol=1e-4, rtol=0
    )
