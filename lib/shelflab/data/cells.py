"""One cell of a user's table as text, lines, a number or a flag. A `ValueError` says how to mend the cell."""

import ast
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

TRUE = ("true", "yes", "y", "1", "x", "sponsored")
FALSE = ("false", "no", "n", "0", "", "-", "n/a", "na", "null", "none")
DIGITS = re.compile(r"(?:(?<![^\W\d])[.,])?\d(?:[\d.,]|[\s'’](?=\d{3}\b))*")
NUMBER = re.compile(
    r"(?P<whole>\d*|[1-9]\d{0,2}(?P<group>[.,])(?:\d{2,3}(?P=group))*\d{3})"
    r"(?:(?!(?P=group))[.,](?P<fraction>\d*))?"
)
QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*[']"""
CENTS = r"\s?(?i:[¢￠]|(?:p|pence|c|ct|cents?)\b(?![$/]))"
THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def typed(cell: Any) -> str:
    """The cell exactly as it was typed; a list has one item a line. Only a missing value is empty."""
    if isinstance(cell, str):  # JSON escapes an emoji as a surrogate pair: join a pair, and replace a lone half
        return cell.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(cell, list | tuple | np.ndarray):
        return "\n".join(filter(None, map(typed, cell)))
    if isinstance(cell, dict):
        return "\n".join(f"{typed(name)}: {typed(value)}" for name, value in cell.items() if typed(value))
    if pd.isna(cell):
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def text(cell: Any) -> str:
    return typed(cell).replace("\r\n", "\n").replace("\0", " ").strip()


def phrase(cell: Any) -> str:
    """The cell's text with spaces and accents normalized (NFC), so that texts that look the same compare equal."""
    return unicodedata.normalize("NFC", re.sub(r"[\s\x00]", " ", typed(cell))).strip()


def unpacked(cell: Any) -> str:
    """The cell as typed, except that a list saved as `["a", "b"]` has one item a line."""
    whole = typed(cell)
    if re.fullmatch(rf"\s*\[(?:\s*(?:{QUOTED}),?)*\s*\]\s*", whole):
        with suppress(SyntaxError, ValueError):  # a backslash that escapes nothing
            return typed("\n".join(map(ast.literal_eval, re.findall(QUOTED, whole))))
    return whole


def lines(cell: Any) -> list[str]:
    return [line.strip() for line in unpacked(cell).splitlines() if line.strip()]


def flag(cell: Any) -> bool:
    if (word := text(cell).lower()) not in TRUE + FALSE:
        raise ValueError("Write true or false.")
    return word in TRUE


def number(cell: Any, grouped: bool = False) -> float | None:
    """The one number in a cell, or None if it has no digit. `grouped` reads 1,299 and 1.299 as thousands."""
    written = unicodedata.normalize("NFKC", text(cell))
    if not (found := DIGITS.findall(written)) or re.fullmatch(r"#.*!", written):  # as in #DIV/0!
        return None
    if re.match(r"\D*[-−][^\w]{0,5}\d", written):
        raise ValueError("Write a number that is not negative.")
    if isinstance(cell, Real | Decimal) or re.fullmatch(r"\d+(\.\d+)?[eE][+-]?\d{1,2}", written):
        return float(written)
    if re.search(r"\d\s?([kKM]\b|[万千萬만]|million|lakh)", written):
        raise ValueError("Write the number in full, such as 1200.")
    digits = re.sub(r"[\s'’]", "", found[0])
    if len(found) > 1 or not (parts := NUMBER.fullmatch(digits)):
        raise ValueError("Write one number, such as 12.50.")
    if grouped and THOUSANDS.fullmatch(digits):
        return float(re.sub(r"\D", "", digits))
    return float(re.sub(r"\D", "", parts["whole"]) + "." + (parts["fraction"] or "0"))


def price(cell: Any) -> float | None:
    """`$1,299.00`, `12,50 €`, `1.299 €` and `99¢` are clear; a bare `1.299` is not."""
    if isinstance(cell, str) and re.fullmatch(r"[^\d€]*[1-9]\d{0,2}\.\d{3}[^\d€]*", cell):
        raise ValueError("It could be thousands or decimals: write it with two decimals, such as 1299.00.")
    if isinstance(cell, str) and re.search(rf"\d{CENTS}", cell):
        if not (cents := re.fullmatch(rf"\s*(\d+){CENTS}\D*", cell)):
            raise ValueError("Write it without the sign for cents or pence, such as 0.99.")
        return int(cents[1]) / 100
    return number(cell, grouped=True)


def rating(cell: Any) -> float | None:
    return number(re.sub(r"(/|out of)\s*5\b", "", cell) if isinstance(cell, str) else cell)


def count(cell: Any) -> int | None:
    if (value := number(cell, grouped=True)) is not None and not value.is_integer():
        raise ValueError("Write a whole number.")
    return None if value is None else int(value)
