"""The Curator: plain code that keeps the books. It alone gives ids and versions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from shelflab.data.types import Field
from shelflab.globe.episode import Episode
from shelflab.globe.handbook import Behavior, Handbook


@dataclass(frozen=True)
class Proposal:
    """A Modify if it names the behavior that it `replaces`, and otherwise an Add."""

    name: str
    instruction: str
    fields: tuple[Field, ...]
    conflicts: tuple[str, ...] = ()
    replaces: str | None = None


def counted(behavior: Behavior, episodes: Sequence[Episode]) -> Behavior:
    """Every behavior applied in an episode shares that episode's direction."""
    gains = [episode.gain for episode in episodes if behavior.id in episode.revision.behaviors]
    return replace(
        behavior,
        helpful=behavior.helpful + sum(gain > 0 for gain in gains),
        harmful=behavior.harmful + sum(gain < 0 for gain in gains),
        neutral=behavior.neutral + sum(gain == 0 for gain in gains),
    )


def credited(handbook: Handbook, episodes: Sequence[Episode]) -> Handbook:
    """Add a batch to every behavior's counts."""
    return handbook.updated(counted(behavior, episodes) for behavior in handbook.behaviors)


def retired(handbook: Handbook, before: Handbook, probation: int = 5) -> Handbook:
    """A behavior whose score is negative after its probation becomes inactive, unless it was just reworded.

    `before` is the handbook before the latest proposals were committed.
    """
    versions = {behavior.id: behavior.version for behavior in before.behaviors}
    failing = [b for b in handbook.behaviors if b.uses >= probation and b.score < 0 and b.version == versions.get(b.id)]
    return handbook.updated(replace(behavior, active=False) for behavior in failing)


def curate(handbook: Handbook, proposals: Sequence[Proposal]) -> Handbook:
    """Commit proposals. A modified behavior keeps its id and its counts."""
    for proposal in proposals:
        ids = {behavior.id for behavior in handbook.behaviors}
        if proposal.replaces is None:
            free = next(name for n in range(1, len(ids) + 2) if (name := f"B{n:03}") not in ids)
            old = Behavior(free, "", "", (), version=0)
        elif proposal.replaces in ids:
            old = handbook[proposal.replaces]
        else:
            continue
        conflicts = tuple(name for name in proposal.conflicts if name in ids and name != old.id)
        new = replace(old, name=proposal.name, instruction=proposal.instruction, fields=proposal.fields)
        handbook = handbook.updated([replace(new, conflicts=conflicts, version=old.version + 1)])
    return handbook
