"""Run an experiment, or reuse its records if nothing that they depend on has changed."""

import inspect
import json
import time
from collections import defaultdict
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
Needed = dict[str, Records]  # other experiments' records, by name
Experiment = Callable[..., Records]
FORMERLY = {"globe_training": "globe_main", "globe_course": "globe_main"}  # where 0.1.0 kept these records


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


def _compute(
    experiment: Experiment, settings: Settings, needed: Needed, home: Path, made_from: dict[str, Any]
) -> dict[str, Any]:
    made_by = provenance(paper_of(experiment.__name__), settings)
    started, counts = time.monotonic(), ledger.snapshot()
    records = experiment(settings, **needed)
    (home / "manifest.json").unlink(missing_ok=True)  # so that a half-written set is never taken as current
    for part, frame in records.items():
        with replacing(home / f"{part}.parquet") as scratch:
            frame.to_parquet(scratch, compression="zstd", index=False)
    manifest = {"format": FORMAT, "fingerprint": made_from, "provenance": made_by, "parts": list(records)}
    manifest |= {"seconds": round(time.monotonic() - started), "ledger": ledger.since(counts)}
    write_text(home / "manifest.json", json.dumps(manifest, indent=1) + "\n")
    return manifest


def needs(experiment: Experiment) -> list[str]:
    """An experiment's arguments after the settings name the experiments whose records it builds on."""
    _, *others = inspect.signature(experiment).parameters.values()
    return [argument.name for argument in others if argument.default is argument.empty]


def _contents(records: Records) -> str:
    return cache.digest({part: frame.to_csv() for part, frame in records.items() if len(frame)})[:16]


def load(experiment: Experiment, settings: Settings, **needed: Records) -> tuple[Records, dict[str, Any]]:
    """An experiment's records and their manifest, computed unless they are current."""
    name = experiment.__name__
    if settings.redraw:
        return stored(name, settings)
    home = folder("results", settings) / "records" / name
    manifest, current = read_manifest(home), fingerprint(experiment, settings)
    current["needs"] = {other: _contents(records) for other, records in needed.items()}
    owed = recomputed().is_dir() and not (recomputed() / name).exists()
    if owed or manifest is None or manifest["fingerprint"] != current:
        manifest = _compute(experiment, settings, needed, home, current)
    if owed:
        (recomputed() / name).touch()
    return _read(home, manifest), manifest


def stored(name: str, settings: Settings) -> tuple[Records, dict[str, Any]]:
    """The records under a name, whatever made them. An experiment or part that their study lacks reads as empty."""
    found, home = manifests(settings), folder("results", settings) / "records"
    if not any(paper_of(other) == paper_of(name) for other in found):
        raise ShelflabError(f"There are no records in {home / name} to redraw. Run without --redraw first.")
    name = name if name in found else FORMERLY.get(name, name)
    manifest = found.get(name, {"parts": []})
    return defaultdict(pd.DataFrame, _read(home / name, manifest)), manifest
