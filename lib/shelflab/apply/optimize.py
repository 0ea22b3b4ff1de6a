"""Apply a frozen handbook to a catalogue."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from shelflab.apply import job, output
from shelflab.apply.edits import Edit, edit_row
from shelflab.data.columns import Columns, Row
from shelflab.data.readers import listing_of, query_of
from shelflab.data.sheets import Source
from shelflab.data.types import FIELDS, Listing, Query
from shelflab.errors import ShelflabError
from shelflab.globe import Handbook
from shelflab.profiles import Settings, load_settings
from shelflab.study.globe.cast import editor as cast_editor
from shelflab.study.optagent.cast import engine as cast_engine
from shelflab.text import counted

HANDBOOKS = Path(__file__).parents[1] / "handbooks"


def optimize(
    catalogue: "Source | Sequence[Listing]",
    queries: "Source | Sequence[Query] | None" = None,
    *,
    out: str | Path | None = None,
    handbook: Handbook | str | Path | None = None,
    settings: Settings | None = None,
    columns: Columns | None = None,
    limit: int | None = None,
    matches: int = 1,
    title_limit: int = 200,
) -> output.Outcome:
    """One rewrite for each listing that has a query or, with no `queries`, for every listing.

    A query that names no listing goes to its first `matches` search results. With `out`, a .csv or .xlsx
    file, the table is written there and the report beside it. `settings` picks the editor.
    """
    settings, path = settings or load_settings(), Path(out).expanduser() if out else None
    job.check_counts(limit=limit, matches=matches, title_limit=title_limit)
    if path:
        output.check_out(path, [catalogue, queries, handbook])
    rows = {row.required("id"): row for row in job.catalogue_rows(catalogue, columns)}
    listings = [listing_of(row) for row in rows.values()]
    book = _handbook(handbook, blind=queries is None)
    wanted: dict[str, list[str]] = {id: [] for id in rows}
    unmatched: list[str] = []
    if queries is not None:
        wanted, unmatched = assign(job.query_rows(queries, columns), listings, settings.engine, matches)
    editor = cast_editor(settings)

    def edit(id: str) -> Edit:
        return edit_row(rows[id], wanted[id], book, editor, title_limit, settings.guard)

    with job.budget("optimize", settings, ["editor"], path):
        edits, trial = job.work(edit, list(wanted), limit, "listing")
    if all(edit.failure for edit in edits):
        raise ShelflabError(f"The editor gave no usable reply for any listing: {edits[0].failure}")
    summary = [*_summary(edits, len(rows) - len(wanted), unmatched, settings), *trial]
    outcome = _outcome(edits, summary, book, unmatched)
    if path:
        outcome.save(path)
    return outcome


def _handbook(choice: Handbook | str | Path | None, blind: bool) -> Handbook:
    shipped = HANDBOOKS / ("query_blind.json" if blind else "best.json")
    if choice is None and blind and not shipped.exists():
        raise ShelflabError(
            "Give the queries that these listings should rank for: --queries FILE, with a `query` column. "
            "Editing without the query gave no measured gain (see docs/results.md)."
        )
    return choice if isinstance(choice, Handbook) else Handbook.load(choice or shipped)


def assign(
    rows: Sequence[Row], listings: Sequence[Listing], engine: str, matches: int
) -> tuple[dict[str, list[str]], list[str]]:
    """The distinct queries of each listing that has any, in catalogue order; and those that found none."""
    queries = [query_of(row) for row in rows]
    wanted: dict[str, dict[str, None]] = {listing.id: {} for listing in listings}
    for row, query in zip(rows, queries, strict=True):
        if query.listing_id in wanted:
            wanted[query.listing_id][query.text] = None
        elif query.listing_id:
            row.fail(
                f"the catalogue has no listing {query.listing_id!r}; its ids look like {listings[0].id!r}. "
                "Correct it, or leave it empty to have the query matched by search."
            )
    unnamed = dict.fromkeys(query.text for query in queries if not query.listing_id)
    unmatched = []
    if unnamed:
        search = cast_engine(engine, listings).search
        for text in unnamed:
            found = search(text, matches)
            unmatched += [] if found else [text]
            for listing in found:
                wanted[listing.id][text] = None
    if not any(wanted.values()):
        raise ShelflabError(
            f"No query in {rows[0].source} finds a listing. Add a listing_id column, "
            "or give the catalogue that these queries are for."
        )
    return {id: list(texts) for id, texts in wanted.items() if texts}, unmatched


def _summary(edits: Sequence[Edit], left_out: int, unmatched: Sequence[str], settings: Settings) -> list[str]:
    changed = Counter(name for edit in edits for name in edit.changed)
    refused = sum(len(edit.revision.refused) for edit in edits)
    failed = sum(bool(edit.failure) for edit in edits)
    declined = sorted({id for edit in edits for id in edit.revision.declined})
    fields = ", ".join(f"{name} {changed[name]:,}" for name in FIELDS)
    sentences: Mapping[str, object] = {
        f"Rewrote {sum(bool(edit.changed) for edit in edits):,} of {counted(len(edits), 'listing')} "
        f"with the {settings.editor} editor ({fields}).": True,
        f"The guard and the other checks put back {counted(refused, 'field')}.": settings.guard,
        "The guard was off, so nothing checked that these rewrites are faithful.": not settings.guard,
        f"Left out {counted(left_out, 'listing')} that no query names or finds.": left_out,
        f"{counted(len(unmatched), 'query')} found no listing.": unmatched,
        f"The editor gave no usable reply for {counted(failed, 'listing')}, left unchanged.": failed,
        f"This editor cannot carry out {', '.join(declined)}; a chat editor may.": declined,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def _outcome(edits: Sequence[Edit], summary: list[str], handbook: Handbook, unmatched: Sequence[str]) -> output.Outcome:
    uses = Counter(id for edit in edits for id in edit.revision.behaviors)
    report = output.render(
        "optimize.html",
        summary=summary,
        behaviors={id: handbook[id] for id, _ in uses.most_common()},
        uses=uses,
        edits=[edit for edit in edits if edit.changed or edit.notes],
        unmatched=unmatched,
    )
    return output.Outcome(pd.DataFrame([edit.record() for edit in edits]), summary, report)
