"""Evolve a file of queries against a catalogue."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import pandas as pd

from shelflab import cast, optagent
from shelflab.apply import job, output
from shelflab.apply import trec as trec_files
from shelflab.apply.meaning import Faithful, respelled
from shelflab.data.columns import Columns
from shelflab.data.readers import is_live, listing_of, query_of, read_labels
from shelflab.data.sheets import Source
from shelflab.errors import FailedCall, ShelflabError
from shelflab.models.parallel import overlap
from shelflab.optagent.metrics import ndcg10
from shelflab.optagent.roles import TOP
from shelflab.profiles import Settings
from shelflab.spending import OPTAGENT
from shelflab.text import counted
from shelflab.types import Listing, Query


@dataclass(frozen=True)
class Rewrite:
    """A fitness is NaN if the shoppers gave no usable reply."""

    query: str
    rewrite: str
    fitness_before: float
    fitness_after: float
    results_before: Sequence[Listing]
    results_after: Sequence[Listing]
    judged: Mapping[str, float]  # each result's gain by the shopper at temperature 0: 1, 0.5 or 0
    failed_calls: int

    @property
    def changed(self) -> bool:
        return self.rewrite != self.query

    def ndcg(self, gains: Mapping[str, float]) -> list[float]:
        """nDCG@10 before and after. As in trec_eval, it is 0 if nothing is relevant, and missing with no judgment."""
        scores = [ndcg10(_ids(page), gains) for page in (self.results_before, self.results_after)]
        return [0.0 if gains and math.isnan(score) else score for score in scores]

    def record(self, labels: trec_files.Gains) -> dict[str, object]:
        before, after = self.ndcg(labels.get(self.query, {}))
        return {
            "query": self.query,
            "rewrite": self.rewrite,
            "fitness_before": round(self.fitness_before, 4),
            "fitness_after": round(self.fitness_after, 4),
            "results_before": "\n".join(_ids(self.results_before)),
            "results_after": "\n".join(_ids(self.results_after)),
            **({"ndcg10_before": round(before, 4), "ndcg10_after": round(after, 4)} if labels else {}),
        }


def _ids(page: Sequence[Listing]) -> list[str]:
    return [listing.id for listing in page]


def rewrite(
    queries: Source | Sequence[Query],
    catalogue: Source | Sequence[Listing],
    *,
    out: str | Path | None = None,
    settings: Settings | None = None,
    columns: Columns | None = None,
    encoding: str | None = None,
    limit: int | None = None,
    trec: bool = False,
) -> output.Outcome:
    """The best rewrite of each query, which is the query itself unless another finds better products.

    With `out`, a .csv or .xlsx file, the table is written there and the report beside it; with `trec`, so are the
    runs and the judgments. `settings` picks the shoppers, the rewriter, the search engine and any labels.
    """
    settings, path = job.checked("rewrite", settings, limit=limit), Path(out).expanduser() if out else None
    if path:
        output.check_out(path, [queries, catalogue, settings.labels], trec_files.paths(path) if trec else [])
    elif trec:
        raise ShelflabError("The TREC files go beside the table, so give `out` too.")
    texts = [query_of(row).text for row in job.query_rows(queries, columns, encoding)]
    listings = [listing_of(row) for row in job.catalogue_rows(catalogue, columns, encoding) if is_live(row)]
    labels = read_labels(settings.labels, None, encoding, job.as_table(queries)) if settings.labels else {}
    _check_overlap(texts, listings, labels)
    distinct = list(dict.fromkeys(texts))
    job.say_how_long("rewrite", len(distinct[:limit]), "query", settings, OPTAGENT)
    with job.budget("rewrite", settings, OPTAGENT, path):
        indexing = f"Indexing {counted(len(listings), 'listing')}"
        (roles,) = overlap(lambda shop: cast.roles(settings, shop, 2 * TOP), [listings], progress=indexing)
        rewrites, trial = job.work(lambda text: improve(text, roles, settings.seed), distinct, limit, "query")
    if all(math.isnan(r.fitness_before) for r in rewrites):
        raise ShelflabError("The shoppers gave no usable reply for any query. Try another model as the shopper.")
    summary = [*_summary(rewrites, labels, settings), *trial]
    records = {r.query: r.record(labels) for r in rewrites}
    table = pd.DataFrame([records[text] for text in texts if text in records])
    outcome = output.Outcome(table, summary, output.render("rewrite.html", summary=summary, rewrites=rewrites))
    if path:
        outcome.save(path)
    if path and trec:
        before = {r.query: _ids(r.results_before) for r in rewrites}
        after = {r.query: _ids(r.results_after) for r in rewrites}
        trec_files.write(path, before, after, {r.query: r.judged for r in rewrites}, labels)
    return outcome


def _check_overlap(queries: Sequence[str], listings: Sequence[Listing], labels: trec_files.Gains) -> None:
    if not (ids := set(_ids(listings))):
        raise ShelflabError("Every product in the catalogue is a draft or archived, so there is nothing to search.")
    if labels and not any(ids & labels.get(query, {}).keys() for query in queries):
        raise ShelflabError("None of the labels is for one of these queries and a listing of this catalogue.")


def improve(query: str, roles: optagent.Roles, seed: int) -> Rewrite:
    """Mend the spelling, and then evolve. Fresh shoppers choose among the query, its respelling and the winner.

    They judge against the respelling, since a small model cannot read through a slip.
    """
    meant = query
    with suppress(FailedCall):
        meant = respelled(query, roles.rewriter.rewrite(query, [], f"{seed}/1"), roles.lexicon.knows)
    one_shopper = replace(roles.rules, temperatures=(0.0,))
    evolution = optagent.evolve(meant, replace(roles, rewriter=Faithful(roles.rewriter), rules=one_shopper), seed)
    panel = optagent.Panel(meant, roles, f"fresh {seed}")
    typed, *rivals = panel.score([optagent.Candidate(text) for text in (query, meant, evolution.best.text)])
    judged = {listing.id: (j.label + 1) / 2 for (listing, shopper), j in panel.judgments.items() if j and shopper == 0}

    def finds(candidate: optagent.Candidate) -> float:
        """Only fully relevant products count, so a page of wrong ones does not beat an empty page."""
        return ndcg10(_ids(roles.results(candidate.text)), {item: gain > 0.75 for item, gain in judged.items()})

    best = max([typed, *(c for c in rivals if finds(c) > finds(typed))], key=lambda candidate: candidate.fitness)
    pages = roles.results(query), roles.results(best.text)
    judged = {item: judged[item] for page in pages for item in _ids(page) if item in judged}
    return Rewrite(query, best.text, typed.fitness, best.fitness, *pages, judged, evolution.cost.failed_calls)


def _change(pairs: Sequence[Sequence[float]]) -> str:
    known = [pair for pair in pairs if not math.isnan(pair[0])]
    before, after = map(fmean, zip(*known, strict=True)) if known else (0, 0)
    return f"went from {before:.4f} to {after:.4f}, over {counted(len(known), 'query')}"


def _summary(rewrites: Sequence[Rewrite], labels: trec_files.Gains, settings: Settings) -> list[str]:
    empty_before = sum(not r.results_before for r in rewrites)
    empty_after = sum(not r.results_after for r in rewrites)
    failed = sum(r.failed_calls for r in rewrites)
    sentences = {
        f"Rewrote {sum(r.changed for r in rewrites):,} of {counted(len(rewrites), 'query')} "
        f"with the {settings.rewriter} rewriter.": True,
        f"On your labels, nDCG@10 {_change([r.ndcg(labels.get(r.query, {})) for r in rewrites])}.": labels,
        f"As the {settings.shopper} shoppers judge the results, mean fitness "
        f"{_change([(r.fitness_before, r.fitness_after) for r in rewrites])}.": True,
        f"On their judgments, nDCG@10 {_change([r.ndcg(r.judged) for r in rewrites])}.": True,
        f"{counted(empty_before, 'query')} found nothing as typed, and {empty_after:,} after.": empty_before,
        f"{counted(failed, 'model call')} gave no usable reply.": failed,
    }
    return [sentence for sentence, applies in sentences.items() if applies]
