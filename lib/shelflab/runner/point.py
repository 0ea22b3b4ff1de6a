"""One point of a sweep: what its results depend on, and the task that a worker runs for it."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from shelflab.errors import ShelflabError
from shelflab.models.cache import digest
from shelflab.profiles import Settings, load_settings
from shelflab.runner import notebooks, parameters
from shelflab.runner.shares import Share, spent_here, workplace
from shelflab.study import fingerprint, inputs

# The cell that a point runs before the notebook's own work. It runs in the kernel, on the worker's machine.
BEGIN = """from shelflab.runner.point import check_worker
from shelflab.study.notebook import Study

check_worker(Study.from_parameters().settings, {expected!r})"""


@dataclass(frozen=True)
class Point:
    values: dict[str, str]  # the swept settings, as typed
    parameters: dict[str, Any]  # all that papermill injects
    made_from: dict[str, str]
    key: str  # changes with anything that could change its tables
    place: str  # names its records and its spending, which outlast a change of code

    def __str__(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.values.items())


@dataclass(frozen=True)
class Result:
    tables: dict[str, str]  # as CSV text, in the order made
    failure: str
    spent: float  # dollars, over all of the point's tries


def made_from(settings: Settings) -> dict[str, str]:
    """Checksums of the code, data and settings behind a point's tables, as this machine has them."""
    own = [file for path in fingerprint.import_paths(settings) for file in fingerprint.own_code(path)]
    data = []
    for name in (settings.globe_data, settings.optagent_data):
        with suppress(ShelflabError):  # the notebook may need only one paper's data
            data += inputs.data_files(name, settings)
    return {
        "code": fingerprint.checksum([*sorted(notebooks.PACKAGE.rglob("*.py")), *own]),
        "data": fingerprint.checksum(data),
        "settings": digest([fingerprint.settings_used(settings), settings.verdicts]),
    }


def plan(path: Path, values: dict[str, str], given: dict[str, Any]) -> Point:
    """A checked point."""
    settings = load_settings(**given)
    parameters.check(settings)
    checksums = made_from(settings)
    cells = [cell.source for cell in notebooks.load(path, {}, examples=False).cells if cell.cell_type == "code"]
    keyless = [name for name in settings.models if not inputs.is_available(name, settings)]
    place = digest([checksums["settings"], checksums["data"], keyless])[:16]
    return Point(values, given, checksums, digest([place, checksums["code"], cells])[:16], place)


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
    return Result(tables, failure, elsewhere + spent_here(name, profile) if share else 0)
