"""Which trials keep their pictures."""

from feint.auditing.records import Trial

WORST_SCENES = 2  # of each cell; of episodes, one


def severity(trial: Trial) -> tuple[float, ...]:
    """Orders episodes by their return, and scenes by a new collision and then the score lost. Earlier is worse."""
    metrics = trial.metrics
    if "return" in metrics:
        return -metrics["return"], -trial.seed
    return metrics["collision"] * metrics.get("flip", 0), metrics["drop"], -trial.seed


class Gallery:
    """Admits a trial that is among its cell's worst so far. Each worker has its own, so the worst of all get in."""

    def __init__(self, size: int = 1) -> None:
        self._size = size
        self._kept: dict[str, list[tuple[float, ...]]] = {}

    def admits(self, key: str, trial: Trial) -> bool:
        self._kept[key] = sorted([*self._kept.get(key, []), severity(trial)])[-self._size :]
        return severity(trial) in self._kept[key]
