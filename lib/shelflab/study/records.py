"""Run an experiment, or reuse its records if nothing that they depend on has changed."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from shelflab.errors import ShelflabError
from shelflab.files import replacing, write_text
from shelflab.models import cache, ledger
from shelflab.profiles import Settings
from shelflab.study.fingerprint import fingerprint, paper_of
from shelflab.study.provenance import provenance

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


def manifests(settings: Settings) -> dict[str, dict[str, Any]]:
    """The manifest of each experiment in a profile's folder, oldest first."""
    homes = sorted((folder("results", settings) / "records").glob("*/manifest.json"))
    found = {file.parent.name: read_manifest(file.parent) or {} for file in homes}
    return dict(sorted(found.items(), key=lambda item: item[1].get("provenance", {}).get("started", "")))


def _compute(experiment: Experiment, settings: Settings, home: Path, made_from: dict[str, Any]) -> dict[str, Any]:
    made_by = provenance(paper_of(experiment.__name__), settings)
    started, counts = time.monotonic(), ledger.snapshot()
    records = experiment(settings)
    (home / "manifest.json").unlink(missing_ok=True)  # so that a half-written set is never taken as current
    for part, frame in records.items():
        with replacing(home / f"{part}.parquet") as scratch:
            frame.to_parquet(scratch, compression="zstd", index=False)
    manifest = {"format": FORMAT, "fingerprint": made_from, "provenance": made_by, "parts": list(records)}
    manifest |= {"seconds": round(time.monotonic() - started), "ledger": ledger.since(counts)}
    write_text(home / "manifest.json", json.dumps(manifest, indent=1) + "\n")
    return manifest


def _code_beside(home: Path) -> str:
    """The checksum of the code that made the records which a peer is compared with."""
    if not (code := (read_manifest(home) or {}).get("fingerprint", {}).get("code")):
        raise ShelflabError(f"A peer is compared with the records in {home}. Compute those first, with shelflab run.")
    return code


def load(experiment: Experiment, settings: Settings) -> tuple[Records, dict[str, Any]]:
    """An experiment's records and their manifest. With `redraw` they are read as they are."""
    name = experiment.__name__
    home = folder("results", settings) / "records" / name
    manifest = read_manifest(home)
    if not settings.redraw:
        current = fingerprint(experiment, settings)
        if beside := getattr(experiment, "beside", ""):
            current["beside"] = _code_beside(home.parent / beside)
        owed = recomputed().is_dir() and not (recomputed() / name).exists()
        if owed or manifest is None or manifest["fingerprint"] != current:
            manifest = _compute(experiment, settings, home, current)
        if owed:
            (recomputed() / name).touch()
    elif manifest is None:
        raise ShelflabError(f"There are no records in {home} to redraw. Run without --redraw first.")
    return _read(home, manifest), manifest


def stored(name: str, settings: Settings) -> Records:
    """The records under a name, if there are any, whatever made them."""
    home = folder("results", settings) / "records" / name
    return _read(home, manifest) if (manifest := read_manifest(home)) else {}


def peer(name: str, beside: str, settings: Settings) -> Records:
    """Records that a benchmark left, if they were made for the records `beside`, with the same settings and data."""
    found = manifests(settings)
    if name not in found or beside not in found:
        return {}
    theirs, ours = found[name]["fingerprint"], found[beside]["fingerprint"]
    library = theirs.get("library"), ours.get("library")  # the checksum in records that have no provenance
    a, b = theirs["settings"], ours["settings"]
    same = theirs["data"] == ours["data"] and all(a[key] == b[key] for key in a.keys() & b.keys() - {"models"})
    same &= all(b["models"].get(key, model) == model for key, model in a["models"].items())
    if same and theirs.get("beside", library[0]) == ours.get("code", library[1]):
        return stored(name, settings)
    return {}
