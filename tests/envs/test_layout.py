import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.wrappers import FrameStackObservation

from feint import FeintError
from feint.envs.game import Preprocessing
from feint.envs.layout import layout_of

PICTURES = np.random.default_rng(0).integers(256, size=(12, 3, 10, 14), dtype=np.uint8)


class Slides(gymnasium.Env):
    action_space = Discrete(2)

    def __init__(self, arrange, white=255):
        self.arrange = arrange
        self.observation_space = Box(0, white, arrange(PICTURES[0]).shape, arrange(PICTURES[0]).dtype)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return self.arrange(PICTURES[0]), {}

    def step(self, action):
        self.steps += 1
        return self.arrange(PICTURES[self.steps]), 0, False, False, {}


def last(picture):
    return np.moveaxis(picture, 0, 2)


ENVIRONMENTS = {
    "grey": (lambda: Slides(lambda x: x[0]), 1),
    "grey, channel last": (lambda: Slides(lambda x: last(x[:1])), 1),
    "colour first": (lambda: Slides(lambda x: x), 3),
    "colour last": (lambda: Slides(last), 3),
    "floats": (lambda: Slides(lambda x: last(x) / np.float32(255), white=1), 3),
    "three greys": (lambda: FrameStackObservation(Slides(lambda x: x[0]), 3), 1),
    "four greys": (lambda: FrameStackObservation(Slides(lambda x: x[0]), 4), 1),
    "two in colour": (lambda: FrameStackObservation(Slides(last), 2), 3),
}


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_every_layout_gives_the_newest_picture_and_takes_it_back(name):
    make, colours = ENVIRONMENTS[name]
    layout = layout_of(env := make())
    env.reset()
    observation = env.step(0)[0]
    assert np.array_equal(layout.newest(observation), PICTURES[1, :colours])
    again = layout.showing(layout.stack(observation), observation)
    assert again.dtype == observation.dtype
    assert np.allclose(again, observation)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (Box(-1, 1, (4,)), "render=true"),
        (Box(-1, 1, (10, 14)), "from -1 to 1"),
        (Box(0, 255, (10, 2000), np.uint8), "8 to 1024"),
        (Dict(a=Box(0, 1, (10, 14)), b=Box(0, 1, (10, 14))), "several images"),
    ],
)
def test_what_is_not_one_picture_is_refused(space, message):
    env = Slides(last)
    env.observation_space = space
    with pytest.raises(FeintError, match=message):
        layout_of(env)


def test_a_fourth_colour_is_not_taken_for_a_stack():
    with pytest.raises(FeintError, match="alpha or depth"):
        layout_of(Slides(lambda x: last(x[[0, 1, 2, 0]])))


def test_preprocessing_averages_areas_of_luminance():
    frame = np.zeros((3, 2, 4), np.uint8)
    frame[1, :, :3] = 200
    assert Preprocessing(grey=True, size=(2, 1))(frame).tolist() == [[[117, 59]]]
