"""What `feint.audit` returns."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from feint.auditing.records import Manifest
from feint.auditing.store import Store
from feint.auditing.summary import Summary
from feint.auditing.verdicts import Verdict, verdicts
from feint.core.errors import FeintError
from feint.core.files import write_atomically
from feint.core.model import DRIVING
from feint.report.page import render_page, render_table
from feint.report.text import table

if TYPE_CHECKING:
    import pandas


class Result:
    """Prints as a table, shows itself in a notebook, and converts to a data frame."""

    def __init__(self, store: Store, summary: Summary) -> None:
        self._store = store
        self.summary = summary

    @property
    def cells(self) -> list[dict[str, Any]]:
        """What `--json` prints."""
        return [cell.as_json() | {"flags": self.summary.flags(cell.cell)} for cell in self.summary.cells]

    @property
    def verdicts(self) -> list[Verdict]:
        """The standard suite's, for each model, defence and threat model."""
        return list(verdicts(self.summary))

    def to_frame(self) -> "pandas.DataFrame":
        """A row a cell. Each metric has three columns: `return`, `return_low`, `return_high`."""
        try:
            import pandas
        except ImportError:
            raise FeintError("to_frame needs pandas. Run: pip install pandas") from None
        rows = self.cells
        for row in rows:
            for name, estimate in row.pop("metrics").items():
                row |= {name: estimate["mean"], f"{name}_low": estimate["low"], f"{name}_high": estimate["high"]}
        return pandas.DataFrame(rows)

    def write_report(self) -> Path:
        """Writes `report.html`, and a copy beside this audit's settings that later audits leave alone."""
        from feint.report.driving_page import render_driving_page  # Matplotlib takes half a second to import

        render = render_driving_page if self.summary.manifest.bench == DRIVING else render_page
        page = render(self._store, self.summary).encode()
        write_atomically(self._store.folder / "audits" / f"{self.summary.manifest.id}.html", page)
        write_atomically(path := self._store.folder / "report.html", page)
        return path

    def other_audits(self) -> list[Manifest]:
        return [manifest for manifest in self._store.manifests() if manifest.id != self.summary.manifest.id]

    def __repr__(self) -> str:
        return table(self.summary)

    def _repr_html_(self) -> str:
        return render_table(self.summary)
