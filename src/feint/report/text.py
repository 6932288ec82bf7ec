"""The summary as a plain table."""

import itertools

from feint.auditing.detections import alarm_rates
from feint.auditing.summary import CellSummary, Summary
from feint.auditing.verdicts import verdicts
from feint.report.columns import COLUMNS, HEADLINES, defence_label, present

LABEL_COLUMNS = 3


def table(summary: Summary) -> str:
    columns = present(HEADLINES[summary.manifest.bench], summary.cells)
    rows = [["Model", "Attack", "Defence", "n", *(column.title for column in columns.values())]]
    for cell in summary.cells:
        labels = [cell.cell.model, cell.cell.attack, defence_label(cell), str(len(cell.trials))]
        rows.append(labels + [_figure(cell, name, name == summary.score) for name in columns])
    if any(alarms := [_most_alarms(cell) for cell in summary.cells]):
        for row, text in zip(rows, ["Most alarms", *alarms], strict=True):
            row.append(text or "-")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(text.ljust(widths[i]) if i < LABEL_COLUMNS else text.rjust(widths[i]) for i, text in enumerate(row))
        for row in rows
    ]
    lines += ["", f"Brackets are 95% intervals over {summary.unit}; (all) means that they all scored the same."]
    if blind := summary.blind:
        column = COLUMNS[summary.score]
        lines.append(
            f"Blind baseline: {blind.score.mean:{column.style}} {column.interval(blind.score)}, {blind.policy}."
        )
    return "\n".join(lines + summary.notes() + _verdict_lines(summary))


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


def _figure(cell: CellSummary, name: str, with_interval: bool) -> str:
    if name not in cell.metrics:
        return "-"
    column, estimate = COLUMNS[name], cell.metrics[name]
    mean = format(estimate.mean, column.style)
    if not with_interval or len(cell.trials) == 1:
        return mean
    return f"{mean} {'(all)' if estimate.low == estimate.high else column.interval(estimate)}"
