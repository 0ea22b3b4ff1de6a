"""Run an experiment, or reuse its records if nothing that they depend on has changed."""

import inspect
import json
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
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
Experiment = Callable[..., Records]
FORMERLY = {"globe_training": "globe_main", "globe_course": "globe_main"}  # where 0.1.0 kept these records


def folder(kind: str, settings: Settings) -> Path:
    """Where a profile's `results` or `figures` go."""
    return Path(settings.out) / kind / Path(settings.profile).stem


def recomputed() -> Path:
    """A folder that only the cache of a `--fresh` run has. It names the experiments recomputed so far."""
    return cache.directory() / "recomputed"


def _fresh() -> str:
    """The cache of a `--fresh` run, or else "". Such a run shares no stage with another."""
    return str(recomputed()) * recomputed().is_dir()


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


@dataclass
class Stages:
    """Where the running experiment keeps its finished stages."""

    folder: Path
    count: int = 0
    earlier_seconds: int = 0  # what its reused stages took


_stages: ContextVar[Stages | None] = ContextVar("stages", default=None)


def _compute(work: Callable[[], Records], home: Path, **about: object) -> dict[str, Any]:
    """Store what `work` returns, and a manifest of what it cost. Stages inside it are kept until it is done."""
    stages = Stages(home / "stages" / cache.digest([about.get("fingerprint"), _fresh()])[:16])
    started, counts = time.monotonic(), ledger.snapshot()
    with _stages.set(stages):
        records = work()
    (home / "manifest.json").unlink(missing_ok=True)  # so that a half-written set is never taken as current
    for part, frame in records.items():
        with replacing(home / f"{part}.parquet") as scratch:
            frame.to_parquet(scratch, compression="zstd", index=False)
    manifest = {"format": FORMAT, **about, "parts": list(records)}
    manifest |= {"seconds": round(time.monotonic() - started) + stages.earlier_seconds, "ledger": ledger.since(counts)}
    write_text(home / "manifest.json", json.dumps(manifest, indent=1) + "\n")
    shutil.rmtree(home / "stages", ignore_errors=True)
    return manifest


def _stage(work: Callable[[], Records]) -> Records:
    if not (stages := _stages.get()):
        return work()
    stages.count += 1
    if manifest := read_manifest(home := stages.folder / str(stages.count)):
        stages.earlier_seconds += manifest["seconds"]
        for usage in manifest["ledger"]:
            ledger.note(**usage)
    return _read(home, manifest or _compute(work, home))


def in_stages[T](work: Callable[[T], Records], items: Iterable[T]) -> Records:
    """The records of `work(item)` for each item, joined. Each is stored as soon as it is done.

    So a long experiment that was stopped can go on even without its call cache, as on another computer.
    """
    done = [_stage(partial(work, item)) for item in items]
    parts = dict.fromkeys(part for records in done for part in records)
    return {part: pd.concat([records[part] for records in done], ignore_index=True) for part in parts}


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
    owed = _fresh() and not (recomputed() / name).exists()
    if owed or manifest is None or manifest["fingerprint"] != current:
        made_by = provenance(paper_of(name), settings)
        manifest = _compute(partial(experiment, settings, **needed), home, fingerprint=current, provenance=made_by)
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
