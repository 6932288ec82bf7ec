from dataclasses import dataclass
from typing import NamedTuple

import torch

from feint.core.batch import Streams, take


class Pair(NamedTuple):
    values: torch.Tensor
    name: str


@dataclass(frozen=True)
class State:
    parts: dict


def test_take_reaches_tensors_at_any_depth_and_leaves_the_original():
    state = State({"pair": Pair(torch.tensor([10, 11, 12]), "x"), "list": [torch.eye(3)]})
    kept = take(state, torch.tensor([2, 0]))
    assert kept.parts["pair"].values.tolist() == [12, 10]
    assert kept.parts["pair"].name == "x"
    assert kept.parts["list"][0].tolist() == [[0, 0, 1], [1, 0, 0]]
    assert len(state.parts["pair"].values) == 3


def test_a_trials_draws_do_not_depend_on_its_neighbours():
    together = Streams.seeded([3, 4, 5], "attack")
    alone = Streams.seeded([4], "attack")
    assert torch.equal(together.normal(torch.empty(3, 9))[1], alone.normal(torch.empty(1, 9))[0])
    assert torch.equal(take(together, torch.tensor([1])).uniform(torch.empty(1, 9)), alone.uniform(torch.empty(1, 9)))


def test_purposes_get_different_streams():
    like = torch.empty(1, 9)
    assert not torch.equal(Streams.seeded([0], "attack").normal(like), Streams.seeded([0], "blind").normal(like))
