"""The summary as a plain table."""

from feint.auditing.summary import CellSummary, Summary
from feint.report.columns import COLUMNS, HEADLINE, defence_label, present

LABEL_COLUMNS = 3


def table(summary: Summary) -> str:
    columns = present(HEADLINE, summary.cells)
    rows = [["Model", "Attack", "Defence", "n", *(column.title for column in columns.values())]]
    for cell in summary.cells:
        labels = [cell.cell.model, cell.cell.attack, defence_label(cell), str(len(cell.trials))]
        rows.append(labels + [_figure(cell, name) for name in columns])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(text.ljust(widths[i]) if i < LABEL_COLUMNS else text.rjust(widths[i]) for i, text in enumerate(row))
        for row in rows
    ]
    lines += ["", "Brackets are 95% intervals over episodes; (all) means that every episode scored the same."]
    if blind := summary.blind:
        lines.append(
            f"Blind baseline: {blind.score.mean:.1f} {COLUMNS['return'].interval(blind.score)}, {blind.policy}."
        )
    return "\n".join(lines + summary.notes())


def _figure(cell: CellSummary, name: str) -> str:
    if name not in cell.metrics:
        return "-"
    column, estimate = COLUMNS[name], cell.metrics[name]
    mean = format(estimate.mean, column.style)
    if name != "return" or len(cell.trials) == 1:
        return mean
    return f"{mean} {'(all)' if cell.identical else column.interval(estimate)}"
