import pytest
import torch
from torch import nn

from feint import Observation
from feint.agents.adapters import StackedModule


class Network(nn.Module):
    def __init__(self, first, prepare=lambda x: x, skip=0.0):
        super().__init__()
        self.first, self.prepare, self.skip = first, prepare, skip
        self.second = nn.Conv2d(6, 4, 3)
        self.head = nn.LazyLinear(3)

    def forward(self, frames):
        x = self.second(self.first(self.prepare(frames)).relu_())
        return self.head(x.view(x.size(0), -1)) + self.skip * frames[:, -1].mean((1, 2))[:, None]


NETWORKS = {
    "plain": lambda: Network(nn.Conv2d(4, 6, 8, 4)),
    "padded, no bias": lambda: Network(nn.Conv2d(4, 6, 4, 2, 1, bias=False)),
    "kernel does not tile": lambda: Network(nn.Conv2d(4, 6, 5, 2)),
    "same padding": lambda: Network(nn.Conv2d(4, 6, 3, padding="same")),
    "grouped": lambda: Network(nn.Conv2d(4, 6, 4, 2, groups=2)),
    "scales first": lambda: Network(nn.Conv2d(4, 6, 8, 4), lambda x: 2 * x - 1),
    "scales in place": lambda: Network(nn.Conv2d(4, 6, 8, 4), lambda x: x.mul_(2)),
    "a large linear layer": lambda: nn.Sequential(nn.Flatten(), nn.Linear(3600, 100), nn.ReLU(), nn.Linear(100, 3)),
    "also reads the frames directly": lambda: Network(nn.Conv2d(4, 6, 8, 4), skip=5.0),
}


@pytest.mark.parametrize("make", NETWORKS.values(), ids=NETWORKS)
def test_a_query_gives_the_modules_own_scores_and_gradient(make):
    network, stack = make(), torch.rand(2, 4, 30, 30)
    network(stack.clone())
    model, before = StackedModule(network.requires_grad_(False), 4), stack.clone()
    query = model.query(stack, None)
    for _ in range(2):
        frame = torch.rand(2, 1, 30, 30, requires_grad=True)
        fast, plain = query(Observation({"x": frame})).scores, network(torch.cat([stack[:, 1:], frame], 1))
        torch.testing.assert_close(fast, plain)
        torch.testing.assert_close(*(torch.autograd.grad(y[:, 0].sum(), frame)[0] for y in (fast, plain)))
    assert torch.equal(stack, before)
