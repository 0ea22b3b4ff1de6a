"""What made a set of records: settings, data and code. Prompts and local models' names are in the code."""

import hashlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from shelflab.data import public
from shelflab.errors import ShelflabError
from shelflab.models.cache import digest
from shelflab.profiles import GlobeSettings, OptAgentSettings, Settings, SharedSettings
from shelflab.study import inputs

LIBRARY = Path(__file__).parents[1]
SHARED_CODE = ["data/*.py", "data/sample/*.jsonl", "data/sample/*.csv", "models/*.py", "text.py", "study/inputs.py"]
PAPERS: dict[str, tuple[type[SharedSettings], list[str]]] = {
    "globe": (GlobeSettings, ["globe/**/*.py", "guard/*.py", "study/globe/cast.py", "study/globe/runs.py"]),
    "optagent": (OptAgentSettings, ["optagent/**/*.py", "study/optagent/cast.py", "study/optagent/runs.py"]),
}
# A price or a limit changes no answer.
ANSWER_FIELDS = {"model", "base_url", "parameters", "images", "reply_format", "takes_temperature"}


def paper_of(experiment: Callable[..., Any]) -> str:
    """From its place under `shelflab.study`, or from its `paper` attribute if it lives elsewhere."""
    return getattr(experiment, "paper", None) or experiment.__module__.split(".")[2]


def checksum(files: Iterable[Path]) -> str:
    return digest([hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest() for file in files])[:16]


_first_seen = {file: checksum([file]) for file in LIBRARY.rglob("*.py")}


def _running(files: list[Path]) -> str:
    """The checksum of code that is about to run. Python keeps what it imported, so that must be what is on disk."""
    for file in files:
        now = checksum([file])
        if _first_seen.setdefault(file, now) != now and any(
            getattr(module, "__dict__", {}).get("__file__") == str(file) for module in list(sys.modules.values())
        ):
            raise ShelflabError(f"{file} changed after Python loaded it. Restart the kernel, and run again.")
    return checksum(files)


def _choices(values: dict[str, Any]) -> list[str]:
    """Every name in the settings that could stand for a role."""
    roles = [value for name, value in values.items() if name not in inputs.FILES]
    names = [name for value in roles for name in (value if isinstance(value, list) else [value])]
    return sorted({name for name in names if isinstance(name, str)})


def import_paths(settings: Settings, papers: Iterable[str] = PAPERS) -> list[str]:
    """The roles of these papers that are given as `module:Class`."""
    names = {name for paper in papers for name in _choices(settings_used(paper, settings))}
    return sorted(name for name in names if inputs.is_import_path(name, settings))


def settings_used(paper: str, settings: Settings) -> dict[str, Any]:
    values = settings.model_dump(include=set(PAPERS[paper][0].model_fields) - {"models"})
    if own := inputs.own_roles(settings, paper):
        values["baseline"] = list(inputs.baseline(settings, paper).model_dump(include=set(own)).values())
    models = {name: settings.models[name] for name in _choices(values) if name in settings.models}
    return values | {"models": {name: model.model_dump(include=ANSWER_FIELDS) for name, model in models.items()}}


def library_code(paper: str) -> list[Path]:
    return [file for pattern in SHARED_CODE + PAPERS[paper][1] for file in sorted(LIBRARY.glob(pattern))]


def own_code(path: str) -> list[Path]:
    """What a user's role may read: its package, or else its folder's modules and the subfolders that they import.

    Beside Python files, that is every file with "prompt" in its name, and all that a `prompts` subfolder holds.
    """
    top = inputs.imported(path.split(":")[0].split(".")[0])
    if hasattr(top, "__path__"):
        files, folders = [], [Path(folder) for folder in top.__path__]
        home = folders[0]
    elif hasattr(top, "__file__"):
        home = Path(top.__file__).parent
        files = list(home.iterdir())
        source = b"\n".join(file.read_bytes() for file in home.glob("*.py"))
        named = re.findall(rb"(?m)^\s*(?:from|import) (\w+)", source)
        folders = [file for file in files if os.fsencode(file.name) in named or file.name == "prompts"]
    else:
        raise ShelflabError(f"{path} is in no file, so a change to it could not be noticed. Move it to a .py file.")
    files += [file for folder in folders for file in folder.rglob("*")]
    prompts = [file for file in files if "prompt" in os.path.relpath(file, home).lower() and file.suffix != ".pyc"]
    return sorted({file for file in files if file.suffix == ".py"} | set(filter(Path.is_file, prompts)))


def _certain(experiment: Callable[..., Any], settings: Settings) -> dict[str, Any]:
    """The part of a fingerprint that any machine can work out."""
    return {
        "settings": settings_used(paper_of(experiment), settings),
        "library": _running(library_code(paper_of(experiment))),
        "experiment": _running([Path(inspect.getfile(experiment))]),
    }


def fingerprint(experiment: Callable[..., Any], settings: Settings) -> dict[str, Any]:
    paper, made_from = paper_of(experiment), _certain(experiment, settings)
    return made_from | {
        "own_code": {path: _running(own_code(path)) for path in import_paths(settings, [paper])},
        "data": checksum(inputs.data_files(getattr(settings, f"{paper}_data"), settings)),
        "without_key": [name for name in made_from["settings"]["models"] if not inputs.is_available(name, settings)],
    }


def changes(stored: dict[str, Any], experiment: Callable[..., Any], settings: Settings) -> list[str]:
    """What differs from a stored fingerprint, as far as can be told with no key and no download."""
    paper, now = paper_of(experiment), _certain(experiment, settings)
    data = getattr(settings, f"{paper}_data")
    with suppress(ShelflabError):  # records can be redrawn away from the code and files that made them
        now["own_code"] = {path: checksum(own_code(path)) for path in import_paths(settings, [paper])}
    with suppress(ShelflabError):
        if settings.queries or public.is_at_hand(data):
            now["data"] = checksum(inputs.data_files(data, settings))
    return [what.replace("_", " ") for what in now if stored[what] != now[what]]
