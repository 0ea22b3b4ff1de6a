"""Write a seller's export again with some cells changed, and all else as it was."""

import codecs
import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from shelflab.data import cells, sheets
from shelflab.data.columns import Columns, Row
from shelflab.data.readers import listing_rows
from shelflab.errors import ShelflabError
from shelflab.files import replacing
from shelflab.types import FIELDS

EXCEL_CELL = 32_767  # characters
BREAK = re.compile(r"\r\n|\n|\\n")  # the last is WooCommerce's
Splice = tuple[int, int, str]  # the start and end of some text, and what takes its place


@dataclass(frozen=True)
class Edit:
    """A row, and its new cells by their positions."""

    row: Row
    cells: dict[int, Any]


def resave(
    catalogue: Path,
    changes: Mapping[str, Mapping[str, str]],
    out: Path,
    columns: Columns | None = None,
    encoding: str | None = None,
) -> None:
    """Write `catalogue` to `out`, whole or not at all, with `changes[listing id][field]` as the fields' new text.

    The text is in the form in which `cells.typed` shows the old cell or, for features, `cells.unpacked`.
    """
    suffix, formats = catalogue.suffix.lower(), (".csv", ".tsv", ".txt", *sheets.WORKBOOKS, *sheets.JSON)
    if suffix not in formats:
        raise ShelflabError(f"Cannot write {catalogue} again. Export it as one of {', '.join(formats)}.")
    if out.suffix.lower() != suffix:
        raise ShelflabError(f"{out} will have the format of {catalogue}, so end its name with {suffix}.")
    rows = {row.required("id"): row for row in listing_rows(catalogue, columns, encoding)}
    if unknown := [id for id in changes if id not in rows]:
        raise ShelflabError(f"{catalogue} has no listing {unknown[0]!r}. Give the export that was edited.")
    habits = _Habits.of(list(rows.values()))
    edits = [Edit(rows[id], dict(_new_cells(rows[id], fields, habits))) for id, fields in changes.items()]
    edits = [edit for edit in edits if edit.cells]
    with replacing(out) as scratch:
        if not edits:
            scratch.write_bytes(catalogue.read_bytes())
        elif suffix in sheets.WORKBOOKS:
            _write_workbook(catalogue, edits, scratch)
        else:
            scratch.write_bytes(_text_file(catalogue, edits, encoding))


def room(row: Row) -> int | None:
    """How many features fit in a row that has a numbered column for each, or None if one cell holds them all."""
    headings = list(row.places.get("features", {}).values())
    return len(headings) if len(headings) > 1 or any(re.search(r"\d(\.value)?$", h) for h in headings) else None


@dataclass(frozen=True)
class _Habits:
    """A file's usual line break and format for features, used when the old cell gives no example."""

    line_break: str
    features: Any  # the file's first features value that is not empty

    @staticmethod
    def of(rows: Sequence[Row]) -> _Habits:
        texts = (cell for row in rows for name in FIELDS if isinstance(cell := row.values.get(name), str))
        breaks = Counter(found for text in texts for found in BREAK.findall(text))
        filled = (row.values["features"] for row in rows if row.text("features"))
        return _Habits(max(breaks, key=breaks.__getitem__, default="\n"), next(filled, ""))


def _new_cells(row: Row, fields: Mapping[str, str], habits: _Habits) -> Iterator[tuple[int, Any]]:
    for name, new in fields.items():
        if name not in FIELDS or name not in row.places:
            row.fail(f"there is no {name} column to write to. Leave that change out, or add the column.")
        old, places = row.values[name], list(row.places[name])
        if new == (cells.unpacked(old) if name == "features" else cells.typed(old)):
            continue
        lines = [line for line in re.split(r"\r?\n", new) if line.strip()]
        model = habits.features if name == "features" and not cells.typed(old) and old != [] else old
        if name == "features" and room(row):
            if len(lines) > len(places):
                row.fail(f"{len(lines)} features do not fit in {len(places)} columns. Join or remove some.")
            pairs = zip(old if len(places) > 1 else [old], lines + [""] * (len(places) - len(lines)), strict=True)
            yield from ((at, line) for at, (was, line) in zip(places, pairs, strict=True) if cells.typed(was) != line)
        elif isinstance(model, dict):
            row.fail(f"the {name} cell is an object, which text cannot replace. Leave that change out.")
        elif isinstance(model, list):
            yield places[0], lines
        elif name == "features" and cells.unpacked(model) != cells.typed(model):
            yield places[0], _packed(lines, model)
        else:
            own = BREAK.findall(cells.typed(old)) or [habits.line_break]
            line_break = min(own, key=["\n", "\r\n", r"\n"].index)
            yield places[0], new if line_break == "\n" else line_break.join(re.split(r"\r?\n", new))


def _packed(lines: list[str], model: str) -> str:
    """A list in one cell, written as Python or as JSON, whichever `model` is."""
    if re.match(r"""\s*\[\s*'|.*", '""", model):
        return repr(lines)
    return json.dumps(lines, ensure_ascii="\\u" in model, separators=("," if '","' in model else ", ", ":"))


def _text_file(path: Path, edits: list[Edit], encoding: str | None) -> bytes:
    """The edited file. Other bytes are copied, since some encodings have two byte sequences for one character."""
    data, (text, encoding) = path.read_bytes(), sheets.decode(path, encoding)
    codec = codecs.lookup(encoding).name.removesuffix("-sig")
    if codec in ("utf-16", "utf-32"):
        codec += "-be" if data.startswith("\ufeff".encode(f"{codec}-be")) else "-le"
    for edit in edits:
        try:
            cells.typed(list(edit.cells.values())).encode(codec)
        except UnicodeEncodeError as error:
            edit.row.fail(f"{encoding} has no {error.object[error.start]!r}. Replace it, or export the file as UTF-8.")
    splices = _json(path, text, edits) if path.suffix.lower() in sheets.JSON else _delimited(text, edits)
    byte, done = len(data) - len(text.encode(codec)), 0  # after any BOM
    pieces = [data[:byte]]
    for start, end, new in splices:
        kept = len(text[done:start].encode(codec))
        pieces += [data[byte : byte + kept], new.encode(codec)]
        byte, done = byte + kept + len(text[start:end].encode(codec)), end
    return b"".join([*pieces, data[byte:]])


def _delimited(text: str, edits: list[Edit]) -> Iterator[Splice]:
    delimiter, wanted = sheets.DELIMITERS[edits[0].row.sheet], {edit.row.number: edit.cells for edit in edits}
    needs_quotes = rf'[{delimiter}\r\n]|^"' if delimiter in sheets.SELDOM_QUOTED else rf'[{delimiter}\r\n"]'

    def written(cell: str, quoted: bool = False) -> str:
        return '"' + cell.replace('"', '""') + '"' if quoted or re.search(needs_quotes, cell) else cell

    for number, row in enumerate(sheets.split(text, delimiter), 1):
        if new := wanted.get(number):
            for at in sorted(at for at in new if at < len(row)):
                yield row[at].start(), row[at].start(3), written(new[at], quoted=row[at][1] is not None)
            missing = (delimiter + written(new.get(at, "")) for at in range(len(row), max(new) + 1))
            yield row[-1].start(3), row[-1].start(3), "".join(missing)  # a row may stop before its last columns


def _json(path: Path, text: str, edits: list[Edit]) -> Iterator[Splice]:
    """Each top-level value that holds an edit is written again: one line of JSON Lines, or a whole JSON file."""
    values = sheets.json_values(path, text, float)
    records = sheets.record_lists(list(values.values()))[edits[0].row.sheet]
    for edit in edits:
        keys = {at: heading for places in edit.row.places.values() for at, heading in places.items()}
        records[edit.row.number - 1].update({keys[at]: cell for at, cell in edit.cells.items()})
    changed = {edit.row.number for edit in edits}
    for number, ((start, end), value) in enumerate(values.items(), 1):
        if len(values) == 1 or number in changed:
            old = text[start:end]
            indent = re.search(r"(\r?\n)([ \t]*)", old)
            new = json.dumps(value, ensure_ascii="\\u" in old, indent=indent[2] if indent else None)
            yield start, end, new.replace("\n", indent[1]) if indent else new


def _write_workbook(path: Path, edits: list[Edit], out: Path) -> None:
    """Only the sheet's XML is changed, since saving through openpyxl drops charts and the values of formulas."""
    part = sheets.pages(path)[edits[0].row.sheet]._worksheet_path
    waiting = {str(edit.row.number): edit for edit in edits}

    def row(found: re.Match[str]) -> str:
        return found[1] + _xml_cells(found[3], waiting.pop(found[2])) if found[2] in waiting else found[0]

    with zipfile.ZipFile(path) as old, zipfile.ZipFile(out, "w") as new:
        xml = re.sub(r'(<row\b[^>]*?\br="(\d+)"[^>]*(?<!/)>)(.*?)(?=</row>)', row, old.read(part).decode(), flags=re.S)
        for edit in waiting.values():
            edit.row.fail("this workbook is stored in an unusual way. Open and save it in Excel first.")
        for entry in old.infolist():
            new.writestr(entry, xml if entry.filename == part else old.read(entry))


def _xml_cells(xml: str, edit: Edit) -> str:
    """A row's cells, with each new one as an inline string, which is never a formula, in the old cell's style."""
    from openpyxl.utils import column_index_from_string, get_column_letter

    found = list(re.finditer(r'<c\b[^>]*?\br="([A-Z]+)\d+"[^>]*?(?:/>|>.*?</c>)', xml, re.S))
    if len(found) != len(re.findall(r"<c\b", xml)):
        edit.row.fail("this workbook is stored in an unusual way. Open and save it in Excel first.")
    row = {column_index_from_string(cell[1]) - 1: cell[0] for cell in found}
    for at, text in edit.cells.items():
        name, old = f"{get_column_letter(at + 1)}{edit.row.number}", row.get(at, "")
        if "<f" in old:
            edit.row.fail(f"{name} holds a formula. Replace it with its value, or leave that change out.")
        if len(text) > EXCEL_CELL:
            edit.row.fail(f"{name} would pass Excel's limit of {EXCEL_CELL:,} characters. Shorten it.")
        style = re.match(r'<c\b[^>]*?( s="\d+")', old)
        safe = re.sub(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]", lambda c: f"_x{ord(c[0]):04X}_", escape(cells.typed(text)))
        content = f' t="inlineStr"><is><t xml:space="preserve">{safe}</t></is></c>' if text else "/>"
        row[at] = f'<c r="{name}"{style[1] if style else ""}{content}'
    return "".join(row[at] for at in sorted(row))
