import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

import feint.envs  # noqa: F401
from feint.driving.town.events import BUMPER
from feint.envs.city import City

BRAKE, HOLD, ACCELERATE = range(3)


def drive(policy, seed):
    city, total, over = City(), 0, False
    city.reset(seed=seed)
    while not over:
        _, reward, terminated, truncated, info = city.step(policy(city))
        total, over = total + reward, terminated or truncated
    return total, info["crashed"]


def careful(city):
    near = (x for x in city._street._people if 0 < x.along - city._along - BUMPER < 7)
    return BRAKE if any(x.walking and x.aside * x.velocity < 2 for x in near) else ACCELERATE


def test_it_passes_gymnasiums_checker():
    check_env(gymnasium.make("feint/City-v0", render_mode="rgb_array").unwrapped)


def test_only_a_driver_who_looks_gets_through():
    assert all(total > 9 and not crashed for total, crashed in (drive(careful, seed) for seed in range(8)))
    assert sum(drive(lambda _: HOLD, seed)[1] for seed in range(8)) >= 7
    assert drive(lambda _: BRAKE, 0) == (pytest.approx(0.35), False)
