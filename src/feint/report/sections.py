"""What the pieces of a page share."""

from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from feint.auditing.summary import Summary
from feint.report.columns import COLUMNS, HEADLINES, defence_label, present

TEMPLATES = Environment(
    loader=PackageLoader("feint.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass
class Room:
    """The bytes that a section's pictures may still take."""

    left: int

    def takes(self, *pictures: str) -> bool:
        if fits := (size := sum(map(len, pictures))) <= self.left:
            self.left -= size
        return fits


def render(template: str, summary: Summary, **extra: object) -> Markup:
    return Markup(
        TEMPLATES.get_template(template).render(
            summary=summary,
            manifest=summary.manifest,
            headline=present(HEADLINES[summary.manifest.bench], summary.cells),
            columns=COLUMNS,
            defence_label=defence_label,
            **extra,
        )
    )
