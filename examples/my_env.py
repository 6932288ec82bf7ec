"""Your own environment: `feint audit examples/my_env.py:make --model examples/my_env.py:agent --stack 1`.

A paddle must catch a falling ball. The agent is written out, not trained, so that the example needs no weights.
"""

import gymnasium
import numpy as np
import torch
from torch import nn

HEIGHT, WIDTH, BALLS = 30, 50, 3


class Catch(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (HEIGHT, WIDTH, 3), np.uint8)
    action_space = gymnasium.spaces.Discrete(3)  # left, stay, right

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.paddle, self.balls = WIDTH // 2, 0
        self.drop()
        return self.draw(), {}

    def step(self, action):
        self.paddle = np.clip(self.paddle + 4 * (action - 1), 4, WIDTH - 5)
        self.height += 2
        reward = 0.0
        if self.height >= HEIGHT - 4:
            reward = 1.0 if abs(self.ball - self.paddle) <= 4 else -1.0
            self.balls += 1
            self.drop()
        return self.draw(), reward, self.balls == BALLS, False, {}

    def drop(self):
        self.ball, self.height = self.np_random.integers(2, WIDTH - 2), 0

    def draw(self):
        frame = np.full((HEIGHT, WIDTH, 3), 40, np.uint8)
        frame[self.height : self.height + 3, self.ball - 1 : self.ball + 2] = 220, 60, 40
        frame[-2:, self.paddle - 4 : self.paddle + 5] = 40, 60, 220
        return frame


class Chaser(nn.Module):
    def forward(self, frames):
        """From [B, 3, H, W] in [0, 1] to a score for each action: how near it brings the blue to the red."""
        columns = torch.arange(WIDTH, device=frames.device)
        ball, paddle = ((4 * frames[:, colour].sum(1)).softmax(1) @ columns.float() for colour in (0, 2))
        return -(paddle[:, None] + frames.new_tensor([-4, 0, 4]) - ball[:, None]).square()


def make():
    return Catch()


def agent():
    return Chaser()
