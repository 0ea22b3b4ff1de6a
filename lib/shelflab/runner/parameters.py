"""Turn `-p NAME VALUE` into settings, and check them before any work starts."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from shelflab.errors import ShelflabError
from shelflab.profiles import Settings
from shelflab.study import fingerprint, inputs

OPTIONS = {"profile", "out", "redraw"}


def _value(name: str, text: str) -> Any:
    """Settings convert their own text. A list, a table, or a free parameter or argument is read as JSON."""
    if text.startswith(("[", "{")) or ".parameters." in name or name.startswith("arguments."):
        with suppress(json.JSONDecodeError):
            return json.loads(text)
    return text


def nested(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Overrides for `load_settings`. A dotted name reaches into a table; the last value given wins."""
    overrides: dict[str, Any] = {}
    for name, text in pairs:
        if name in OPTIONS:
            raise ShelflabError(f"Give {name} as --{name}, not with -p.")
        *parents, last = name.split(".")
        table = overrides
        for parent in parents:
            if not isinstance(table := table.setdefault(parent, {}), dict):
                raise ShelflabError(f"Cannot set {name!r}, since {parent!r} was given a single value.")
        table[last] = _value(name, text)
    return overrides


def check(settings: Settings) -> None:
    """Refuse settings that name a missing file, or a role that cannot be imported."""
    inputs.own_files(settings)
    for path in fingerprint.import_paths(settings):
        inputs.imported(path)
