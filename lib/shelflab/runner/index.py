"""The HTML index of a run: its notebooks, and the tables and figures that each one made."""

import base64
import csv
import os
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from shelflab.errors import TooLittleData
from shelflab.files import as_typed, write_text
from shelflab.profiles import Settings
from shelflab.runner.notebooks import Failure
from shelflab.study.provenance import origin
from shelflab.study.records import folder, manifests

ROWS_SHOWN = 40


@dataclass(frozen=True)
class Outcome:
    """What became of one notebook in this run."""

    name: str
    seconds: float | None = None  # None until it has run
    failure: Failure | None = None
    files: list[Path] = field(default_factory=list)

    @property
    def skipped(self) -> str:
        """Why the data was too small for this notebook, if that is what stopped it."""
        return self.failure.message if self.failure and self.failure.kind == TooLittleData.__name__ else ""


def products(settings: Settings) -> dict[Path, int]:
    """The profile's tables and figures, oldest first, with the time when each was written."""
    paths = [*folder("results", settings).glob("*.csv"), *folder("figures", settings).glob("*.png")]
    return dict(sorted(((path, path.stat().st_mtime_ns) for path in paths), key=lambda item: item[1]))


def location(settings: Settings) -> Path:
    return folder("results", settings) / "index.html"


def _rows(path: Path) -> list[list[str]]:
    """A table's cells, without the apostrophes that only a spreadsheet needs."""
    rows = csv.reader(path.read_text(encoding="utf-8").splitlines(True))
    return [list(map(as_typed, row)) for row in rows]


def write(settings: Settings, overrides: dict[str, object], outcomes: list[Outcome], notices: list[str]) -> None:
    """Only what this run made is shown. Whatever else is in the folders is listed apart, as older."""
    home = folder("results", settings)
    current = {file for outcome in outcomes for file in outcome.files}
    current |= {home / "notebooks" / f"{done.name}.html" for done in outcomes if done.seconds is not None}
    older = sorted({*home.glob("notebooks/*.html"), *products(settings)} - current)
    origins: dict[str, list[str]] = {}
    for name, manifest in manifests(settings).items():
        origins.setdefault(origin(manifest), []).append(name)
    pages = jinja2.Environment(loader=jinja2.PackageLoader("shelflab.runner", "."), autoescape=True)
    pages.filters["link"] = lambda path: Path(os.path.relpath(path, home)).as_posix()
    pages.filters["inline"] = lambda path: base64.b64encode(path.read_bytes()).decode()  # JupyterLab won't load links
    pages.filters["rows"] = _rows
    page = pages.get_template("index.html").render(
        settings=settings,
        overrides=overrides,
        outcomes=outcomes,
        notices=notices,
        origins=origins,
        older=older,
        shown=ROWS_SHOWN,
    )
    write_text(location(settings), page)
