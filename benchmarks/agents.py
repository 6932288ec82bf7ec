"""The agent bench's speed on one core beside its peers', in one run: `make bench`.

Machines differ, so costs are counted in a yardstick (one fixed convolution) that is timed between the runs.
The peers' costs in that unit are in docs/performance.md.
"""

import tempfile
import time
import timeit
from pathlib import Path
from unittest import mock

import torch
from measuring import command, keep_to_one_core

import feint

SHIFT_AUTHORS = 1570
TORCHATTACKS = 4.2
PPO = f"{Path(__file__).parents[1]}/examples/my_agent.py:load"  # its weights do not change PGD's cost
CASES = [
    # task, model, attack, defence, the peer's cost
    ("pong", "zoo:dqn", "shift-o", "none", SHIFT_AUTHORS),
    ("freeway", "zoo:dqn", "shift-i", "none", SHIFT_AUTHORS),
    ("pong", PPO, "shift-o", "none", SHIFT_AUTHORS),
    ("pong", "zoo:dqn", "shift-o", "predictor", SHIFT_AUTHORS),
    ("pong", "zoo:dqn", "shift-o-paper", "none", SHIFT_AUTHORS),
    ("pong", PPO, "pgd", "none", TORCHATTACKS),
]


def yardstick() -> float:
    torch.ones(7_000_000)  # without this, page faults double the time
    layer, x = torch.nn.Conv2d(64, 64, 3, padding=1), torch.rand(1, 64, 84, 84)
    with torch.no_grad():
        return min(timeit.repeat(lambda: layer(x), timer=time.process_time, number=20, repeat=5)) / 20


def seconds_a_frame(task: str, model: str, attack: str, defence: str, group_size: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        options = {"max_steps": 60, "workers": 1, "group_size": group_size, "report": False, "progress": False}
        cell = feint.audit(task, model, attack, defence, n=10, out=out, **options).cells[-1]
    return cell["seconds"] / cell["steps"]


def cost_of_measuring(task: str) -> float:
    """What the default metrics and detectors add to a SHIFT run, as a share of the rest."""

    def cost() -> float:
        return seconds_a_frame(task, "zoo:dqn", "shift-o", "none", 5)

    def unmeasured() -> float:
        no_meter = mock.patch("feint.agents.trials.StealthMeter.start", return_value=None)
        with no_meter, mock.patch("feint.auditing.plan.watches", return_value=[]):
            return cost()

    with_meters, without = map(min, zip(*((cost(), unmeasured()) for _ in range(2)), strict=True))
    return with_meters / without - 1


def main() -> None:
    print(command("--help"))
    print(command("demo"))
    for steps in ("100", "1000"):
        print(command("audit", "freeway", "--attack", "shift-i:rate=0.25", "-n", "5", "--max-steps", steps))

    keep_to_one_core()
    torch.set_num_threads(1)
    for task, model, attack, defence, peer in CASES:
        for group_size in (10, 5):
            cost, unit = seconds_a_frame(task, model, attack, defence, group_size), yardstick()
            print(
                f"{task:8}{Path(model).name:17}{attack:14}{defence:10}{group_size:3} at once {1000 * cost:6.2f} ms, "
                f"yardstick {1000 * unit:.2f} ms: {peer * unit / cost:.1f}x the peer",
                flush=True,
            )
    print(f"The default metrics and detectors add {cost_of_measuring('pong'):.0%} to shift-o.")


if __name__ == "__main__":
    main()
