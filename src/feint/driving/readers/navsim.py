"""`navsim:ROOT`: the scenes of a data set in OpenScene's layout, one log in memory at a time."""

import functools
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

from feint.core.errors import FeintError, unknown_name
from feint.driving.readers.entries import Entry, broken
from feint.driving.readers.navsim_filter import NAMED_SPLITS, SceneFilter, load_filter, named_filter
from feint.driving.readers.nuplan_map import NuPlanMap
from feint.driving.readers.openscene import Log


def navsim_entries(root: Path, split: str | None, filter_file: Path | None, map_root: Path) -> Iterator[Entry]:
    splits = {folder.name: folder for folder in root.glob("navsim_logs/*/")}
    if not splits:
        raise FeintError(f"{root} has no navsim_logs/SPLIT folder. Name the folder that holds navsim_logs.")
    if split and split not in splits and split.lower() in NAMED_SPLITS:
        split, filter_file = NAMED_SPLITS[split.lower()], filter_file or named_filter(split.lower())
    if split is None and len(splits) > 1:
        raise FeintError(f"{root} holds several splits. Choose one with --split: {', '.join(sorted(splits))}.")
    split = split or next(iter(splits))
    if split not in splits:
        raise unknown_name("split", split, [*splits, *(name for name, of in NAMED_SPLITS.items() if of in splits)])
    logs = {path.stem: path for path in sorted(splits[split].glob("[!.]*.pkl"))}
    if not logs:
        raise FeintError(f"{splits[split]} holds no .pkl logs.")

    chosen = load_filter(filter_file) if filter_file else SceneFilter(frame_interval=1)
    map_of = functools.cache(functools.partial(NuPlanMap, map_root))
    open_log = functools.partial(Log, images=root / "sensor_blobs" / split, map_of=map_of)
    names = logs if chosen.log_names is None else sorted(set(chosen.log_names))
    return itertools.islice(
        _entries([splits[split] / f"{name}.pkl" for name in names], chosen, open_log), chosen.max_scenes
    )


def _entries(paths: list[Path], chosen: SceneFilter, open_log: Callable[[Path], Log]) -> Iterator[Entry]:
    unmet = None if chosen.tokens is None else dict.fromkeys(chosen.tokens)
    for path in paths:
        try:
            log = open_log(path)
        except FeintError as error:
            yield broken(path.stem, error)
            continue
        for now in chosen.present_frames(len(log.tokens)):
            token = log.tokens[now]
            if (log.has_route[now] or not chosen.has_route) and (unmet is None or token in unmet):
                (unmet or {}).pop(token, None)
                yield log.entry(now, chosen.num_history_frames - 1)
    for token in unmet or ():
        yield broken(token, FeintError(f"The filter names token {token}, but no log that was read has such a scene."))
