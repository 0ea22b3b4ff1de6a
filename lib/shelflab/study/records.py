"""Run an experiment, or reuse its records if nothing that made them has changed."""

import json
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from shelflab.errors import ShelflabError
from shelflab.files import replacing, write_text
from shelflab.models import cache, ledger
from shelflab.profiles import Settings
from shelflab.study.fingerprint import changes, fingerprint, paper_of

FORMAT = 1
Records = dict[str, pd.DataFrame]
Experiment = Callable[[Settings], Records]


def folder(kind: str, settings: Settings) -> Path:
    """Where a profile's `results` or `figures` go."""
    return Path(settings.out) / kind / Path(settings.profile).stem


def recomputed() -> Path:
    """A folder that only the cache of a `--fresh` run has. It names the experiments recomputed so far."""
    return cache.directory() / "recomputed"


def read_manifest(home: Path) -> dict[str, Any] | None:
    if not (home / "manifest.json").exists():
        return None
    manifest = json.loads((home / "manifest.json").read_text(encoding="utf-8"))
    if manifest["format"] > FORMAT:
        raise ShelflabError(f"{home} holds records in format {manifest['format']}. Upgrade shelflab to read them.")
    return manifest


def _read(home: Path, manifest: dict[str, Any]) -> Records:
    return {part: pd.read_parquet(home / f"{part}.parquet") for part in manifest["parts"]}


def _compute(experiment: Experiment, settings: Settings, home: Path, made_from: dict[str, Any]) -> dict[str, Any]:
    started, counts = time.monotonic(), ledger.snapshot()
    records = experiment(settings)
    (home / "manifest.json").unlink(missing_ok=True)  # so that a half-written set is never taken as current
    for part, frame in records.items():
        with replacing(home / f"{part}.parquet") as scratch:
            frame.to_parquet(scratch, compression="zstd", index=False)
    manifest = {"format": FORMAT, "fingerprint": made_from, "parts": list(records)}
    manifest |= {"seconds": round(time.monotonic() - started), "ledger": ledger.since(counts)}
    write_text(home / "manifest.json", json.dumps(manifest, indent=1) + "\n")
    return manifest


def load(experiment: Experiment, settings: Settings) -> tuple[Records, str]:
    """An experiment's records, and a warning if they are stale. That takes `redraw`, which reads them as they are."""
    name = f"{paper_of(experiment)}_{experiment.__name__}"
    home = folder("results", settings) / "records" / name
    manifest, stale = read_manifest(home), ""
    if not settings.redraw:
        current = fingerprint(experiment, settings)
        owed = recomputed().is_dir() and not (recomputed() / name).exists()
        if owed or manifest is None or manifest["fingerprint"] != current:
            manifest = _compute(experiment, settings, home, current)
        if owed:
            (recomputed() / name).touch()
    elif manifest is None:
        raise ShelflabError(f"There are no records in {home} to redraw. Run without --redraw first.")
    elif changed := changes(manifest["fingerprint"], experiment, settings):
        stale = f"Stale records: the {' and '.join(changed)} changed since {name} ran."
        warnings.warn(stale, stacklevel=1)
    return _read(home, manifest), stale


def run(experiment: Experiment, settings: Settings) -> Records:
    """The records alone, for a caller that draws nothing from them."""
    return load(experiment, settings)[0]


def peer(name: str, beside: str, settings: Settings) -> Records:
    """Records that a benchmark left, if the same settings, data and library made the records `beside`."""
    home = folder("results", settings) / "records"
    theirs, ours = read_manifest(home / name), read_manifest(home / beside)
    unnamed = {"experiment": ""}
    if theirs and ours and theirs["fingerprint"] | unnamed == ours["fingerprint"] | unnamed:
        return _read(home / name, theirs)
    return {}
