"""A point (one combination of a sweep's settings): what it depends on, its budget share, and the task that runs it."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from shelflab.errors import ShelflabError
from shelflab.files import write_text
from shelflab.models.account import Account
from shelflab.models.cache import digest, directory
from shelflab.profiles import Settings, load_settings
from shelflab.runner import notebooks
from shelflab.spending import run_name
from shelflab.study import fingerprint, inputs, shelf

FORMAT = 1
# The cell that a point runs before the notebook's own work. It runs in the kernel, on the worker's machine.
BEGIN = """from shelflab.runner.point import check_worker
from shelflab.study.notebook import Study

check_worker(Study.from_parameters().settings, {expected!r})"""


@dataclass(frozen=True)
class Share:
    """A point's spending and spending limit, in dollars, over all of its tries."""

    spent: float = 0  # as last reported
    limit: float = 0  # counts as spent until the point reports, so that a lost worker's spending is not missed
    local: bool = True  # whether its account is on the sweep's own machine


def workplace(name: str) -> Path:
    """Where this machine keeps a point's records. The path also names the point's account."""
    return directory().resolve() / "points" / name


def spent_here(name: str, profile: str) -> float:
    return Account(run_name(Settings(out=str(workplace(name)), profile=profile))).spent


class Shares:
    """The share of every point that was ever started, kept in the sweep's folder `home`."""

    def __init__(self, home: Path, profile: str) -> None:
        self.file, self.profile = home.resolve() / f"spent.v{FORMAT}.json", profile
        stored = json.loads(self.file.read_bytes()) if self.file.exists() else {}
        self.of = {key: Share(**share) for key, share in stored.items()}

    def name(self, key: str) -> str:
        """A point's name, unique to this sweep, so that the same point in another sweep has its own account."""
        return digest([str(self.file), key])[:16]

    def allot(self, budget: float, keys: list[str], local: bool) -> None:
        """Add an equal part of what is left of `budget` to the limit of each of these points."""
        for key, share in self.of.items():
            if share.local and share.limit > share.spent:  # it was interrupted
                spent = max(share.spent, spent_here(self.name(key), self.profile))
                self.of[key] = Share(spent, spent)
        part = (budget - sum(share.limit for share in self.of.values())) / len(keys)
        for key in keys:
            share = self.of.get(key, Share())
            self.of[key] = Share(share.spent, max(share.spent, share.limit + part), local)
        self._save()

    def settle(self, key: str, spent: float) -> None:
        self.of[key] = Share(spent, spent)
        self._save()

    def _save(self) -> None:
        write_text(self.file, json.dumps({key: asdict(share) for key, share in self.of.items()}))


@dataclass(frozen=True)
class Point:
    values: dict[str, str]  # the swept settings, as typed
    parameters: dict[str, Any]  # all that papermill injects
    made_from: dict[str, str]
    key: str  # changes with anything that could change its tables
    place: str  # like `key`, but without the code, so that its records and spending survive a code change

    def __str__(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.values.items())


@dataclass(frozen=True)
class Result:
    tables: dict[str, str]  # as CSV text, in the order made
    notebook: str  # as it was executed
    failure: str
    spent: float  # dollars, over all of the point's tries


def made_from(settings: Settings) -> dict[str, str]:
    """Checksums of the code, data and settings behind a point's tables, as this machine has them."""
    own = [file for path in fingerprint.import_paths(settings) for file in fingerprint.own_code(path)]
    data, cells = [], [shelf.code(path) for path in shelf.find()]  # a notebook may use another's experiments
    for name in (settings.globe_data, settings.optagent_data):
        with suppress(ShelflabError):  # the notebook may need only one paper's data
            data += inputs.data_files(name, settings)
    return {
        "code": digest([fingerprint.checksum([*sorted(shelf.LIBRARY.rglob("*.py")), *own]), cells]),
        "data": fingerprint.checksum(data),
        "settings": digest([fingerprint.settings_used(settings), settings.verdicts]),
    }


def plan(path: Path, values: dict[str, str], given: dict[str, Any]) -> Point:
    """Check one combination of settings, and build its `Point`."""
    settings = load_settings(**given)
    fingerprint.check(settings)
    checksums = made_from(settings)
    keyless = [name for name in settings.models if not settings.is_available(name)]
    place = digest([checksums["settings"], checksums["data"], keyless])[:16]
    return Point(values, given, checksums, digest([place, checksums["code"], path.name])[:16], place)


def check_worker(settings: Settings, expected: dict[str, str]) -> None:
    if differing := [what for what, checksum in made_from(settings).items() if checksum != expected[what]]:
        raise ShelflabError(f"The worker and the sweep do not have the same {' and '.join(differing)}.")


def notebook_for(point: Point, path: Path) -> NotebookNode:
    notebook = notebooks.load(path, point.parameters, examples=False)
    for cell in notebook.cells:
        cell.get("outputs", []).clear()
    injected = next(n for n, cell in enumerate(notebook.cells) if "injected-parameters" in cell.metadata.tags)
    notebook.cells.insert(injected + 1, new_code_cell(BEGIN.format(expected=point.made_from)))
    return notebook


def compute(notebook: NotebookNode, name: str, caller: str, profile: str, share: Share | None) -> Result:
    """Run a point's notebook, within its `share` if the sweep has a budget.

    Its records stay beside this machine's call cache, so a second try resumes them, and new code reuses what it can.
    Relative paths start from the folder `caller` if this machine has one, or else from the worker's own.
    """
    out, elsewhere = workplace(name), 0.0
    injected = next(cell for cell in notebook.cells if "injected-parameters" in cell.metadata.tags)
    injected.source += f"\nout = {str(out)!r}"
    if share:
        elsewhere = max(0, share.spent - spent_here(name, profile))  # by earlier tries on other machines
        injected.source += f"\nbudget = {share.limit - elsewhere!r}"
    for earlier in out.glob("results/*/*.csv"):
        earlier.unlink()
    failure = notebooks.execute(notebook, Path(caller) if Path(caller).is_dir() else None, echo=False)
    files = sorted(out.glob("results/*/*.csv"), key=lambda table: table.stat().st_mtime_ns)
    tables = {table.stem: table.read_text(encoding="utf-8") for table in files}
    spent = elsewhere + spent_here(name, profile) if share else 0
    return Result(tables, nbformat.writes(notebook), str(failure or ""), spent)
