"""Usage counts, such as calls, tokens and dollars, for each role and model."""

import threading
from collections import Counter, defaultdict

_lock = threading.Lock()
_rows: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)


def note(role: str, model: str, **counts: float) -> None:
    """Add to a role's counts, such as `calls`, `cached`, `tokens_in` and `tokens_out`."""
    with _lock:
        _rows[role, model].update(counts)


def snapshot() -> dict[tuple[str, str], Counter[str]]:
    """The counts so far in this process, by role and model."""
    with _lock:
        return {key: counts.copy() for key, counts in _rows.items()}


def since(start: dict[tuple[str, str], Counter[str]]) -> list[dict[str, object]]:
    """One row for each role and model used after the snapshot `start`."""
    used = {key: counts - start.get(key, Counter()) for key, counts in sorted(snapshot().items())}
    return [{"role": role, "model": model, **counts} for (role, model), counts in used.items() if counts]
