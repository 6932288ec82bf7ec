"""Your own attack and defence: `python examples/my_attack.py`."""

from dataclasses import dataclass

import feint


@feint.ATTACKS.register("dusk", "Darkens the frame")
@dataclass(frozen=True, kw_only=True)
class Dusk(feint.Attack):
    gain: float = 0.5

    def perturb(self, memory, situation):
        return situation.true.with_frame(situation.true.frame * self.gain)


@feint.DEFENCES.register("exposure", "Scales each frame to one mean brightness")
@dataclass(frozen=True, kw_only=True)
class Exposure(feint.Defence):
    mean: float = 0.412  # Pong's

    def protect(self, model, world):
        return Exposed(model, self.mean)


class Exposed(feint.Model):
    def __init__(self, inner, mean):
        self.inner, self.mean = inner, mean
        self.score_kind, self.delay, self.random = inner.score_kind, inner.delay, inner.random

    def corrected(self, observation):
        frame = observation.frame
        return observation.with_frame(frame * self.mean / frame.mean((1, 2, 3), keepdim=True).clamp(min=0.01))

    def init(self, first):
        return self.inner.init(self.corrected(first))

    def step(self, state, observation, last_action):
        return self.inner.step(state, self.corrected(observation), last_action)


if __name__ == "__main__":
    print(feint.audit("pong", attacks=["dusk:gain=0.8"], defences=["none", "exposure"], n=2, max_steps=100))
