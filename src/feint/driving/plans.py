"""Plans as users hand them over."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from feint.core.errors import FeintError
from feint.driving.conventions import DT, PLAN_STEPS, Floats
from feint.driving.fields import PLAN_LENGTHS, PLAN_LIMIT
from feint.driving.scene import Scene

Plans = NDArray[np.floating]


def checked_plans(value: ArrayLike, name: str = "plans") -> Plans:
    """[N, 8 or 40, 3], from that or from a single plan."""
    wanted = (
        "Give numbers of shape [N, 8, 3] (0.5 s apart) or [N, 40, 3] (0.1 s apart): x, y and heading, without t = 0"
    )
    try:
        plans = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise FeintError(f"{name}: cannot be made into one array ({error}). {wanted}.") from error
    if plans.dtype.kind not in "fiu":
        raise FeintError(f"{name}: holds {plans.dtype} values. {wanted}.")
    if plans.ndim not in (2, 3) or plans.shape[-1] != 3 or plans.shape[-2] not in PLAN_LENGTHS or not plans.size:
        raise FeintError(f"{name}: has shape {list(plans.shape)}. {wanted}.")
    plans = plans.reshape(-1, *plans.shape[-2:])
    if not -PLAN_LIMIT <= plans.min() <= plans.max() <= PLAN_LIMIT:
        index, pose, _ = np.argwhere(~((plans >= -PLAN_LIMIT) & (plans <= PLAN_LIMIT)))[0]
        cause = (
            f"beyond {PLAN_LIMIT:.0f}. Plans are in metres and radians, in the ego's frame"
            if np.isfinite(plans[index, pose]).all()
            else "NaN or infinite"
        )
        raise FeintError(f"{name}: plan {index}, pose {pose} is {cause}.")
    return plans


def constant_velocity(scene: Scene) -> Floats:
    """NAVSIM's baseline: straight ahead at the current speed."""
    speed = np.hypot(scene.ego.speed, scene.ego.lateral_speed)
    return np.outer(np.arange(1, PLAN_STEPS + 1) * DT, (speed, 0, 0))
