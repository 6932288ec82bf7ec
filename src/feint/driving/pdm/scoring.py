"""`score`: each plan's official PDMS or EPDMS, as if NAVSIM had scored it alone."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numba
import numpy as np
from numpy.typing import ArrayLike

from feint.core.errors import FeintError, unknown_name
from feint.driving.conventions import DT, Floats, to_world, wrapped
from feint.driving.pdm.closed import best_proposal
from feint.driving.pdm.comfort import comfort_test, extended_comfort
from feint.driving.pdm.totals import METRICS, Columns, Judge, Metric, ego_progress, safe_progress, total
from feint.driving.pdm.tracker import SPEED, roll_out
from feint.driving.pdm.world import lights_of, logged_traffic, road_of
from feint.driving.plans import Plans, checked_plans
from feint.driving.scene import Scene

CHUNK = 256  # plans whose rollouts fit in a core's cache
FRAME_GAP = 0.5
LONGEST_FRAME_GAP = 0.55


class Scores(Mapping[str, Floats]):
    """An array for each column, with a value for each plan: `scores["nc"]` or `scores.nc`."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns

    def __getitem__(self, name: str) -> Floats:
        return self._columns[name]

    def __getattr__(self, name: str) -> Floats:
        if name not in vars(self).get("_columns", ()):
            raise AttributeError(name)
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        return f"<Scores of {len(self.score)} plans, mean {self.score.mean():.4f}: {', '.join(self)}>"


class _Bench(NamedTuple):
    """All that does not depend on the plans."""

    judge: Judge
    reference: Floats
    reference_progress: float
    forgiven: tuple[str, ...]


_benches: WeakKeyDictionary[Scene, dict[bool, _Bench]] = WeakKeyDictionary()


def metric_named(name: str) -> Metric:
    if name.lower() not in METRICS:
        raise unknown_name("metric", name, METRICS)
    return METRICS[name.lower()]


def score(
    scene: Scene,
    plans: ArrayLike,
    metric: str = "pdms",
    *,
    previous: tuple[Scene, ArrayLike] | None = None,
    threads: int | None = None,
) -> Scores:
    """Score plans of shape [N, 8 or 40, 3], given in the ego's frame.

    `previous` is the scene half a second earlier and the plans made for it: one in all, or one for each of `plans`.
    With it, EPDMS includes extended comfort. `threads` is by default NUMBA_NUM_THREADS, or one a core.
    """
    rules, batch = metric_named(metric), checked_plans(plans)
    bench = _bench(scene, rules)
    earlier = None if previous is None else _earlier(scene, len(batch), rules, *previous)

    def judged(first: int) -> Columns:
        rollouts = _rollouts(scene, batch[first : first + CHUNK])
        columns = bench.judge(rollouts)
        if earlier is not None:
            before = _rollouts(earlier.scene, earlier.plans[first : first + CHUNK])
            columns["ec"] = extended_comfort(rollouts, scene.ego, before, earlier.steps).astype(float)
        x, y, heading = to_world(rollouts[:, :3, -1], scene.ego.pose).T
        return columns | {"x": x, "y": y, "heading": wrapped(heading), "speed": rollouts[:, SPEED, -1].copy()}

    firsts = range(0, len(batch), CHUNK)
    workers = min(threads or numba.config.NUMBA_NUM_THREADS, len(firsts) // 2)  # type: ignore[attr-defined]
    if workers > 1:
        with ThreadPoolExecutor(workers) as pool:
            chunks = list(pool.map(judged, firsts))
    else:
        chunks = list(map(judged, firsts))
    columns = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
    columns["ep"] = ego_progress(columns, rules, bench.reference_progress)
    columns |= {name: np.ones(len(batch)) for name in bench.forgiven}
    columns["score"] = total(columns, rules)
    ordered = {name: columns[name] for name in column_names(rules) if name in columns}
    return Scores({"plan": np.arange(len(batch)), **ordered})  # type: ignore[dict-item]


def column_names(metric: Metric) -> tuple[str, ...]:
    return *metric.sub_scores, "progress_m", "score", "x", "y", "heading", "speed"


def simulate(scene: Scene, plans: ArrayLike) -> Floats:
    """How the ego really moves when it tracks each plan: [N, 41, 4] of x, y, heading and speed, in its own frame."""
    return _rollouts(scene, checked_plans(plans))[:, : SPEED + 1].transpose(0, 2, 1).copy()


def pdm_closed(scene: Scene, metric: str = "pdms") -> Floats:
    """PDM-Closed's plan, of 40 poses. It picks among its proposals by `metric`."""
    rules = metric_named(metric)
    bench = _bench(scene, rules)
    return (bench.reference if scene.reference_plan is None else best_proposal(scene, bench.judge.road, rules))[
        1:
    ].copy()


def reference_progress(scene: Scene, metric: str = "pdms") -> float:
    """The metres that ego progress is measured against: the reference plan's, or 0 if that is unsafe."""
    return _bench(scene, metric_named(metric)).reference_progress


def follows(scene: Scene, earlier: Scene) -> bool:
    """Whether NAVSIM would pair the two scenes for extended comfort."""
    if scene.log is None or scene.log != earlier.log or scene.time is None or earlier.time is None:
        return False
    return DT / 2 < scene.time - earlier.time < LONGEST_FRAME_GAP


def _rollouts(scene: Scene, plans: Plans) -> Floats:
    return roll_out(np.array(plans, float, order="C"), scene.ego.speed, scene.ego.acceleration)


def _bench(scene: Scene, metric: Metric) -> _Bench:
    if not isinstance(scene, Scene):
        raise FeintError(f"Expected a Scene, not {type(scene).__name__}. Get one from load_scene or scenes.")
    known = _benches.setdefault(scene, {})
    if metric.v2 not in known:
        known[metric.v2] = _new_bench(scene, metric)
    return known[metric.v2]


def _new_bench(scene: Scene, metric: Metric) -> _Bench:
    road, red = road_of(scene), [light for light in scene.red_lights if light.scored]
    lights = lights_of([light.polygon for light in red], [light.steps for light in red], scene.ego.pose)
    comfort = None if metric.v2 and not scene.history else comfort_test(scene, metric.v2)
    judge = Judge(metric, scene.ego, road, logged_traffic(scene, metric.v2), lights, comfort)
    reference = best_proposal(scene, road, metric) if scene.reference_plan is None else scene.reference_plan
    progress = safe_progress(judge(_rollouts(scene, reference[None])), metric).item()
    forgiven: tuple[str, ...] = ()
    if metric.v2 and scene.human_plan is not None:
        human = judge(_rollouts(scene, scene.human_plan[None]))
        forgiven = tuple(name for name in (*metric.multipliers, "ttc", "lk") if human[name].item() == 0)
    return _Bench(judge, reference, progress, forgiven)


class _Earlier(NamedTuple):
    scene: Scene
    plans: Plans
    steps: int


def _earlier(scene: Scene, count: int, metric: Metric, earlier: Scene, plans: ArrayLike) -> _Earlier:
    if not metric.v2:
        raise FeintError("Previous plans are for extended comfort, which only the metric epdms has.")
    batch = checked_plans(plans, "previous plans")
    if len(batch) not in (1, count):
        raise FeintError(f"There are {len(batch)} previous plans for {count} plans. Give one, or one for each.")
    gap = FRAME_GAP
    if scene.time is not None and earlier.time is not None:
        gap = scene.time - earlier.time
        if scene.log != earlier.log or not DT / 2 < gap < LONGEST_FRAME_GAP:
            raise FeintError(f"Scene {earlier.id} is not the frame before {scene.id} in the same log.")
    return _Earlier(earlier, np.broadcast_to(batch, (count, *batch.shape[1:])), round(gap / DT))
