"""Tables for other programs. Users' names stay text in each."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from feint.core.errors import FeintError
from feint.core.spreadsheets import as_text
from feint.report.text import Table

Rows = Sequence[dict[str, Any]]
LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "*": "{*}",  # after a row's end, these would be read as its options
    "[": "{[}",
    "]": "{]}",
    "±": r"$\pm$",
} | {mark: "\\" + mark for mark in "&%$#_{}"}


def _columns(rows: Rows) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _csv(rows: Rows) -> bytes:
    names, buffer = _columns(rows), io.StringIO()
    lines: list[list[Any]] = [names, *([row.get(name) for name in names] for row in rows)]
    csv.writer(buffer).writerows([as_text(x) if isinstance(x, str) else x for x in line] for line in lines)
    return buffer.getvalue().encode()


def _parquet(rows: Rows) -> bytes:
    import pyarrow.parquet

    table = pyarrow.table({name: [row.get(name) for row in rows] for name in _columns(rows)})
    pyarrow.parquet.write_table(table, buffer := io.BytesIO())
    return buffer.getvalue()


def _markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        escaped = (re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(cell.split())) for cell in cells)
        return f"| {' | '.join(escaped)} |\n"

    rule = "|---" * table.labels + "|--:" * (len(table.head) - table.labels) + "|\n"
    return line(table.head) + rule + "".join(map(line, table.rows))


def _latex(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(" ".join(cell.split()).translate(str.maketrans(LATEX)) for cell in cells) + " \\\\\n"

    layout, rule = "l" * table.labels + "r" * (len(table.head) - table.labels), "\\hline\n"
    body = rule.join(["", line(table.head), "".join(map(line, table.rows)), ""])
    return f"\\begin{{tabular}}{{{layout}}}\n{body}\\end{{tabular}}\n"


DATA: dict[str, Callable[[Rows], bytes]] = {".csv": _csv, ".parquet": _parquet}
TYPESET: dict[str, Callable[[Table], str]] = {".md": _markdown, ".tex": _latex}


def suffix_of(path: Path, trials: bool = False) -> str:
    known = [*DATA] if trials else [*DATA, *TYPESET]
    if (suffix := path.suffix.lower()) not in known:
        raise FeintError(f"Cannot export{' trials' * trials} to {path}. End its name in {', '.join(known)}.")
    return suffix
