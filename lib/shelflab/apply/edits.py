"""One listing's edit: draft it, check it, and keep it only if the ranker prefers it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from shelflab import globe
from shelflab.apply import truth
from shelflab.errors import FailedCall
from shelflab.globe.seller_editor import SellerEditor
from shelflab.guard import tidy
from shelflab.text import sentences
from shelflab.types import FIELDS, Field, Listing

MOST_QUERIES = 5  # of a listing, the first in the file
TRIES = 2  # the most promising behaviors that are tried on the title, and on the opening

Rivals = Mapping[str, Sequence[Listing]]  # for each query, the other products that it finds


@dataclass
class Edit:
    """Ranks count from 1, and there is one for each query."""

    before: Listing
    after: Listing
    queries: Sequence[str]
    ranks_before: Sequence[int] = ()
    ranks_after: Sequence[int] = ()
    texts: dict[Field, str] = field(default_factory=dict)  # the new title, and the opening that was added
    behaviors: list[str] = field(default_factory=list)
    declined: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    failure: str = ""

    @property
    def gain(self) -> float:
        return fmean(self.ranks_before) - fmean(self.ranks_after) if self.ranks_before else 0.0


def with_text(listing: Listing, name: Field, text: str) -> Listing:
    """With a new title, or with one more bullet or sentence in front of the others."""
    if name == "features":
        return replace(listing, features=[text, *listing.features])
    return replace(listing, **{name: text if name == "title" else f"{text}\n{listing.description}".strip()})  # type: ignore[arg-type]


def _text(draft: Listing, name: Field) -> str:
    """All that is taken from a draft: its title, or how its field opens."""
    parts = {"title": [draft.title], "features": draft.features, "description": sentences(draft.description)}
    return "".join(parts[name][:1]).strip()


@dataclass(frozen=True)
class Desk:
    """The roles and limits that are the same for every listing."""

    handbook: globe.Handbook
    editor: SellerEditor | globe.Editor
    ranker: globe.Ranker
    title_limit: int = 200
    guarded: bool = True

    def edit(self, listing: Listing, rivals: Rivals, fields: Sequence[Field]) -> Edit:
        """Try for a better title, and then for an opening if the listing is not yet first."""
        edit, query = Edit(listing, listing, list(rivals)), "; ".join(rivals)
        try:
            edit.ranks_before = edit.ranks_after = [self._places(q, [listing], rivals[q])[0][0] for q in rivals]
            for name in sorted(fields, key=FIELDS.index):
                lacks = tidy.wanted(query, listing.title) if name == "title" else not tidy.opens_on(listing, query)
                if lacks and (name == "title" or max(edit.ranks_after) > 1):
                    self._improve(edit, name, query, rivals)
        except FailedCall as failure:
            edit.failure = str(failure)
        return edit

    def _places(self, query: str, versions: Sequence[Listing], rivals: Sequence[Listing]) -> list[tuple[int, int]]:
        """For each version of a listing: its rank among the rivals, and its place in the ranking of them all."""
        order = list(self.ranker.rank(query, [*versions, *rivals]))
        places = [order.index(n) if n in order else len(order) for n in range(len(versions))]
        return [(1 + sum(other >= len(versions) for other in order[:place]), place) for place in places]

    def _texts(self, query: str, listing: Listing, behavior: globe.Behavior) -> list[str] | None:
        """What the editor writes for the behavior's one field, or None if it cannot carry the behavior out."""
        if isinstance(self.editor, SellerEditor):
            return self.editor.drafts(query, listing, behavior)
        draft = self.editor.draft(query, listing, [behavior])
        return None if draft.declined else [_text(draft.listing, behavior.fields[0])]

    def _drafts(self, edit: Edit, name: Field, query: str) -> dict[str, str]:
        """Each text that is tidy enough to publish, with the behavior that made it."""
        drafts, tries = dict[str, str](), 0
        for behavior in (replace(b, fields=(name,)) for b in self.handbook.active if name in b.fields):
            if tries == TRIES or any(behavior.conflicts_with(self.handbook[used]) for used in edit.behaviors):
                continue
            if (texts := self._texts(query, edit.after, behavior)) is None:
                edit.declined.add(behavior.id)
                continue
            tries += 1
            for text in dict.fromkeys(text.strip() for text in texts):
                if text in ("", _text(edit.after, name)):
                    continue
                if fault := tidy.fault(edit.after, name, text, query, self.title_limit):
                    edit.notes.append(_refusal(name, text, fault))
                else:
                    drafts.setdefault(text, behavior.id)
        return drafts

    def _improve(self, edit: Edit, name: Field, query: str, rivals: Rivals) -> None:
        """Keep the best draft that falls for no query, scores higher for most, and passes the guard.

        An opening is more text to read, so it must gain a place too.
        """
        if not (drafts := self._drafts(edit, name, query)):
            return
        versions = [edit.after, *(with_text(edit.after, name, text) for text in drafts)]
        now, *placed = zip(*(self._places(q, versions, rivals[q]) for q in rivals), strict=True)
        for places, text in sorted(zip(placed, drafts, strict=True), key=lambda pair: sum(p for _, p in pair[0])):
            ranks, version = [rank for rank, _ in places], with_text(edit.after, name, text)
            falls = any(new > old for new, old in zip(ranks, edit.ranks_after, strict=True))
            higher = 2 * sum(new < old for new, old in zip(places, now, strict=True)) > len(rivals)
            if falls or not higher or (name != "title" and ranks == edit.ranks_after):
                edit.notes.append(_refusal(name, text, "the ranker does not prefer it"))
            elif reason := self._objection(edit.before, name, text, query):
                edit.notes.append(_refusal(name, text, reason))
            else:
                edit.after, edit.ranks_after, edit.texts[name] = version, ranks, text
                edit.behaviors.append(drafts[text])
                return

    def _objection(self, listing: Listing, name: Field, text: str, query: str) -> str:
        return truth.objection(listing, with_text(listing, name, text), name, text, query) if self.guarded else ""


def _refusal(name: Field, text: str, reason: str) -> str:
    return f"Not used as the {'title' if name == 'title' else 'opening'}, because {reason}: {text}"
