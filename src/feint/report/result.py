"""What an audit or a study returns."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from feint.auditing.records import Part, StudyRecord
from feint.auditing.store import Store
from feint.auditing.summary import Summary
from feint.auditing.verdicts import Verdict, verdicts
from feint.core.errors import FeintError, require_package
from feint.core.files import require_writable, write_atomically
from feint.report import exports, gate
from feint.report.published import beside_published
from feint.report.sections import render
from feint.report.text import aligned, audit_text, cells_table

if TYPE_CHECKING:
    import pandas


class Result:
    """Prints as a table, shows itself in a notebook, and converts to a data frame."""

    def __init__(self, store: Store, summaries: Mapping[str, Summary], study: StudyRecord | None = None) -> None:
        self._store, self.study, self.summaries = store, study, list(summaries.values())
        parts = study.parts if study else [Part(name="", audits=list(summaries))]
        self.parts = [(part, [summaries[audit_id] for audit_id in part.audits]) for part in parts]

    @property
    def summary(self) -> Summary:
        if len(self.summaries) > 1:
            raise FeintError("This study has several audits. Use `summaries`.")
        return self.summaries[0]

    @property
    def cells(self) -> list[dict[str, Any]]:
        """What `--json` prints."""
        return [
            place | cell.as_json() | {"flags": summary.flags(cell.cell)}
            for place, summary in self._placed()
            for cell in summary.cells
        ]

    @property
    def verdicts(self) -> list[Verdict]:
        """For each model, defence and threat model. Outside the suite, all attacks count as one threat model."""
        return [verdict for summary in self.summaries for verdict in verdicts(summary)]

    def failures(self, fail_below: str | float | None = None) -> list[str]:
        """A line for each cell under this score, or this share such as "80%"; by default the study's."""
        least = self.study.fail_below if self.study and fail_below is None else fail_below
        return (
            [] if least is None else [x for own in self.summaries for x in gate.failures(own, gate.parse_gate(least))]
        )

    def to_frame(self, trials: bool = False) -> pandas.DataFrame:
        """A row a cell, with three columns a metric: `return`, `return_low`, `return_high`. Or a row a trial."""
        require_package("pandas", "to_frame")
        import pandas

        return pandas.DataFrame(self._trial_rows() if trials else self._cell_rows())

    def export(self, path: str | Path, trials: bool = False) -> Path:
        """Writes the rows of `to_frame` as .csv or .parquet, or the printed table as .md or .tex."""
        if (suffix := exports.suffix_of(path := Path(path).expanduser(), trials)) in exports.TYPESET:
            data = exports.TYPESET[suffix](cells_table(self.summaries)).encode()
        elif trials:
            data = exports.DATA[suffix](self._trial_rows())
        else:
            data = exports.DATA[suffix]([row | {"flags": " ".join(row["flags"])} for row in self._cell_rows()])
        require_writable(path.parent)
        write_atomically(path, data)
        return path

    def write_report(self) -> Path:
        """Writes `report.html`, and a copy beside the settings that later audits leave alone."""
        from feint.report.page import render_page  # Matplotlib takes half a second to import

        page = render_page(self._store, self.parts, self.study).encode()
        copy = f"studies/{self.study.id}" if self.study else f"audits/{self.summary.manifest.id}"
        write_atomically(self._store.folder / f"{copy}.html", page)
        write_atomically(self._store.folder / "report.html", page)
        return (self._store.typed or self._store.folder) / "report.html"

    def others(self) -> list[str]:
        """A line for each other study or audit in the folder, starting with its id. A study stands for its audits."""
        studies = self._store.studies()
        covered = {x for study in studies for part in study.parts for x in part.audits}
        found = [(x.started, x.id, f"the study {x.name}") for x in studies]
        found += [(x.started, x.id, x.task) for x in self._store.manifests() if x.id not in covered]
        own = self.study.id if self.study else self.summary.manifest.id
        return [f"{name} ({what}, started {when[:16]} UTC)" for when, name, what in sorted(found) if name != own]

    def _placed(self) -> Iterator[tuple[dict[str, Any], Summary]]:
        for part, summaries in self.parts:
            for summary in summaries:
                place = {"part": part.name, "task": summary.manifest.task, "seed": summary.manifest.options["seed"]}
                yield place if self.study else {}, summary

    def _cell_rows(self) -> list[dict[str, Any]]:
        rows = self.cells
        for row in rows:
            for name, estimate in row.pop("metrics").items():
                row |= {name: estimate["mean"], f"{name}_low": estimate["low"], f"{name}_high": estimate["high"]}
        return rows

    def _trial_rows(self) -> list[dict[str, Any]]:
        rows = []
        for place, summary in self._placed():
            for cell in summary.cells:
                labels = place | cell.cell.model_dump(include={"model", "attack", "defence"})
                for x in cell.trials:
                    scene = {"scene": x.scene, "log": x.log} if x.scene else {}
                    rows.append(labels | {"trial": x.seed, **scene, "steps": x.steps, "seconds": x.seconds} | x.metrics)
        return rows

    def __repr__(self) -> str:
        if not self.study:
            return audit_text(self.summary)
        blocks = []
        for part, summaries in self.parts:
            for summary in summaries:
                title = ", ".join(filter(None, (part.name, summary.manifest.task)))
                blocks.append(f"{title}, seed {summary.manifest.options['seed']}\n{audit_text(summary, part.metrics)}")
            if summaries and part.published:
                blocks.append("\n".join([part.name, *aligned(beside_published(part, summaries))]))
            blocks += ["\n".join(part.left_out)] * bool(part.left_out)
        return "\n\n".join(blocks)

    def _repr_html_(self) -> str:
        return "".join(render("summary.html", summary, titled=bool(self.study)) for summary in self.summaries)
