"""A run's account: the dollars it has spent, and how many of its latest prompts failed.

The dollars are in a file beside the call cache, so the notebooks of a run, and its resumptions, share one.
"""

import sqlite3
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from shelflab.errors import ShelflabError
from shelflab.models.cache import digest, directory, using

FORMAT = 1
WINDOW = 200  # a role's failure rate is taken over this many of its latest prompts
FEW = 5  # fewer failures than this never stop a run
TABLES = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS spent (id INTEGER PRIMARY KEY, dollars REAL);
    INSERT OR IGNORE INTO spent VALUES (0, 0);
"""
LOSS = "The run's spending will count from $0 again, so lower its budget by what it has spent."


class Account:
    def __init__(self, run: str = "", budget: float | None = None) -> None:
        """If `run` is empty, the account is kept in memory and is lost when the process ends."""
        self.run, self.budget = run, budget
        self._file = directory() / f"account-v{FORMAT}-{digest(run)[:16]}.sqlite"
        with using(self._file, LOSS):
            if run:
                self._file.parent.mkdir(parents=True, exist_ok=True)
            place = self._file if run else ":memory:"
            self._db = sqlite3.connect(place, timeout=60, isolation_level=None, check_same_thread=False)
            self._db.executescript(TABLES)
        self._turn = threading.Condition()
        self._in_flight = 0
        self._latest: defaultdict[str, dict[str, str]] = defaultdict(dict)

    @property
    def spent(self) -> float:
        with self._turn, using(self._file, LOSS):
            return max(0, self._db.execute("SELECT dollars FROM spent").fetchone()[0])

    def reserve(self, most: float) -> None:
        """Charge the most that a call can cost before it is sent, so that it counts even if the run is killed."""
        if self.budget is None:
            raise ShelflabError("A paid model needs a budget in dollars. Add -p budget 20, for example.")
        charge = "UPDATE spent SET dollars = dollars + :most WHERE dollars + :most <= :budget"
        with self._turn, using(self._file, LOSS):
            while not self._db.execute(charge, {"most": most, "budget": self.budget}).rowcount:
                if not self._in_flight:
                    raise ShelflabError(
                        f"Stopped at the budget: ${self.spent:.2f} of ${self.budget:g} is spent, and the "
                        "next call could pass it. Every reply is kept. To go on, run again with a larger "
                        "total in -p budget."
                    )
                self._turn.wait()  # calls in flight usually cost less than was reserved for them
            self._in_flight += 1

    def settle(self, reserved: float, cost: float) -> None:
        with self._turn, using(self._file, LOSS):
            self._in_flight -= 1
            self._turn.notify_all()
            self._db.execute("UPDATE spent SET dollars = dollars + ?", [cost - reserved])

    def record(self, who: str, prompt: str, cause: str, limit: float) -> None:
        """Note a prompt's outcome, with no `cause` for a success. Stop the run if too many have failed."""
        with self._turn:
            latest = self._latest[who]
            latest[prompt] = cause
            if len(latest) > WINDOW:
                del latest[next(iter(latest))]
            if not cause:
                return
            failed = [cause for cause in latest.values() if cause]
            if len(failed) >= FEW and len(failed) > limit * len(latest):
                commonest = Counter(failed).most_common()[0][0]
                raise ShelflabError(
                    f"Stopped: {len(failed)} of the last {len(latest)} calls failed for {who}, above its "
                    f"failure_limit of {limit:.0%}. The commonest cause: {commonest}. "
                    "Good replies are kept, and the failed calls are made again when you rerun."
                )


current = ContextVar("account", default=Account())  # noqa: B039  (calls outside any run share it)


@contextmanager
def charging(run: str, budget: float | None) -> Iterator[None]:
    """Charge the block's calls, and those of its threads, to `run`, which may spend `budget` dollars in all."""
    with current.set(Account(run, budget)):
        yield
