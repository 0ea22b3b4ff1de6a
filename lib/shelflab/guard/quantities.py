"""Numbers with their units. An entailment model neither notices a changed digit nor converts feet to metres."""

import math
import re
from dataclasses import dataclass, replace
from functools import lru_cache

# Each dimension's units: their spellings, and their size in a common measure.
_UNITS: dict[str, dict[str, float]] = {
    "length": {
        r"""inch(?:es)?|in(?![ -](?!x\b|wide|long|tall|high|deep|thick|by\b)\w)|["”″]|''""": 25.4,
        r"feet|foot|ft": 304.8,
        r"yards?|yds?": 914.4,
        r"millimet\w+|mm": 1,
        r"centimet\w+|cm": 10,
        r"meters?|metres?|m": 1000,
    },
    "amount": {
        r"(?:fl\.? ?|fluid )?(?:ounces?|oz)": 28.35,
        r"pounds?|lbs?": 453.6,
        r"kilograms?|kilos?|kgs?": 1000,
        r"grams?|g": 1,
        r"milligrams?|mg": 0.001,
    },
    "volume": {r"millilit\w+|ml": 1, r"liters?|litres?|l": 1000, r"quarts?|qt": 946, r"gallons?|gal": 3785},
    "time": {
        r"seconds?|secs?": 1 / 60,
        r"minutes?|mins?": 1,
        r"hours?|hrs?|h": 60,
        r"days?": 1440,
        r"weeks?": 10_080,
        r"months?": 43_800,
        r"years?|yrs?": 525_600,
    },
    "storage": {"mb": 0.001, "gb": 1, "tb": 1000},
    "power": {r"watts?|w": 1},
    "voltage": {r"volts?|v": 1},
    "charge": {"mah": 1, "ah": 1000},
    "share": {r"%|percent": 1},
    "Fahrenheit": {r"(?:°|degrees?)? ?f(?:ahrenheit)?|℉": 1},
    "Celsius": {r"(?:°|degrees?)? ?c(?:elsius)?|℃": 1},
}
_SPELLINGS = [(unit, name, size) for name, units in _UNITS.items() for unit, size in units.items()]
_COUNTING = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_QUANTITY = re.compile(
    rf"(?P<number>\d{{1,3}}(?:,\d{{3}})+(?!\d)|\d+,\d\d?(?!\d)|(?:\d+\.|(?<!\w)\.)?\d+(?:/\d+)?|\b(?a:{'|'.join(_COUNTING)})\b)"
    rf"(?:[- ]?(?P<unit>{'|'.join(unit for unit, _, _ in _SPELLINGS)})(?![a-wyz]))?",
    re.I,
)
_RANGE = re.compile(r" ?(?:x|×|\*|by|to|-|–|and|or) ?", re.I)


@dataclass(frozen=True)
class Quantity:
    text: str
    value: float
    dimension: str = ""  # empty for a bare number
    unit: float = 1  # the unit's size, in the dimension's common measure
    at_most: bool = False  # it follows "up to"

    def agrees(self, other: Quantity) -> bool:
        """The same amount, allowing for rounding where the unit differs. A bare number agrees with any unit."""
        if not (self.dimension and other.dimension):
            return self.value == other.value
        tolerance = 0.015 if self.unit != other.unit else 1e-9
        same = math.isclose(self.value * self.unit, other.value * other.unit, rel_tol=tolerance)
        return same and self.dimension == other.dimension


def _quantity(match: re.Match[str]) -> Quantity:
    number = re.sub(r",(?=\d{3})", "", match["number"].lower()).replace(",", ".")
    top, _, bottom = number.partition("/")
    value = (_COUNTING.index(top) + 1 if top in _COUNTING else float(top)) / (float(bottom or 1) or 1)
    units = ((name, size) for unit, name, size in _SPELLINGS if re.fullmatch(unit, match["unit"] or "", re.I))
    at_most = match.string[max(0, match.start() - 6) : match.start()].lower() == "up to "
    dimension, size = next(units, ("", 1))
    return Quantity(match[0], value, dimension, size, at_most)


@lru_cache(maxsize=10_000)
def quantities(text: str) -> tuple[Quantity, ...]:
    """A text's numbers. In "10 x 20 cm" and "6-8 hours" the unit belongs to both."""
    matches = list(_QUANTITY.finditer(text))
    found = [_quantity(match) for match in matches]
    for n in reversed(range(len(found) - 1)):
        if not found[n].dimension and _RANGE.fullmatch(text, matches[n].end(), matches[n + 1].start()):
            found[n] = replace(found[n], dimension=found[n + 1].dimension, unit=found[n + 1].unit)
    return tuple(found)


def missing(text: str, source: str) -> list[Quantity]:
    """The numbers of `text` that `source` does not state. "One" is left to the model, as it is often just "a"."""
    stated = quantities(source)
    return [q for q in quantities(text) if q.text.lower() != "one" and not any(map(q.agrees, stated))]


def promised(text: str, source: str) -> list[Quantity]:
    """The numbers that `text` states outright, where `source` only says "up to"."""
    stated = quantities(source)
    return [q for q in quantities(text) if not q.at_most and {s.at_most for s in stated if q.agrees(s)} == {True}]


def in_units_of(text: str, source: str) -> str:
    """`text`, with each converted quantity written as `source` writes it."""
    stated = [quantity for quantity in quantities(source) if quantity.dimension]
    for new in quantities(text):
        twins = [old for old in stated if new.dimension and new.agrees(old)]
        if twins and all(old.unit != new.unit for old in twins):
            text = text.replace(new.text, twins[0].text, 1)
    return text
