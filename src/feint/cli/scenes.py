"""`feint score`, `feint scenes` and `feint draw`."""

from pathlib import Path
from typing import Annotated

import typer

from feint.cli.options import Filter, Maps, Source, Split, Threads
from feint.core.errors import FeintError

app = typer.Typer(rich_markup_mode=None)

PLANS = "FILE.npy of shape [N, 8 or 40, 3]; a folder or .npz with such an array for each scene id; "
PLANS += "or pdm-closed, constant-velocity or human."
Count = Annotated[int | None, typer.Option("-n", min=1, help="Scenes at most; by default all, or 100 of town.")]
TownSeed = Annotated[int | None, typer.Option(min=0, help="Which town; by default 0.")]


@app.command()
def score(
    source: Source,
    plans: Annotated[str, typer.Argument(help=PLANS)],
    metric: Annotated[str, typer.Option(help="pdms (NAVSIM v1.1) or epdms (v2, one stage).")] = "pdms",
    previous: Annotated[
        tuple[Path, Path] | None,
        typer.Option(metavar="SCENE PLANS", help="Those of 0.5 s earlier, for one scene's extended comfort."),
    ] = None,
    n: Count = None,
    seed: TownSeed = None,
    split: Split = None,
    scene_filter: Filter = None,
    maps: Maps = None,
    threads: Threads = None,
) -> None:
    """Print NAVSIM's score and sub-scores as CSV, a row a plan."""
    from feint.api.scenes import score_all, score_one
    from feint.driving import sources

    found = sources.Source.parse(source, seed, split, scene_filter, maps)
    path = Path(source).expanduser()
    if not sources.is_source(source) and (not path.is_dir() or (path / "scene.json").exists()):
        score_one(path, plans, metric, previous, threads)
    elif previous:
        raise FeintError("--previous is for a single scene file. A source's consecutive scenes are paired without it.")
    else:
        score_all(found, n, plans, metric, threads)


@app.command()
def scenes(
    source: Source = "town",
    out: Annotated[Path, typer.Option(help="The folder for ID.json.")] = Path("runs/scenes"),
    n: Count = None,
    seed: TownSeed = None,
    split: Split = None,
    scene_filter: Filter = None,
    maps: Maps = None,
) -> None:
    """Save a source's scenes as feint-scene/1 files."""
    from feint.api.scenes import export
    from feint.driving import sources

    export(sources.Source.parse(source, seed, split, scene_filter, maps), n, out)


@app.command()
def draw(
    source: Source = "town",
    plans: Annotated[str | None, typer.Argument(help=PLANS)] = None,
    out: Annotated[Path, typer.Option(help="The folder for ID.png.")] = Path("runs/pictures"),
    n: Annotated[int, typer.Option("-n", min=1, help="Scenes at most.")] = 10,
    seed: TownSeed = None,
    split: Split = None,
    scene_filter: Filter = None,
    maps: Maps = None,
) -> None:
    """Draw scenes and plans, through the cameras and from above."""
    from feint.api import scenes
    from feint.driving import sources

    scenes.draw(sources.Source.parse(source, seed, split, scene_filter, maps), n, plans, out)
