"""The handbook: GLOBE's memory of which edits help."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from shelflab.display import table_html
from shelflab.errors import ShelflabError
from shelflab.files import write_text
from shelflab.types import Field

HANDBOOKS = Path(__file__).parents[1] / "handbooks"
MOST_OFFERED = 60  # keeps an editor's prompt bounded however long training runs


@dataclass(frozen=True)
class Behavior:
    """One edit in plain English, the fields that it may touch, and its track record."""

    id: str
    name: str
    instruction: str
    fields: tuple[Field, ...]
    conflicts: tuple[str, ...] = ()
    helpful: int = 0
    harmful: int = 0
    neutral: int = 0
    version: int = 1
    active: bool = True
    effect: float | None = None  # its own share of the rank gain, where a method estimates that

    @property
    def uses(self) -> int:
        return self.helpful + self.harmful + self.neutral

    @property
    def score(self) -> int:
        return self.helpful - self.harmful

    @property
    def promise(self) -> float:
        """Its score for each use, counting one extra use of each outcome so that a short record says little."""
        return self.score / (self.uses + 3) if self.effect is None else self.effect

    def conflicts_with(self, other: Behavior) -> bool:
        return other.id in self.conflicts or self.id in other.conflicts


@dataclass(frozen=True)
class Handbook:
    behaviors: tuple[Behavior, ...]
    format: Literal[1] = 1

    @property
    def active(self) -> list[Behavior]:
        """What an editor is offered, the most promising first."""
        return sorted((b for b in self.behaviors if b.active), key=lambda b: -b.promise)[:MOST_OFFERED]

    def __getitem__(self, id: str) -> Behavior:
        return {behavior.id: behavior for behavior in self.behaviors}[id]

    def updated(self, changed: Iterable[Behavior]) -> Handbook:
        """With these behaviors in place of those that have their ids, or else added. Nothing is deleted."""
        return replace(self, behaviors=tuple({b.id: b for b in (*self.behaviors, *changed)}.values()))

    def to_json(self) -> str:
        return TypeAdapter(Handbook).dump_json(self, indent=1).decode() + "\n"

    def save(self, path: str | Path) -> None:
        write_text(Path(path), self.to_json())

    @staticmethod
    def from_json(text: str) -> Handbook:
        return TypeAdapter(Handbook).validate_json(text)

    @staticmethod
    def load(path: str | Path) -> Handbook:
        try:
            handbook = Handbook.from_json(Path(path).read_text(encoding="utf-8-sig"))
        except ValidationError as error:
            first = min(error.errors(), key=lambda problem: problem["loc"] != ("format",))
            place = ".".join(map(str, first["loc"]))
            raise ShelflabError(f"{path} is not a handbook in format 1. {place}: {first['msg']}.") from None
        except (OSError, UnicodeError) as error:
            raise ShelflabError(f"Could not read the handbook {path}: {error}") from None
        if len({behavior.id for behavior in handbook.behaviors}) < len(handbook.behaviors):
            raise ShelflabError(f"Two behaviors in {path} have the same id. Give each its own.")
        return handbook

    def _repr_html_(self) -> str:
        header = ["id", "version", "instruction", "fields", "helpful", "harmful", "neutral", "active"]
        rows = [
            [b.id, b.version, b.instruction, ", ".join(b.fields), b.helpful, b.harmful, b.neutral, b.active]
            for b in self.behaviors
        ]
        return table_html(header, rows)


# The nine general methods of GEO (arXiv 2311.09735), worded for product listings.
SEED_HANDBOOK = Handbook.load(HANDBOOKS / "starting.json")
