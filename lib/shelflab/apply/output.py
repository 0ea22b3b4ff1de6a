"""A job's two files: a table in which text stays text, and an HTML report."""

import csv
import os
import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import openpyxl
import pandas as pd

from shelflab.data.resave import EXCEL_CELL
from shelflab.display import marked_html, paragraph_html
from shelflab.errors import ShelflabError
from shelflab.files import inert, replacing, write_text

MOST_SHOWN = 2000  # rows in a report, so that a browser can open it

_pages = jinja2.Environment(
    loader=jinja2.PackageLoader("shelflab.apply"), autoescape=True, undefined=jinja2.StrictUndefined
)
_pages.globals.update(marked_html=marked_html, most_shown=MOST_SHOWN)


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a job made: its table, a summary in sentences, and the HTML of its report."""

    table: pd.DataFrame
    summary: list[str]
    report: str = field(repr=False)

    def _repr_html_(self) -> str:
        return paragraph_html("\n".join(self.summary))

    def save(self, out: Path) -> None:
        """Write the table to `out`, and the report beside it."""
        with replacing(out) as scratch:
            WRITERS[out.suffix.lower()](self.table, scratch)
            write_text(report_path(out), self.report)


def render(template: str, **values: Any) -> str:
    return _pages.get_template(template).render(values)


def report_path(out: Path) -> Path:
    return out.with_suffix(".html")


def check_out(out: Path, sources: Iterable[object], more: Iterable[Path] = ()) -> None:
    """Check the places of a job's table, its report and any `more` files."""
    if out.suffix.lower() not in WRITERS:
        raise ShelflabError(f"Cannot write {out}. Give a name that ends in {' or '.join(WRITERS)}.")
    check_writable([out, report_path(out), *more], sources)


def check_writable(paths: Iterable[Path], sources: Iterable[object]) -> None:
    """Refuse, before any work, a place that cannot be written or that holds one of the job's inputs."""
    inputs = [Path(source).expanduser() for source in sources if isinstance(source, str | os.PathLike)]
    for path in paths:
        if path.is_dir():
            raise ShelflabError(f"{path} is a folder. Give the output another name.")
        if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
            raise ShelflabError(f"{path} is an input, and is never overwritten. Give the output another name.")
        try:
            tempfile.TemporaryFile(dir=next(folder for folder in path.absolute().parents if folder.exists())).close()
        except OSError as error:
            raise ShelflabError(f"Cannot write in {path.parent}: {error.strerror}. Choose another folder.") from None


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    """The byte-order mark tells Excel that this is UTF-8."""
    table.map(inert).to_csv(path, index=False, encoding="utf-8-sig", quoting=csv.QUOTE_NONNUMERIC)


def _write_xlsx(table: pd.DataFrame, path: Path) -> None:
    book = openpyxl.Workbook()
    book.active.append(list(table.columns))
    book.active.freeze_panes = "A2"
    for row, values in enumerate(table.itertuples(index=False), 2):
        for column, value in enumerate(values, 1):
            if isinstance(value, str):
                book.active.cell(row, column, _for_excel(value, row)).data_type = "s"  # never a formula
            elif not pd.isna(value):
                book.active.cell(row, column, value)
    book.save(path)


def _for_excel(text: str, row: int) -> str:
    escaped = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", lambda control: f"_x{ord(control[0]):04X}_", text)
    if len(escaped) > EXCEL_CELL:
        raise ShelflabError(
            f"Row {row} of the output has a cell past Excel's limit of {EXCEL_CELL:,} characters. "
            "Run again with an output that ends in .csv; every model call is kept."
        )
    return escaped


WRITERS = {".csv": _write_csv, ".xlsx": _write_xlsx}
