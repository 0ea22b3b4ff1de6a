"""One episode: edit the target, then see where the ranker puts it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from shelflab import guard
from shelflab.display import diff_html, paragraph_html
from shelflab.errors import FailedCall
from shelflab.globe.handbook import Behavior, Handbook
from shelflab.types import FIELDS, Field, Listing, Slate


@dataclass(frozen=True)
class Draft:
    """What an editor hands in: its rewrite, the behaviors that it says it used, and any that it could not."""

    listing: Listing
    behaviors: Sequence[str] = ()
    declined: Sequence[str] = ()


class Editor(Protocol):
    def draft(self, query: str, listing: Listing, behaviors: Sequence[Behavior]) -> Draft:
        """Pick behaviors and apply them. They come with the most promising first."""


class Ranker(Protocol):
    def rank(self, query: str, listings: Sequence[Listing]) -> Sequence[int]:
        """The positions of `listings`, best first."""


@dataclass(frozen=True)
class Revision:
    """A draft after the checks, with the fields that they put back."""

    listing: Listing
    behaviors: tuple[str, ...] = ()
    declined: tuple[str, ...] = ()
    out_of_scope: tuple[Field, ...] = ()
    refused: Mapping[Field, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Episode:
    """Ranks count from 0. They are None if a model call failed."""

    slate: Slate
    revision: Revision
    order: tuple[int, ...] = ()  # the ranking before the edit
    before: int | None = None
    after: int | None = None

    @property
    def failed(self) -> bool:
        return self.after is None

    @property
    def gain(self) -> float:
        return float("nan") if self.before is None or self.after is None else self.before - self.after

    @property
    def changed(self) -> set[Field]:
        return changed_fields(self.slate.target, self.revision.listing)

    def _repr_html_(self) -> str:
        lines = [f"Query: {self.slate.query}", f"Behaviors: {', '.join(self.revision.behaviors) or 'none'}"]
        lines += ["A model call failed" if self.failed else f"Rank {self.before} → {self.after}, gain {self.gain:+}"]
        lines += [f"The guard put back the {name}: {'; '.join(why)}" for name, why in self.revision.refused.items()]
        return paragraph_html("\n".join(lines)) + diff_html(self.slate.target, self.revision.listing)


def changed_fields(before: Listing, after: Listing) -> set[Field]:
    return {name for name in FIELDS if getattr(before, name) != getattr(after, name)}


def _permitted(reported: Sequence[str], offered: Sequence[Behavior]) -> tuple[list[Behavior], set[Field]]:
    """The reported behaviors that may stand, and the fields that they open.

    Of two in conflict, the first reported stands. The other's fields are closed, since its edit is in them.
    """
    known = {behavior.id: behavior for behavior in offered}
    used: list[Behavior] = []
    closed: set[Field] = set()
    for behavior in (known[name] for name in dict.fromkeys(reported) if name in known):
        if any(map(behavior.conflicts_with, used)):
            closed.update(behavior.fields)
        else:
            used.append(behavior)
    return used, {name for behavior in used for name in behavior.fields} - closed


def edit(query: str, listing: Listing, handbook: Handbook, editor: Editor, guarded: bool = True) -> Revision:
    """Ask the editor, and trust nothing: scope, conflicts and faithfulness are enforced here."""
    offered = handbook.active
    draft = editor.draft(query, listing, offered) if offered else Draft(listing)
    used, scope = _permitted(draft.behaviors, offered)
    rewrite = replace(listing, **{name: getattr(draft.listing, name) for name in scope})
    rewrite, refused = guard.enforce(listing, rewrite, query) if guarded else (rewrite, {})
    kept = changed_fields(listing, rewrite)
    return Revision(
        rewrite,
        behaviors=tuple(behavior.id for behavior in used if kept.intersection(behavior.fields)),
        declined=tuple(draft.declined),
        out_of_scope=tuple(sorted(changed_fields(listing, draft.listing) - scope)),
        refused=refused,
    )


def judge(slate: Slate, revision: Revision, ranker: Ranker) -> Episode:
    """Rank the slate before and after. An unchanged listing is not ranked twice, so it gains exactly 0."""
    try:
        order = new_order = tuple(ranker.rank(slate.query, slate.candidates))
        if revision.listing != slate.target:
            new_order = tuple(ranker.rank(slate.query, slate.showing(revision.listing)))
    except FailedCall:
        return Episode(slate, revision)
    if slate.position not in order or slate.position not in new_order:
        return Episode(slate, revision)
    return Episode(slate, revision, order, order.index(slate.position), new_order.index(slate.position))


def play(slate: Slate, handbook: Handbook, editor: Editor, ranker: Ranker, guarded: bool = True) -> Episode:
    try:
        revision = edit(slate.query, slate.target, handbook, editor, guarded)
    except FailedCall:
        return Episode(slate, Revision(slate.target))
    return judge(slate, revision, ranker)
