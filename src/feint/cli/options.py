"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Task = Annotated[str, typer.Argument(help="A name from `feint list`, a Gymnasium id, or FILE.py:NAME.")]
Source = Annotated[str, typer.Argument(help="town, navsim:PATH, av2:PATH, scenes:PATH, or a scene file.")]
Split = Annotated[str | None, typer.Option(help="Of a data set, such as test or navtest. A lone one needs no naming.")]
Filter = Annotated[Path | None, typer.Option("--filter", help="A NAVSIM scene filter, in YAML.")]
Maps = Annotated[Path | None, typer.Option(help="nuPlan's maps; by default NUPLAN_MAPS_ROOT, or else ROOT/maps.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The first seed.")]
Device = Annotated[str, typer.Option(help="cpu, cuda or cuda:N.")]
Threads = Annotated[int | None, typer.Option(min=1, help="By default one a core.")]
Stack = Annotated[
    int | None, typer.Option(min=1, help="Frames that your network takes; by default from its first convolution.")
]
Trained = Annotated[Path | None, typer.Option(help="From `feint train`; by default the zoo's, or the one in models/.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print only a JSON list, with one object a cell.")]
NoReport = Annotated[bool, typer.Option("--no-report", help="Do not write report.html.")]
Workers = Annotated[
    int | None, typer.Option(help="Processes that each play one group at a time; by default one a core.")
]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Play the trials on this Ray cluster, such as auto.")]
FailBelow = Annotated[
    str | None, typer.Option(help="Exit with 1 if a cell is under this score, or keeps under a share such as 80%.")
]
Exports = Annotated[list[Path] | None, typer.Option(help="Also write a .csv, .parquet, .md or .tex file. Repeats.")]
