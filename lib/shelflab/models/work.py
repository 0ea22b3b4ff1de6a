"""Count the model work that a method would need if it ran alone, from an empty cache.

Work is counted in tokens of a language model. A smaller model's token counts for less, in proportion to its size.
Each distinct request counts once, whether or not the cache answered it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from math import fsum

from shelflab.models.pretrained import BILLIONS, SMOLLM3

CHARACTERS = 4  # per token: an estimate, since a cached reply has no token count


@dataclass(eq=False)
class Meter:
    requests: dict[tuple[str, int], float] = field(default_factory=dict)  # the work of each, by its role and hash

    @contextmanager
    def running(self) -> Iterator[Meter]:
        """Count all that is asked within this block, by the threads that it starts too."""
        with _running.set((*_running.get(), self)):
            yield self

    def _of(self, role: str) -> list[float]:
        return [work for (asker, _), work in list(self.requests.items()) if role in ("", asker)]

    def calls(self, role: str = "") -> int:
        return len(self._of(role))

    def work(self, role: str = "") -> float:
        return fsum(self._of(role))


_running: ContextVar[tuple[Meter, ...]] = ContextVar("running", default=())


def note(role: str, model: str, text: str, draw: object = None) -> None:
    """A model has read or written `text`. `draw` tells apart several samples of one prompt."""
    work = len(text) / CHARACTERS * BILLIONS.get(model, BILLIONS[SMOLLM3]) / BILLIONS[SMOLLM3]
    for meter in _running.get():
        meter.requests[role, hash((model, text, draw))] = work
