"""Evolve a file of queries against a catalogue."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from shelflab import optagent
from shelflab.apply import job, output
from shelflab.data.columns import Columns
from shelflab.data.readers import listing_of, query_of
from shelflab.data.sheets import Source
from shelflab.data.types import Listing, Query
from shelflab.errors import ShelflabError
from shelflab.models.parallel import overlap
from shelflab.profiles import Settings, load_settings
from shelflab.study.optagent import cast
from shelflab.study.spending import OPTAGENT
from shelflab.text import counted


@dataclass(frozen=True)
class Rewrite:
    """A fitness is NaN if the shoppers gave no usable reply."""

    query: str
    rewrite: str
    fitness_before: float
    fitness_after: float
    results_before: Sequence[Listing]
    results_after: Sequence[Listing]
    failed_calls: int

    @property
    def changed(self) -> bool:
        return self.rewrite != self.query

    def record(self) -> dict[str, object]:
        return {
            "query": self.query,
            "rewrite": self.rewrite,
            "fitness_before": round(self.fitness_before, 4),
            "fitness_after": round(self.fitness_after, 4),
            "results_before": "\n".join(listing.id for listing in self.results_before),
            "results_after": "\n".join(listing.id for listing in self.results_after),
        }


def rewrite(
    queries: "Source | Sequence[Query]",
    catalogue: "Source | Sequence[Listing]",
    *,
    out: str | Path | None = None,
    settings: Settings | None = None,
    columns: Columns | None = None,
    limit: int | None = None,
) -> output.Outcome:
    """The best rewrite of each query, which is the query itself unless another finds better products.

    With `out`, a .csv or .xlsx file, the table is written there and the report beside it. `settings`
    picks the shoppers, the rewriter and the search engine.
    """
    settings, path = settings or load_settings(), Path(out).expanduser() if out else None
    job.check_counts(limit=limit)
    if path:
        output.check_out(path, [queries, catalogue])
    texts = [query_of(row).text for row in job.query_rows(queries, columns)]
    listings = [listing_of(row) for row in job.catalogue_rows(catalogue, columns)]
    indexing = f"Indexing {counted(len(listings), 'listing')}"
    distinct = list(dict.fromkeys(texts))
    with job.budget("rewrite", settings, OPTAGENT, path):
        (roles,) = overlap(lambda catalogue: cast.roles(settings, catalogue), [listings], progress=indexing)
        rewrites, trial = job.work(lambda text: improve(text, roles, settings.seed), distinct, limit, "query")
    if all(math.isnan(r.fitness_before) for r in rewrites):
        raise ShelflabError("The shoppers gave no usable reply for any query. Try another model as the shopper.")
    summary = [*_summary(rewrites, settings), *trial]
    records = {r.query: r.record() for r in rewrites}
    table = pd.DataFrame([records[text] for text in texts if text in records])
    outcome = output.Outcome(table, summary, output.render("rewrite.html", summary=summary, rewrites=rewrites))
    if path:
        outcome.save(path)
    return outcome


def improve(query: str, roles: optagent.Roles, seed: int) -> Rewrite:
    """The winner of an evolution must beat the query once more, before fresh shoppers, to replace it."""
    evolution = optagent.evolve_plus(query, roles, seed)
    best = evolution.best.text
    before, after = optagent.rescore(query, [query, best], roles, seed)
    if not after > before:
        best, after = query, before
    pages = roles.results(query), roles.results(best)
    return Rewrite(query, best, before, after, *pages, evolution.cost.failed_calls)


def _summary(rewrites: Sequence[Rewrite], settings: Settings) -> list[str]:
    empty_before = sum(not r.results_before for r in rewrites)
    empty_after = sum(not r.results_after for r in rewrites)
    failed = sum(r.failed_calls for r in rewrites)
    means = pd.DataFrame([(r.fitness_before, r.fitness_after) for r in rewrites]).mean()
    sentences = {
        f"Rewrote {sum(r.changed for r in rewrites):,} of {counted(len(rewrites), 'query')} "
        f"with the {settings.rewriter} rewriter.": True,
        f"Mean fitness, as the {settings.shopper} shoppers judge it, went from {means[0]:.3f} to {means[1]:.3f}.": True,
        f"{counted(empty_before, 'query')} found nothing as typed, and {empty_after:,} after.": empty_before,
        f"{counted(failed, 'model call')} gave no usable reply.": failed,
    }
    return [sentence for sentence, applies in sentences.items() if applies]
