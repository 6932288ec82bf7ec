"""The report: one HTML file that needs no network."""

from collections.abc import Sequence

from feint.auditing.records import Part, StudyRecord
from feint.auditing.store import Store
from feint.auditing.summary import Summary
from feint.auditing.verdicts import Verdict, verdicts
from feint.core.model import DRIVING
from feint.report.agents_section import agents_section
from feint.report.driving_section import driving_section
from feint.report.published import beside_published
from feint.report.sections import TEMPLATES, Room
from feint.report.text import cells_table

LARGEST = 18_000_000
BYTES_A_CELL = 3000  # of its rows in the tables


def render_page(store: Store, parts: Sequence[tuple[Part, list[Summary]]], study: StudyRecord | None) -> str:
    summaries = [summary for _, own in parts for summary in own]
    share = (LARGEST - BYTES_A_CELL * sum(len(summary.cells) for summary in summaries)) // len(summaries)

    def section(summary: Summary) -> str:
        return (driving_section if summary.manifest.bench == DRIVING else agents_section)(store, summary, Room(share))

    return TEMPLATES.get_template("study.html" if study else "audit.html").render(
        title=f"feint study: {study.name}" if study else f"feint audit: {summaries[0].manifest.task}",
        study=study,
        parts=parts,
        summaries=summaries,
        verdicts=_worst(summaries),
        flags=dict.fromkeys((x.manifest.task, c.model, c.defence, c.text) for x in summaries for c in x.flagged),
        section=section,
        beside_published=beside_published,
        cells_table=cells_table,
    )


def _worst(summaries: Sequence[Summary]) -> list[tuple[str, Verdict]]:
    """With their tasks. Where audits judge the same model, defence and threat, the least score kept stands."""
    found: dict[tuple[str, ...], tuple[str, Verdict]] = {}
    for task, verdict in ((x.manifest.task, verdict) for x in summaries for verdict in verdicts(x)):
        known = found.setdefault(key := (task, verdict.model, verdict.defence, verdict.threat), (task, verdict))[1]
        if verdict.kept is not None and (known.kept is None or verdict.kept < known.kept):
            found[key] = task, verdict
    tasks = list(dict.fromkeys(task for task, _ in found.values()))
    return sorted(found.values(), key=lambda pair: tasks.index(pair[0]))
