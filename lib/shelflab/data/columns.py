"""Find the header of a user's table, and give its rows under our names for the columns."""

import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, NoReturn

from shelflab.data import cells
from shelflab.data.sheets import Line, Sheet, Source, Unreadable, sheets
from shelflab.errors import ShelflabError

Columns = Mapping[str, str]  # our name for a column -> the table's
Places = dict[str, dict[int, str]]  # our name -> the position and heading of each of its columns

HEADER_WITHIN = 30  # rows
MAX_CELL = 1_000_000  # characters
SEVERAL = ("features", "reviews", "type", "status", "published")  # may have several columns, as bullet_point1 to 5


@dataclass(frozen=True)
class Row:
    source: str
    number: int
    values: Mapping[str, Any]  # the cells of the columns that the table has; a list for numbered columns
    places: Places = field(default_factory=dict)
    sheet: int = 0  # its position in `sheets(source)`

    def read[T](self, name: str, parse: Callable[[Any], T]) -> T:
        cell = self.values.get(name, "")
        if len(cells.typed(cell)) > MAX_CELL:
            self.fail(f"the {name} is past the limit of {MAX_CELL:,} characters. Shorten it.")
        try:
            return parse(cell)
        except ValueError as fix:
            self.fail(f"cannot read {cells.text(cell)[:60]!r} as the {name}. {fix}")

    def text(self, name: str) -> str:
        return self.read(name, cells.text)

    def required(self, name: str, parse: Callable[[Any], str] = cells.text) -> str:
        return self.read(name, parse) or self.fail(f"the {name} is empty. Fill it in, or delete the row.")

    def fail(self, problem: str) -> NoReturn:
        raise ShelflabError(f"{self.source}, row {self.number}: {problem}")


def key(heading: Any, bare: bool = False) -> str:
    """A heading's letters and digits. `bare` also drops a unit or an index, such as `(EUR)` or `#2.value`."""
    text = cells.text(heading)[:300].casefold()
    return re.sub(r"\(.*\)|\[.*\]|#\d+\.value|[\W_]" if bare else r"[\W_]", "", text)


@dataclass(frozen=True)
class Layout:
    """Our names for the columns, each with its usual headings, best first; and those that must be there."""

    headings: Mapping[str, Sequence[str]]
    required: Sequence[str]

    def mapped(self, columns: Columns) -> Layout:
        if unknown := [name for name in columns if name not in self.headings]:
            raise ShelflabError(
                f"Cannot map a column to {unknown[0]!r}. Write our name first and your heading second; "
                f"our names are {', '.join(self.headings)}."
            )
        given = {name: [heading] for name, heading in columns.items()}
        return Layout({**self.headings, **given}, list(dict.fromkeys([*self.required, *columns])))

    def match(self, header: Sequence[Any]) -> Places:
        """Where each of our columns is in `header`. An optional name takes no column that another name has."""
        exact, bare = [key(cell) for cell in header], [key(cell, bare=True) for cell in header]
        unnumbered = [word.rstrip("0123456789") for word in bare]
        found: Places = {}
        for name in dict.fromkeys([*self.required, *self.headings]):
            taken = set() if name in self.required else set(chain(*found.values()))
            matches = (
                {at: str(header[at]) for at, word in enumerate(keys) if word == wanted and at not in taken}
                for wanted in map(key, self.headings[name])
                for keys in ([unnumbered, exact] if name in SEVERAL else [exact, bare])
            )
            if places := next(filter(None, matches), None):
                found[name] = places
        return found


def read_rows(source: Source, layout: Layout, columns: Columns | None, encoding: str | None = None) -> Iterator[Row]:
    """The rows below the header, without empty rows, repeats of the header, and totals at the end."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else f"The {type(source).__name__}"
    layout = layout.mapped(columns or {})
    candidates = [_content(sheet) for sheet in sheets(source, encoding)]
    tops = [list(islice(sheet, HEADER_WITHIN)) for sheet in candidates]
    sheet, place = _find_header(name, tops, layout, may_be_list=layout.required == ["query"] and not columns)
    (number, header), *below = tops[sheet][place:]
    places = _places(f"{name}, row {number}" if number else name, header, layout)
    empty = True
    for number, row in chain(below, candidates[sheet]):
        if len(places) > 1 and list(row) == list(header):
            continue
        found = {n: [row[at] if at < len(row) else "" for at in where] for n, where in places.items()}
        record = Row(name, number, {n: at if len(at) > 1 else at[0] for n, at in found.items()}, places, sheet)
        if fault := next((cell for cell in chain(*found.values()) if isinstance(cell, Unreadable)), None):
            record.fail(fault)
        if any(map(cells.text, row[len(header) :])):
            record.fail("there are more cells than headings. Put quotes around any cell with a comma in it.")
        empty = False
        yield record
    if empty:
        raise ShelflabError(f"{name} is empty below its header. Add at least one row.")


def _content(sheet: Sheet) -> Sheet:
    """The sheet without empty rows, Markdown code fences, and the totals at the end."""
    held = []
    for number, row in sheet:
        if not re.fullmatch(r"(```\w*)?", first := next(filter(None, map(cells.text, row)), "")):
            held.append((number, row))
            if not (first.startswith("Total:") or (len(row) > 1 and first.title() in ("Total", "Grand Total"))):
                yield from held
                held.clear()


def _find_header(name: str, tops: list[list[Line]], layout: Layout, may_be_list: bool) -> tuple[int, int]:
    """The header's sheet and row index: the first row with the required headings, or else the best partial match."""
    ranks = {}
    for sheet, top in enumerate(tops):
        wide, found = [len(row) > 1 for _, row in top], [layout.match(row) for _, row in top]
        for place, (number, row) in enumerate(top):
            words, required = list(filter(None, map(key, row))), len(found[place].keys() & layout.required)
            table = len(words) > 1 and 2 * sum(wide[place + 1 :]) >= max(1, len(top) - place - 1)
            ours = place < 2 and words == layout.required
            set_apart = place == 0 or number > top[place - 1][0] + 1 or cells.text(top[place - 1][1])[:2] == "# "
            if table or ours or set_apart or len(found[place]) > 1:  # else it is an item in a list
                ranks[sheet, place] = required, table, ours, -number, len(found[place]), wide[place]
    if not ranks:
        raise ShelflabError(f"{name} is empty. Export it again, with a header in row 1 and the rows below it.")
    sheet, place = max(ranks, key=ranks.__getitem__)
    if len(layout.required) > 1 and ranks.get((sheet, place + 1), [0])[0] == len(layout.required):
        return sheet, place + 1  # Amazon's templates have labels for people above the real headings
    narrow = all(top[0][0] > 0 and 2 * sum(len(row) > 1 for _, row in top) <= len(top) for top in tops if top)
    if may_be_list and narrow and not ranks[sheet, place][0]:
        warnings.warn(f"{name} has no header that we know, so every line was read as a query.", stacklevel=1)
        sheet, place = min(ranks)
        tops[sheet].insert(0, (0, ["query"]))
    return sheet, place


def _places(where: str, header: Sequence[Any], layout: Layout) -> Places:
    places = layout.match(header)
    for name in layout.required:
        if name not in places:
            seen = ", ".join(repr(cells.text(cell)[:80]) for cell in header[:30])
            raise ShelflabError(
                f"{where}: no {name} column among {seen}. Head one {layout.headings[name][0]!r}, or map "
                f"yours with columns={{{name!r}: 'Heading'}} (--column {name}=Heading in a command)."
            )
    for name, at in places.items():
        if len(at) > 1 and name not in SEVERAL:
            both = " and ".join(map(repr, at.values()))
            raise ShelflabError(f"{where}: {both} could each be the {name}. Rename or delete all but one.")
    return places
