"""What the two jobs share: their settings, their inputs, and working through a list."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import pandas as pd
from tqdm.auto import tqdm

from shelflab.data.columns import Columns, Row, read_rows
from shelflab.data.readers import QUERIES, listing_rows
from shelflab.data.sheets import Source
from shelflab.data.types import Listing, Query
from shelflab.errors import ShelflabError
from shelflab.models import account
from shelflab.models.parallel import overlap
from shelflab.profiles import Settings
from shelflab.study.spending import prepare
from shelflab.text import counted, duration

T = TypeVar("T")
R = TypeVar("R")


def _table(source: "Source | Sequence[Listing] | Sequence[Query]") -> Source:
    """What the readers returned may be handed back in."""
    return pd.DataFrame(source) if isinstance(source, list | tuple) else source


def catalogue_rows(source: "Source | Sequence[Listing]", columns: Columns | None) -> Iterator[Row]:
    """One mapping serves both files, since they share none of our names."""
    own = {name: heading for name, heading in (columns or {}).items() if name not in QUERIES.headings}
    return listing_rows(_table(source), own)


def query_rows(source: "Source | Sequence[Query]", columns: Columns | None) -> list[Row]:
    own = {name: heading for name, heading in (columns or {}).items() if name in QUERIES.headings}
    return list(read_rows(_table(source), QUERIES, own))


def check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count < 1:
            raise ShelflabError(f"{name} must be at least 1, not {count}.")


@contextmanager
def budget(name: str, settings: Settings, roles: Collection[str], out: Path | None) -> Iterator[None]:
    """Charge the block to the job's own account. Jobs with the same name and output share one."""
    previous = account.current
    try:
        prepare(settings.model_copy(update={"out": str(Path(out or settings.out, f"{name} job"))}), roles)
        yield
    finally:
        account.current = previous


def work(function: Callable[[T], R], items: Sequence[T], limit: int | None, noun: str) -> tuple[list[R], list[str]]:
    """The results for the first `limit` items and, if that leaves some, a note of how long all would take.

    The first item goes alone, so that loading the models is not taken for the pace.
    """
    first, *rest = items[:limit]
    with tqdm(total=1 + len(rest), desc=counted(1 + len(rest), noun), unit=noun, smoothing=0, leave=False) as bar:

        def step(item: T) -> R:
            result = function(item)
            with bar.get_lock():
                bar.update()
            return result

        started = time.monotonic()
        results = [step(first)]
        if rest:
            started = time.monotonic()
            results += overlap(step, rest)
    if len(results) == len(items):
        return results, []
    whole = duration((time.monotonic() - started) / max(1, len(rest)) * len(items))
    trial = f"A trial on {len(results):,} of {counted(len(items), noun)}."
    return results, [f"{trial} At this pace, all would take about {whole}."]
