"""Propose edits to a catalogue's listings, with a frozen handbook."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

import pandas as pd

from shelflab import cast, globe
from shelflab.apply import job, matching, output
from shelflab.apply.cells import shown, with_opening
from shelflab.apply.edits import MOST_QUERIES, Desk, Edit
from shelflab.data.columns import Columns, Row
from shelflab.data.readers import is_live, listing_of
from shelflab.data.resave import room
from shelflab.data.sheets import Source
from shelflab.errors import ShelflabError
from shelflab.globe.handbook import HANDBOOKS, Handbook
from shelflab.globe.seller_editor import SellerEditor
from shelflab.profiles import Settings
from shelflab.text import counted
from shelflab.types import FIELDS, Field, Listing, Query

RIVALS = 9


def optimize(
    catalogue: Source | Sequence[Listing],
    queries: Source | Sequence[Query],
    *,
    out: str | Path | None = None,
    fields: str | Sequence[str] = FIELDS,
    handbook: Handbook | str | Path | None = None,
    settings: Settings | None = None,
    columns: Columns | None = None,
    encoding: str | None = None,
    limit: int | None = None,
    matches: int = 1,
    title_limit: int = 200,
) -> output.Outcome:
    """One row for each listing that has a query, with its text and rank before and after.

    A query that names no listing goes to at most `matches` that the judge accepts. With `out`, a .csv or .xlsx
    file, the table is written there and the report beside it. `settings` picks the editor and the ranker.
    """
    settings = job.checked("optimize", settings, limit=limit, matches=matches, title_limit=title_limit)
    allowed, path = _fields(fields), Path(out).expanduser() if out else None
    if path:
        output.check_out(path, [catalogue, queries, handbook])
    rows = {row.required("id"): row for row in job.catalogue_rows(catalogue, columns, encoding)}
    live = {name: listing_of(row) for name, row in rows.items() if is_live(row)}
    named, unnamed = matching.by_name(job.query_rows(queries, columns, encoding), list(rows))
    desk = desk_for(settings, handbook, title_limit)
    if not any(name in behavior.fields for behavior in desk.handbook.active for name in allowed):
        raise ShelflabError(f"The handbook has no active rule for {' or '.join(allowed)}. See docs/your-data.md.")
    roles = ["editor", "ranker", *["shopper"] * bool(unnamed)]
    job.say_how_long("optimize", min(limit or len(live), len(named) + len(unnamed)), "listing", settings, roles)
    search = cast.engine(settings, list(live.values()), RIVALS + matches).search

    def edit(name: str) -> Edit:
        found = {query: search(query, RIVALS + 1) for query in wanted[name][:MOST_QUERIES]}
        rivals = {query: [other for other in page if other.id != name][:RIVALS] for query, page in found.items()}
        return desk.edit(live[name], rivals, _editable(rows[name], live[name], allowed))

    with job.budget("optimize", settings, roles, path):
        judge = partial(matching.accepted, search, cast.shopper(settings), matches)
        wanted, unmatched = matching.assign(named, unnamed, judge, list(live))
        edits, trial = job.work(edit, list(wanted), limit, "listing") if wanted else ([], [])
    if edits and all(edit.failure for edit in edits):
        raise ShelflabError(f"No listing could be edited. {edits[0].failure}")
    summary = [*_summary(edits, len(live) - len(wanted), len(rows) - len(live), unmatched, settings), *trial]
    table = pd.DataFrame([_record(edit, rows[edit.before.id]) for edit in edits], columns=COLUMNS)
    uses = Counter(desk.handbook[name] for edit in edits for name in edit.behaviors)
    best_first = sorted(edits, key=lambda edit: (-edit.gain, not edit.texts))
    report = output.render("optimize.html", summary=summary, edits=best_first, uses=uses, unmatched=unmatched)
    outcome = output.Outcome(table, summary, report)
    if path:
        outcome.save(path)
    return outcome


def _fields(fields: str | Sequence[str]) -> list[str]:
    names = fields.lower().replace(",", " ").split() if isinstance(fields, str) else list(fields)
    if not names or not set(names) <= set(FIELDS):
        raise ShelflabError(f"fields must be one or more of {', '.join(FIELDS)}, not {fields!r}.")
    return names


def desk_for(settings: Settings, handbook: Handbook | str | Path | None, title_limit: int = 200) -> Desk:
    """Each kind of editor ships with the behaviors that were measured with it."""
    fast = partial(globe.LocalEditor, title_limit)
    editor = cast.role("editor", settings.editor, settings, SellerEditor, {"local": fast})
    if not isinstance(handbook, Handbook):
        handbook = Handbook.load(handbook or HANDBOOKS / ("fast.json" if settings.editor == "local" else "best.json"))
    return Desk(handbook, editor, cast.ranker(settings.ranker, settings), title_limit, settings.guard)


def _editable(row: Row, listing: Listing, allowed: Sequence[str]) -> list[Field]:
    """The title, and one field for an opening: the bullets if there are some and more fit, or else the description."""
    fits = len(shown(row, "features").splitlines()) < (room(row) or math.inf)
    order: list[Field] = ["features", "description"] if listing.features else ["description", "features"]
    places = [name for name in order if name in allowed and name in row.values and (fits or name != "features")]
    return [*(name for name in FIELDS[:1] if name in allowed), *places[:1]]


COLUMNS = ["id", "query", *FIELDS, "behaviors", "changed", "notes", *(f"{name}_before" for name in FIELDS)]
COLUMNS += ["rank_before", "rank_after", "accept"]


def _record(edit: Edit, row: Row) -> list[object]:
    before = {name: shown(row, name) for name in FIELDS}
    new = {
        name: text if name == "title" else with_opening(before[name], text, name) for name, text in edit.texts.items()
    }
    ranks = [round(fmean(ranks), 2) if ranks else math.nan for ranks in (edit.ranks_before, edit.ranks_after)]
    about = ", ".join(dict.fromkeys(edit.behaviors)), ", ".join(new), "\n".join([*edit.notes, edit.failure]).strip()
    texts = (before | new).values()
    return [edit.before.id, "\n".join(edit.queries), *texts, *about, *before.values(), *ranks, "yes" if new else "no"]


def _summary(
    edits: Sequence[Edit], left_out: int, drafts: int, unmatched: Sequence[str], settings: Settings
) -> list[str]:
    changed = Counter(name for edit in edits for name in edit.texts)
    edited, failed = sum(bool(edit.texts) for edit in edits), sum(bool(edit.failure) for edit in edits)
    declined = sorted({name for edit in edits for name in edit.declined})
    openings, gain = changed.total() - changed["title"], fmean([edit.gain for edit in edits] or [0])
    sentences = {
        f"{sum(edit.gain > 0 for edit in edits):,} of {counted(len(edits), 'listing')} rose in the {settings.ranker} "
        f"ranker, and none fell. The mean gain is {gain:.2f} places.": True,
        f"The {settings.editor} editor changed {counted(edited, 'listing')}: {counted(changed['title'], 'title')} "
        f"and {counted(openings, 'opening')}. It found no safe edit for the others.": True,
        "The guard was off, so nothing checked that these edits are true.": not settings.guard,
        f"Left out {counted(left_out, 'listing')} with no query.": left_out,
        f"Left alone {counted(drafts, 'product')} not on sale, such as drafts.": drafts,
        f"{counted(len(unmatched), 'query')} matched no product that the judge accepts.": unmatched,
        f"A model gave no usable reply for {counted(failed, 'listing')}.": failed,
        f"This editor cannot carry out {', '.join(declined)}; a language model may.": declined,
    }
    return [sentence for sentence, applies in sentences.items() if applies]
