"""What the two jobs share: their settings, their inputs, and working through a list."""

import sys
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from itertools import batched
from pathlib import Path

import pandas as pd

from shelflab.data.columns import Columns, Row, read_rows
from shelflab.data.readers import QUERIES, listing_rows
from shelflab.data.sheets import Source
from shelflab.errors import ShelflabError
from shelflab.models import runtime
from shelflab.models.parallel import overlap
from shelflab.profiles import Settings, load_settings
from shelflab.progress import bar as progress_bar
from shelflab.spending import charged, chat_roles, prepare
from shelflab.text import counted, duration
from shelflab.types import Listing, Query

PROFILE = "shop"
BOTH = ("engine", "shopper", "arguments", "models", "budget")
USES = {
    "optimize": ("editor", "ranker", "guard", *BOTH),
    "rewrite": ("rewriter", "labels", "seed", "page_size", "population", "generations", "spend_scale", *BOTH),
}
SECONDS = {"optimize": (1.6, 0.1), "rewrite": (6, 4)}  # for one item on two cores: with the embedded model, and without
WAVE = 32  # items that are worked on together, so that a model gets their prompts at once


def refuse_unused(job: str, names: Iterable[str]) -> None:
    if unused := [name for name in names if name not in USES[job]]:
        raise ShelflabError(f"{job} does not use the setting {unused[0]!r}. It uses {', '.join(USES[job])}.")


def checked(job: str, settings: Settings | None, **counts: int | None) -> Settings:
    """The job's settings, once it is clear that it would ignore no change to their profile."""
    for name, count in counts.items():
        if count is not None and count < 1:
            raise ShelflabError(f"{name} must be at least 1, not {count}.")
    settings = settings or load_settings(PROFILE)
    refuse_unused(job, [name for name, usual in load_settings(settings.profile) if getattr(settings, name) != usual])
    return settings


def as_table(source: Source | Sequence[Listing] | Sequence[Query]) -> Source:
    """What the readers returned may be handed back in."""
    return pd.DataFrame(source) if isinstance(source, list | tuple) else source


def catalogue_columns(columns: Columns | None) -> Columns:
    """One mapping serves both files, since they share none of our names."""
    return {name: heading for name, heading in (columns or {}).items() if name not in QUERIES.headings}


def catalogue_rows(source: Source | Sequence[Listing], columns: Columns | None, encoding: str | None) -> list[Row]:
    return list(listing_rows(as_table(source), catalogue_columns(columns), encoding=encoding))


def query_rows(source: Source | Sequence[Query], columns: Columns | None, encoding: str | None) -> list[Row]:
    own = {name: heading for name, heading in (columns or {}).items() if name in QUERIES.headings}
    return list(read_rows(as_table(source), QUERIES, own, encoding=encoding))


def say_how_long(job: str, count: int, noun: str, settings: Settings, roles: Collection[str]) -> None:
    embedded = any(settings.models[name].embedded for _, name in chat_roles(settings, roles))
    seconds = 20 + count * SECONDS[job][not embedded] * runtime.slowness()
    print(f"{counted(count, noun)}: about {duration(seconds)} on two cores. Run it again to resume.", file=sys.stderr)


def budget(name: str, settings: Settings, roles: Collection[str], out: Path | None) -> AbstractContextManager[None]:
    """Try the roles, and charge the block to the job's own account. Jobs with the same name and output share one."""
    return charged(prepare(settings.model_copy(update={"out": str(Path(out or settings.out, f"{name} job"))}), roles))


def work[T, R](
    function: Callable[[T], R], items: Sequence[T], limit: int | None, noun: str
) -> tuple[list[R], list[str]]:
    """The results for the first `limit` items and, if that leaves some, a note of how long all would take.

    The first item goes alone, so that loading the models is not taken for the pace.
    """
    first, *rest = items[:limit]
    with progress_bar(counted(1 + len(rest), noun), 1 + len(rest), unit=noun) as bar:
        started = time.monotonic()
        results = overlap(function, [first])
        bar.update()
        if rest:
            started = time.monotonic()
        for wave in batched(rest, WAVE, strict=False):
            results += overlap(function, wave)
            bar.update(len(results) - bar.n)
    if len(results) == len(items):
        return results, []
    whole = duration((time.monotonic() - started) / max(1, len(rest)) * len(items))
    trial = f"A trial on {len(results):,} of {counted(len(items), noun)}."
    return results, [f"{trial} At this pace, all would take about {whole}."]
