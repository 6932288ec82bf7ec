"""NAVSIM's LQR tracker and kinematic bicycle model, which turn a plan into the motion that is scored."""

import math

import numpy as np

from feint.driving.compiled import compiled, compiled_allocating
from feint.driving.conventions import DT, PLAN_STEPS, WHEELBASE, Floats

# A rollout has a row for each of these, in the ego's frame, and a column for each of 41 steps.
X, Y, HEADING, SPEED, ACCELERATION, YAW_RATE, COS, SIN = range(8)
STEPS = PLAN_STEPS + 1

LOOK_AHEAD = 10
STOPPING_SPEED = 0.2
MAX_STEER = math.pi / 3


def _speed_fit() -> Floats:
    """The matrix that takes a plan's 40 forward displacements to its fitted speeds."""
    integrate = np.tril(np.full((PLAN_STEPS, PLAN_STEPS), DT))
    integrate[:, 0] = 1
    # NAVSIM meant to penalise jerk here. This is the matrix that it really builds, and that its scores rest on.
    penalty = -np.eye(PLAN_STEPS - 2, PLAN_STEPS, 1)
    penalty[-1, -1] = 1
    moved = DT * integrate
    return np.ascontiguousarray((integrate @ np.linalg.solve(moved.T @ moved + 1e-4 * penalty.T @ penalty, moved.T)).T)


SPEED_FIT = _speed_fit()


@compiled
def wrap(angle: float) -> float:
    return angle - 2 * math.pi * np.floor(angle / (2 * math.pi) + 0.5)


@compiled
def _resample(plan: Floats, poses: Floats) -> None:
    """Fill 41 poses from a plan of 8 or 40, which starts at the origin, or of 41, which says where it starts."""
    given = len(plan) == STEPS
    x, y, heading = (plan[0, 0], plan[0, 1], plan[0, 2]) if given else (0.0, 0.0, 0.0)
    poses[X, 0], poses[Y, 0], poses[HEADING, 0] = x, y, heading
    stride, step = PLAN_STEPS // (len(plan) - given), 0
    for index in range(int(given), len(plan)):
        dx, dy, turn = plan[index, 0] - x, plan[index, 1] - y, wrap(plan[index, 2] - heading)
        for part in range(1, stride + 1):
            step, share = step + 1, part / stride
            poses[X, step], poses[Y, step], poses[HEADING, step] = (
                x + share * dx,
                y + share * dy,
                heading + share * turn,
            )
        x, y, heading = plan[index, 0], plan[index, 1], heading + turn
    for step in range(PLAN_STEPS):
        poses[COS, step], poses[SIN, step] = math.cos(poses[HEADING, step]), math.sin(poses[HEADING, step])


@compiled
def _fit_speeds(poses: Floats, speeds: Floats) -> None:
    for step in range(PLAN_STEPS):
        speeds[step] = 0.0
    for step in range(PLAN_STEPS):
        dx, dy = poses[X, step + 1] - poses[X, step], poses[Y, step + 1] - poses[Y, step]
        forward = dx * poses[COS, step] + dy * poses[SIN, step]
        for other in range(PLAN_STEPS):
            speeds[other] += forward * SPEED_FIT[step, other]


@compiled
def _fit_curvatures(poses: Floats, speeds: Floats, curvatures: Floats, shares: Floats) -> None:
    """NAVSIM's least squares for the curvature rates. Written in the curvatures it is tridiagonal: two sweeps."""
    weight, target = 1e-10, 0.0
    for step in range(PLAN_STEPS):
        moved = DT * speeds[step]
        weight += moved * moved
        target += moved * (poses[HEADING, step + 1] - poses[HEADING, step])
        shares[step] = 1 / (weight + (step < PLAN_STEPS - 1))
        weight, target = weight * shares[step], target * shares[step]
        curvatures[step] = target
    for step in range(PLAN_STEPS - 2, -1, -1):
        curvatures[step] += shares[step] * curvatures[step + 1]


@compiled
def _steering_rate(
    offset: float, error: float, steer: float, speed: float, push: float, curvatures: Floats, step: int
) -> float:
    """One-step LQR on the lateral and heading errors that the next second would leave."""
    offset_gain = error_gain = 0.0
    for ahead in range(LOOK_AHEAD):
        moved = (speed + ahead * DT * push) * DT
        offset += moved * error
        offset_gain += moved * error_gain
        error += moved * (steer * (1 / WHEELBASE) - curvatures[min(step + ahead, PLAN_STEPS - 1)])
        error_gain += moved * (ahead * (DT / WHEELBASE))
    return -(offset_gain * offset + 10 * error_gain * wrap(error)) / (offset_gain**2 + 10 * error_gain**2 + 1)


@compiled_allocating
def roll_out(plans: Floats, start_speed: float, start_acceleration: float) -> Floats:
    rollouts = np.empty((len(plans), 8, STEPS))
    poses, speeds = np.empty((8, STEPS)), np.empty(PLAN_STEPS)
    curvatures, scratch = np.empty(PLAN_STEPS), np.empty(PLAN_STEPS)
    for index in range(len(plans)):
        _resample(plans[index], poses)
        _fit_speeds(poses, speeds)
        _fit_curvatures(poses, speeds, curvatures, scratch)
        out = rollouts[index]
        x = y = heading = steer = 0.0
        speed, acceleration = start_speed, start_acceleration
        for step in range(STEPS):
            cos, sin, yaw_rate = math.cos(heading), math.sin(heading), speed * math.tan(steer) * (1 / WHEELBASE)
            out[X, step], out[Y, step], out[HEADING, step], out[SPEED, step] = x, y, heading, speed
            out[ACCELERATION, step], out[YAW_RATE, step], out[COS, step], out[SIN, step] = (
                acceleration,
                yaw_rate,
                cos,
                sin,
            )
            if step == PLAN_STEPS:
                break
            wanted = speeds[min(step + LOOK_AHEAD, PLAN_STEPS - 1)]
            if wanted <= STOPPING_SPEED and speed <= STOPPING_SPEED:
                push = 0.5 * (wanted - speed)
            else:
                push = 10 / 11 * (wanted - speed)
                offset = (y - poses[Y, step]) * poses[COS, step] - (x - poses[X, step]) * poses[SIN, step]
                rate = _steering_rate(
                    offset, wrap(heading - poses[HEADING, step]), steer, speed, push, curvatures, step
                )
                steer = min(max(steer + 2 / 3 * DT * rate, -MAX_STEER), MAX_STEER)
            acceleration += (push - acceleration) / 3
            x, y, heading = x + speed * cos * DT, y + speed * sin * DT, heading + wrap(yaw_rate * DT)
            speed += acceleration * DT
    return rollouts
