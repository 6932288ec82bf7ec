"""Options that several commands take."""

from typing import Annotated

import typer

Task = Annotated[str, typer.Argument(help="pong or freeway; pong:sticky=0.25 turns on sticky actions.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The first seed.")]
Device = Annotated[str, typer.Option(help="cpu, cuda or cuda:N.")]
Stack = Annotated[
    int | None, typer.Option(min=1, help="Frames that your network takes; by default its first convolution's channels.")
]
