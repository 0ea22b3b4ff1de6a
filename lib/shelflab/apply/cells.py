"""A listing's fields as the shop's export holds them. An edit only ever adds to the front of one."""

import re
from html import escape

from shelflab.data import cells
from shelflab.data.columns import Row
from shelflab.data.markup import IS_HTML, plain_text
from shelflab.types import Field

LIST = re.compile(r"(?:\s|\\n)*<ul\b[^<>]*>", re.IGNORECASE)
BULLET = re.compile(r"[-*•·–] +|")


def shown(row: Row, name: str) -> str:
    """A cell exactly as it came, with a list's items one to a line."""
    cell = row.values.get(name, "")
    return cells.unpacked(cell) if name == "features" else cells.typed(cell)


def with_opening(cell: str, opening: str, field: Field) -> str:
    """The cell with one more bullet or sentence at its start, written as the cell writes its own."""
    if field == "features" and (start := LIST.match(cell)):
        return f"{start[0]}<li>{escape(opening, quote=False)}</li>{cell[start.end() :]}"
    if IS_HTML.search(cell):
        return f"<p>{escape(opening, quote=False)}</p>{cell}"
    if field == "features":
        opening = BULLET.findall(cell)[0] + opening
    has_lines = field == "features" or "\n" in plain_text(cell.strip())
    return opening + ("" if not cell.strip() else "\n" if has_lines else " ") + cell
