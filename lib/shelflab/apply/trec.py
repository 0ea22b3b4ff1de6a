"""Runs and judgments in TREC's formats, which ir_measures and trec_eval read."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from urllib.parse import quote

from shelflab.files import write_text

PARTS = ("topics.tsv", "before.run", "after.run", "shoppers.qrels", "labels.qrels")
FINEST = 10_000  # grades are whole numbers, so gains are multiplied by at most this

Run = Mapping[str, Sequence[str]]  # each query's results, as ids
Gains = Mapping[str, Mapping[str, float]]


def paths(out: Path) -> list[Path]:
    return [out.with_name(f"{out.stem}.{part}") for part in PARTS]


def _run(numbers: Mapping[str, int], run: Run, name: str) -> list[str]:
    places = [(numbers[query], item, n) for query, page in run.items() for n, item in enumerate(page, 1)]
    return [f"{query} Q0 {quote(item)} {place} {-place} {name}" for query, item, place in places]


def _qrels(numbers: Mapping[str, int], gains: Gains) -> list[str]:
    judged = [(number, item, gain) for query, number in numbers.items() for item, gain in gains.get(query, {}).items()]
    scale = min(FINEST, math.lcm(*(Fraction(gain).limit_denominator(FINEST).denominator for _, _, gain in judged)))
    return [f"{query} 0 {quote(item)} {round(gain * scale)}" for query, item, gain in judged]


def write(out: Path, before: Run, after: Run, shoppers: Gains, labels: Gains) -> None:
    """Queries are numbered from 1. A space in an id is written as %20."""
    numbers = {query: number for number, query in enumerate(before, 1)}
    topics = [f"{number}\t{query}" for query, number in numbers.items()]
    runs = _run(numbers, before, "before"), _run(numbers, after, "after")
    for path, lines in zip(
        paths(out), [topics, *runs, _qrels(numbers, shoppers), _qrels(numbers, labels)], strict=True
    ):
        write_text(path, "".join(f"{line}\n" for line in lines))
