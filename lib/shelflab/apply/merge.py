"""Put the accepted edits of a reviewed table into the seller's own export."""

from pathlib import Path

from shelflab.apply import job, output
from shelflab.apply.cells import shown
from shelflab.data.columns import Columns, Layout, Row, read_rows
from shelflab.data.resave import resave
from shelflab.data.sheets import Source
from shelflab.files import as_typed
from shelflab.types import FIELDS

NAMES = ["id", "accept", *FIELDS, *(f"{name}_before" for name in FIELDS)]
REVIEW = Layout({name: [name] for name in NAMES}, NAMES)
ANSWERS = {"yes": True, "y": True, "no": False, "n": False, "": False}


def merge(
    review: Source,
    catalogue: str | Path,
    *,
    out: str | Path,
    columns: Columns | None = None,
    encoding: str | None = None,
) -> list[str]:
    """Write `catalogue` again as `out`, with only the accepted cells changed. Returns the ids of the changed listings.

    `review` is the table that `optimize` wrote, in which the seller may have changed `accept` and the new texts.
    """
    export, path = Path(catalogue).expanduser(), Path(out).expanduser()
    output.check_writable([path], [review, export])
    products = {row.required("id"): row for row in job.catalogue_rows(export, columns, encoding)}
    changes: dict[str, dict[str, str]] = {}
    for row in filter(_is_accepted, read_rows(review, REVIEW, None)):
        name = row.required("id")
        name = name if name in products else as_typed(name)
        if name not in products:
            row.fail(f"{export} has no listing {name!r}. Set accept to no, or mend an id that lost its leading zeros.")
        if name in changes:
            row.fail(f"{name!r} is accepted twice. Keep one of the rows.")
        changes[name] = _new_cells(row, products[name])
    changes = {name: new for name, new in changes.items() if new}
    resave(export, changes, path, job.catalogue_columns(columns), encoding)
    return list(changes)


def _is_accepted(row: Row) -> bool:
    if (answer := row.text("accept").lower()) not in ANSWERS:
        row.fail(f"accept is {answer!r}. Write yes or no.")
    return ANSWERS[answer]


def _is_same(reviewed: str, exported: str) -> bool:
    """A spreadsheet may change a cell's line breaks when it saves the review."""
    return exported.splitlines() in (reviewed.splitlines(), as_typed(reviewed).splitlines())


def _new_cells(row: Row, product: Row) -> dict[str, str]:
    new: dict[str, str] = {}
    for name in FIELDS:
        now, after = shown(product, name), shown(row, name)
        if not _is_same(shown(row, f"{name}_before"), now):
            row.fail(
                f"the {name} of {row.text('id')!r} has changed since the review ({product.source}, row "
                f"{product.number}). Set accept to no, or run optimize again on this export."
            )
        if not _is_same(after, now):
            if name not in product.values or (name == "title" and not after.strip()):
                row.fail(f"the export has no {name} column." if after.strip() else "the title is empty.")
            new[name] = as_typed(after)
    return new
