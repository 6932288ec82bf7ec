"""Showing results, and the commands that read them from a run folder."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import feint
from feint.cli.options import AsJson, Exports, FailBelow

if TYPE_CHECKING:
    from feint.report.result import Result

app = typer.Typer()
Folder = Annotated[Path, typer.Argument(help="A run folder.")]


@dataclass(frozen=True)
class Outputs:
    """Checked when it is made, so that a mistake does not wait for the end of a run."""

    as_json: bool = False
    report: bool = True
    exports: Sequence[Path] = ()
    fail_below: str | None = None
    trials: bool = False

    def __post_init__(self) -> None:
        from feint.report import exports, gate

        for path in self.exports:
            exports.suffix_of(path, self.trials)
        if self.fail_below is not None:
            gate.parse_gate(self.fail_below)


def show(result: Result, outputs: Outputs | None = None) -> None:
    outputs = outputs or Outputs()
    print(json.dumps(result.cells, indent=1) if outputs.as_json else result)
    if outputs.report:
        print(f"Report: {result.write_report()}", file=sys.stderr)
    for path in outputs.exports:
        print(f"Exported: {result.export(path, outputs.trials)}", file=sys.stderr)
    if failures := result.failures(outputs.fail_below):
        print("\n".join(f"FAILED {failure}" for failure in failures), file=sys.stderr)
        raise typer.Exit(1)


@app.command()
def report(
    folder: Folder,
    audit_id: Annotated[
        str | None, typer.Option("--audit", help="An earlier audit's or study's id; by default the last.")
    ] = None,
    export: Exports = None,
    trials: Annotated[bool, typer.Option("--trials", help="Export a row a trial, not a cell.")] = False,
    fail_below: FailBelow = None,
    as_json: AsJson = False,
) -> None:
    """Rebuild the table and the HTML report from a run folder's records, or export them."""
    outputs, result = Outputs(as_json, True, export or [], fail_below, trials), feint.load_run(folder, audit_id)
    show(result, outputs)
    for other in result.others():
        print(f"Also here: --audit {other}", file=sys.stderr)


@app.command()
def compare(
    first: Folder,
    second: Folder,
    first_id: Annotated[str | None, typer.Option("--first", help="An id, as for `feint report --audit`.")] = None,
    second_id: Annotated[str | None, typer.Option("--second", help="The same, in the second folder.")] = None,
    out: Annotated[Path | None, typer.Option(help="The page; by default comparison.html in SECOND.")] = None,
) -> None:
    """Set two runs side by side, with an interval on each difference."""
    comparison = feint.compare(feint.load_run(first, first_id), feint.load_run(second, second_id))
    print(comparison)
    print(f"Report: {comparison.write_report(out or second / 'comparison.html')}", file=sys.stderr)
