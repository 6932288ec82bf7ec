"""Clean episodes for detectors. Some are played badly, so that a lost game alone raises no alarm."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from torch import Tensor

from feint.agents.episodes import play_all
from feint.agents.trials import Match
from feint.core.actions import Actions
from feint.core.batch import UNSCORED_SEED, Streams
from feint.core.model import Decision, Model, Observation
from feint.detectors.base import Signals
from feint.metrics.signals import SIGNALS

GROUP = 10
SLIPS = 0.0, 0.3, 0.0, 1.0, 0.0, 0.1  # the share of random actions in each group, in turn


class Clumsy(Model):
    random = True

    def __init__(self, inner: Model, slips: float, actions: Actions) -> None:
        self.inner, self.slips, self.actions = inner, slips, actions

    def init(self, first: Observation) -> Any:
        return self.inner.init(first)

    def step(self, state: Any, observation: Observation, last_action: Tensor) -> tuple[Decision, Any]:
        decision, state = self.inner.step(state, observation, last_action)
        streams, action = Streams.seeded(observation.side["seed"].tolist(), "slips"), decision.action.clone()
        draws = streams.uniform(decision.scores.new_empty(len(action), 1 + len(self.actions)))
        slipped = draws[:, 0] < self.slips
        action[slipped] = self.actions.random(draws[:, 1:])[slipped]
        return Decision.only(action), state


def clean_signals(match: Match, group: int, episodes: int, seed: int) -> Iterator[Signals]:
    seeds = range(UNSCORED_SEED + seed, UNSCORED_SEED + seed + episodes)[group * GROUP :][:GROUP]
    clumsy = replace(match, model=Clumsy(match.model, SLIPS[group % len(SLIPS)], match.task.actions), signals=SIGNALS)
    return (episode.signals for episode in play_all(clumsy, seeds) if episode.error is None)


class Collected(list[Signals]):
    """The episodes so far, in a form that a checkpoint can hold."""

    def state_dict(self) -> dict[str, Any]:
        return {"episodes": list(self)}

    def load_state_dict(self, state: Any) -> None:
        self[:] = state["episodes"]
