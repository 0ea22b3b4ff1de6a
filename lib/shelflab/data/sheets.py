"""A file, a data frame or a `datasets.Dataset` as sheets of numbered rows, with every value as typed."""

import io
import json
import os
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import chardet
import pandas as pd

from shelflab.errors import ShelflabError

if TYPE_CHECKING:
    import datasets

type Source = str | os.PathLike[str] | pd.DataFrame | datasets.Dataset
Line = tuple[int, Sequence[Any]]  # a row's number and its cells
Sheet = Iterator[Line]

MAX_BYTES = 500_000_000
MAX_DEPTH = 100  # of JSON's lists and objects
TEXT, WORKBOOKS, JSON = (".csv", ".tsv", ".txt", ".qrels"), (".xlsx", ".xlsm"), (".json", ".jsonl", ".ndjson")
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "gb18030", "big5", "cp874", "cp932", "cp949"]
ENCODINGS += [f"cp{page}" for page in range(1250, 1258)]
DELIMITERS = "\x1f,;\t|"  # \x1f is never typed, so splitting on it reads each line as a single cell
SELDOM_QUOTED = "\x1f\t"  # many programs do not escape quotes in single-column or tab-separated files
LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


class Unreadable(str):
    """Stands in for a cell that has no clear value, and says why. It is an error only if the cell is needed."""


def sheets(source: Source, encoding: str | None = None) -> list[Sheet]:
    """The places where the table may be: each sheet of a workbook, or text split by each delimiter."""
    if isinstance(source, pd.DataFrame):
        named = [name for name in source.index.names if name is not None and name not in source.columns]
        frame = source.reset_index(named) if named else source
        return [enumerate([list(frame.columns), *frame.itertuples(index=False, name=None)])]
    if hasattr(source, "column_names") and hasattr(source, "to_list"):
        return [_records(source.to_list())]
    if not isinstance(source, str | os.PathLike):
        raise ShelflabError(f"Give a file, a data frame or a datasets.Dataset, not a {type(source).__name__}.")
    path, suffix = Path(source).expanduser(), Path(source).suffix.lower()
    if not path.is_file():
        raise ShelflabError(f"There is no file {path}. Check the name and the folder.")
    if suffix not in (known := (*TEXT, *WORKBOOKS, *JSON, ".parquet")):
        raise ShelflabError(f"{path} is of no known format. Save it as one of {', '.join(known)}.")
    _check_size(path, path.stat().st_size)
    try:
        if suffix in TEXT:
            return _delimited(decode(path, encoding)[0])
        if suffix in JSON:
            values = json_values(path, decode(path, encoding)[0], Decimal)
            return [_records(records) for records in record_lists(list(values.values()))]
        return _workbook(path) if suffix in WORKBOOKS else _parquet(path)
    except (OSError, KeyError, SyntaxError, ValueError, zipfile.BadZipFile) as error:
        raise ShelflabError(f"{path} cannot be read as {path.suffix} ({error}). Export it again.") from None


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise ShelflabError(f"{path} holds {size / 1e6:,.0f} MB, past the limit of {MAX_BYTES // 10**6} MB. Split it.")


def decode(path: Path, encoding: str | None) -> tuple[str, str]:
    """A file's text, without any BOM, and its encoding."""
    data = path.read_bytes()
    guess = encoding or chardet.detect(data, max_bytes=MAX_BYTES, include_encodings=ENCODINGS)["encoding"] or "utf-8"
    guessed = not encoding and not guess.lower().startswith(("utf-8", "ascii"))
    try:
        if guessed and _holds_utf8(data):
            data.decode("utf-8")  # no one encoding is right for a mixed file, so find the row that is not UTF-8
        text = data.decode(guess).removeprefix("\ufeff")
    except LookupError:
        raise ShelflabError(f"There is no encoding {encoding!r}. Name one such as utf-8, cp1250 or gbk.") from None
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding if error.encoding != "charmap" else guess)
        row = len(re.findall(r"\r\n?|\n", re.sub(r'(?<![^,;\t|\r\n])"(?:[^"]++|"")*+"?', "", before))) + 1
        raise ShelflabError(
            f"{path}, row {row}: the character after {before[-20:]!r} is not {encoding or error.encoding}. "
            "Retype it, or name the encoding of the whole file (--encoding in a command)."
        ) from None
    if guessed:
        warnings.warn(f"{path} was read as {guess}. If letters look wrong, name its encoding.", stacklevel=1)
    return text, "utf-8" if guess == "ascii" and not encoding else guess


def _holds_utf8(data: bytes) -> bool:
    """True after UTF-8's BOM, or if over a tenth of the runs of non-ASCII bytes are UTF-8, which is rare by chance."""
    valid = ["\ufffd" not in run[0].decode(errors="replace") for run in re.finditer(rb"[\x80-\xff]+", data)]
    return data.startswith(b"\xef\xbb\xbf") or (10 * sum(valid) > len(valid) and b"\0" not in data)


def _delimited(text: str) -> list[Sheet]:
    if re.match(r"\s*\S+[ \t]+Q?0[ \t]+\S+[ \t]+-?\d+\s", text):  # TREC's qrels have no header
        return [enumerate([["query_id", "round", "doc_id", "label"], *map(str.split, text.splitlines())])]
    return [enumerate(map(_unquoted, split(text, delimiter)), 1) for delimiter in DELIMITERS]


def split(text: str, delimiter: str) -> Iterator[list[re.Match[str]]]:
    """Each row's cells. A match's groups are the text if it is quoted, the text if not, and what ends the cell."""
    cell = re.compile(rf'(?:"((?:[^"]++|"")*+)"|([^{delimiter}\r\n]*))([{delimiter}]|\r\n?|\n|\Z)')

    def row_between(start: int, end: int) -> Iterator[re.Match[str]]:
        for found in cell.finditer(text, start, end):
            yield found
            if found[3] != delimiter:
                return

    start = width = 0
    while start < len(text):
        row = list(row_between(start, len(text)))
        if delimiter in SELDOM_QUOTED and len(lines := LINE.findall(text, start, row[-1].end())) > 1:
            whole = [line.count(delimiter) + 1 == width and line[0] != delimiter for line in (lines[0], lines[-1])]
            if all(whole):  # stray quotes do not join two whole rows
                row = list(row_between(start, start + len(lines[0])))
        yield row
        start, width = row[-1].end(), max(width, len(row))


def _unquoted(row: list[re.Match[str]]) -> list[str]:
    if row[0][3] in tuple(",;|") and any(cell[0].startswith('"') and cell[1] is None for cell in row):
        return [Unreadable("a quote is out of place. Put quotes around the cell, and double those in it.")] * len(row)
    return [cell[2] if cell[1] is None else cell[1].replace('""', '"') for cell in row]


def pages(path: Path, data_only: bool = True) -> list[Any]:
    """A workbook's visible sheets. Amazon's Template comes before its Example, which has the same header."""
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=data_only)
    for page in book.worksheets:
        page.reset_dimensions()  # some programs record a wrong size
    return sorted((p for p in book.worksheets if p.sheet_state == "visible"), key=lambda p: p.title != "Template")


def _workbook(path: Path) -> list[Sheet]:
    with zipfile.ZipFile(path) as parts:
        _check_size(path, sum(part.file_size for part in parts.infolist()))
    both = zip(pages(path), pages(path, data_only=False), strict=True)
    return [enumerate([list(map(_shown, *row, strict=True)) for row in zip(*page, strict=True)], 1) for page in both]


def _shown(cell: Any, written: Any) -> Any:
    """Excel keeps 00123 as the number 123 with the format 00000, and a carriage return as _x000D_."""
    if cell.value is None and written.data_type == "f" and cell.data_type != "str":
        return Unreadable(f"the formula in {written.coordinate} has no stored value. Open and save the file in Excel.")
    if isinstance(cell.value, str):
        return re.sub("_x(00[01][0-9A-F])_", lambda code: chr(int(code[1], 16)), cell.value)
    padded = isinstance(cell.value, int) and re.fullmatch("00+", cell.number_format)
    return str(cell.value).zfill(len(cell.number_format)) if padded else cell.value


def json_values(path: Path, text: str, fraction: type) -> dict[tuple[int, int], Any]:
    """The top-level values of a JSON or JSON Lines text, keyed by their start and end offsets."""
    decoder, values, end = json.JSONDecoder(parse_float=fraction, strict=False), {}, 0
    while found := re.compile(r"\S").search(text, end):
        try:
            value, end = decoder.raw_decode(text, found.start())
            _check_depth(value, MAX_DEPTH)
        except json.JSONDecodeError as error:
            raise ShelflabError(f"{path}, line {error.lineno}: {error.msg}. Mend the JSON there.") from None
        except RecursionError:
            line = text.count("\n", 0, found.start()) + 1
            raise ShelflabError(f"{path}, line {line}: the JSON is nested over {MAX_DEPTH} deep. Flatten it.") from None
        values[found.start(), end] = value
    return values


def _check_depth(value: Any, room: int) -> None:
    if room < 0:
        raise RecursionError
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _check_depth(inner, room - 1)


def record_lists(values: list[Any]) -> list[list[Any]]:
    """The lists that may hold the records: the top-level values, a top-level list, or a list in a top-level object."""
    if len(values) == 1 and isinstance(values[0], dict):
        return [*(v for v in values[0].values() if isinstance(v, list) and v and isinstance(v[0], dict)), values]
    return values if len(values) == 1 and isinstance(values[0], list) else [values]


def _parquet(path: Path) -> list[Sheet]:
    import pyarrow.parquet

    groups = pyarrow.parquet.read_metadata(path).to_dict()["row_groups"]
    _check_size(path, sum(group["total_byte_size"] for group in groups))
    return [_records(pyarrow.parquet.read_table(path).to_pylist())]


def _records(records: list[Any]) -> Sheet:
    """Records as a sheet whose header, row 0, has every key."""
    header = list(dict.fromkeys(key for record in records if isinstance(record, dict) for key in record))
    other = [Unreadable('this is no record. Write it as {"column": "value"}.')] * max(1, len(header))
    return enumerate([header, *(list(map(r.get, header)) if isinstance(r, dict) else other for r in records)])
