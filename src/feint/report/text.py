"""Summaries as plain tables."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from feint.auditing.detections import alarm_rates
from feint.auditing.summary import CellSummary, Summary
from feint.auditing.verdicts import verdicts
from feint.report.columns import COLUMNS, HEADLINES, column_of, defence_label, present


class Table(NamedTuple):
    head: list[str]
    rows: list[list[str]]
    labels: int  # the columns on the left that hold names


def cells_table(summaries: Sequence[Summary], more_metrics: Sequence[str] = ()) -> Table:
    cells = [(summary, cell) for summary in summaries for cell in summary.cells]
    names = [name for summary in summaries for name in HEADLINES[summary.manifest.bench]]
    columns = present([*names, *more_metrics], [cell for _, cell in cells])
    varying = {"Task": len(summaries) > 1, "Seed": len({x.manifest.options["seed"] for x in summaries}) > 1}
    head, rows = [*filter(varying.get, varying), "Model", "Attack", "Defence"], []
    for summary, cell in cells:
        place = itertools.compress((summary.manifest.task, str(summary.manifest.options["seed"])), varying.values())
        labels = [*place, cell.cell.model, cell.cell.attack, defence_label(cell), str(len(cell.trials))]
        rows.append(labels + [figure(cell, name, name == summary.score) for name in columns])
    table = Table([*head, "n", *(column.title for column in columns.values())], rows, len(head))
    if any(alarms := [_most_alarms(cell) for _, cell in cells]):
        for row, text in zip((table.head, *rows), ["Most alarms", *alarms], strict=True):
            row.append(text or "-")
    return table


def aligned(table: Table) -> list[str]:
    rows = [table.head, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(text.ljust(widths[i]) if i < table.labels else text.rjust(widths[i]) for i, text in enumerate(row))
        for row in rows
    ]


def audit_text(summary: Summary, more_metrics: Sequence[str] = ()) -> str:
    lines = aligned(cells_table([summary], more_metrics))
    lines += ["", f"Brackets are 95% intervals over {summary.unit}; (all) means that they all scored the same."]
    if blind := summary.blind:
        column = COLUMNS[summary.score]
        lines.append(
            f"Blind baseline: {blind.score.mean:{column.style}} {column.interval(blind.score)}, {blind.policy}."
        )
    return "\n".join(lines + summary.notes() + _verdict_lines(summary))


def figure(cell: CellSummary, name: str, with_interval: bool) -> str:
    if name not in cell.metrics:
        return "-"
    column, estimate = column_of(name), cell.metrics[name]
    mean = format(estimate.mean, column.style)
    if not with_interval or len(cell.trials) == 1:
        return mean
    return f"{mean} {'(all)' if estimate.low == estimate.high else column.interval(estimate)}"


def _verdict_lines(summary: Summary) -> list[str]:
    if not (suite := summary.manifest.suite):
        return []
    lines, width = [], max(map(len, suite.threats))
    for (model, defence), own in itertools.groupby(verdicts(summary), lambda x: (x.model, x.defence)):
        lines += ["", f"Verdict on {model} / {defence} ({suite.name}; 100% is the clean score, and 0% the blind one)"]
        lines += [f"  {x.threat:<{width}}  {x.word.upper():<10}  {x.sentence}" for x in own]
    return lines


def _most_alarms(cell: CellSummary) -> str:
    rates = {name: rate.mean for name, rate in alarm_rates(cell).items()}
    if not rates:
        return ""
    best = max(rates, key=rates.__getitem__)
    return f"{best} {rates[best]:.0%}" if rates[best] else "0%"
