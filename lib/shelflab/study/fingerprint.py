"""What an experiment's records depend on: its settings, models, data and code. Code includes prompts and revisions."""

import hashlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any

from shelflab.cast import imported
from shelflab.errors import ShelflabError
from shelflab.models.cache import digest
from shelflab.models.endpoint import Endpoint
from shelflab.profiles import GlobeSettings, OptAgentSettings, Settings
from shelflab.study import inputs
from shelflab.study.reach import LIBRARY, Reach

PAPERS = {"globe": set(GlobeSettings.model_fields), "optagent": set(OptAgentSettings.model_fields)}
FIELDS = PAPERS["globe"] | PAPERS["optagent"]  # the settings that can change a record
# Endpoint fields left out of the fingerprint. Every other field is in it, including any that is added later.
CHANGE_NO_ANSWER = {"input_price", "output_price", "key_variable", "context", "connections", "timeout"}
CHANGE_NO_ANSWER |= {"retries", "attempts", "failure_limit", "cache_write_price"}


def paper_of(name: str) -> str:
    """An experiment's name starts with its paper's."""
    if (paper := name.split("_")[0]) not in PAPERS:
        raise ShelflabError(f"Name this experiment after its paper: globe_{name} or optagent_{name}.")
    return paper


def checksum(files: Iterable[Path]) -> str:
    return digest([hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest() for file in files])[:16]


_first_seen = {file: checksum([file]) for file in LIBRARY.rglob("*.py")}


def _running(files: list[Path]) -> list[Path]:
    """Return `files`, but raise if one changed on disk after it was imported, since Python would run the old code."""
    for file in files:
        now = checksum([file])
        if _first_seen.setdefault(file, now) != now and any(
            getattr(module, "__dict__", {}).get("__file__") == str(file) for module in list(sys.modules.values())
        ):
            raise ShelflabError(f"{file} changed after Python loaded it. Restart the kernel, and run again.")
    return files


def choices(values: dict[str, Any]) -> list[str]:
    """Every name in the settings that could stand for a role."""
    roles = [value for name, value in values.items() if name not in inputs.FILES]
    names = [name for value in roles for name in (value if isinstance(value, list) else [value])]
    return sorted({name for name in names if isinstance(name, str)})


def import_paths(settings: Settings, names: Collection[str] = FIELDS) -> list[str]:
    """The roles that these settings give as `module:Class`."""
    return [name for name in choices(settings_used(settings, names)) if settings.is_import_path(name)]


def check(settings: Settings) -> None:
    """Refuse settings that name a missing file, or a role that cannot be imported."""
    inputs.own_files(settings)
    for path in import_paths(settings):
        imported(path)


def _answering(model: Endpoint) -> dict[str, Any]:
    return model.model_dump(mode="json", exclude=CHANGE_NO_ANSWER)


def settings_used(settings: Settings, names: Collection[str] = FIELDS) -> dict[str, Any]:
    """The settings and chat models among `names`, and the models that they choose. A path is cut to its file name."""
    values = settings.model_dump(mode="json", include=FIELDS.intersection(names) - {"models"})
    values |= {name: Path(values[name]).name for name in inputs.FILES if name in values}
    own = [(paper, role) for paper in PAPERS for role in inputs.own_roles(settings, paper) if role in values]
    if own:
        values["baseline"] = [getattr(inputs.baseline(settings, paper), role) for paper, role in own]
    chosen = sorted(settings.models.keys() & {*choices(values), *names})
    return values | {"models": {name: _answering(settings.models[name]) for name in chosen}}


def differences(stored: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Those of a record's settings that have another value in `settings`."""
    now = settings_used(settings, [*stored, *stored["models"]])
    then = stored | {name: Path(stored[name]).name for name in inputs.FILES if name in stored}
    found = {name: then[name] for name in now if name != "models" and then.get(name, now[name]) != now[name]}
    for name, model in stored["models"].items():
        if now["models"].get(name) != _answering(Endpoint.model_construct(**model)):
            found[f"models.{name}"] = model
    return found


def own_code(path: str) -> list[Path]:
    """What a user's role may read: its package, or else its folder's modules and the subfolders that they import.

    Beside Python files, that is every file with "prompt" in its name, and all that a `prompts` subfolder holds.
    """
    top = imported(path.split(":")[0].split(".")[0])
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


def _reach(experiment: Callable[..., Any], roles: Iterable[str] = ()) -> Reach:
    """The code that an experiment and `roles` can reach. A nested experiment includes its whole outer function."""
    module, name = experiment.__module__, experiment.__qualname__.split(".")[0]
    reach = Reach((module, [name]), *((home, inner.split(".")) for home, inner in (r.split(":", 1) for r in roles)))
    if not reach.defines(module, name):
        raise ShelflabError(f"A change to {name} could not be noticed. Define it with def, in a file or a plain cell.")
    return reach


def _captured(experiment: Callable[..., Any]) -> str:
    """An experiment's default arguments and closure values, as text."""
    inner = inspect.unwrap(experiment)
    return repr([inner.__defaults__, inner.__kwdefaults__, [cell.cell_contents for cell in inner.__closure__ or ()]])


def fingerprint(experiment: Callable[..., Any], settings: Settings) -> dict[str, Any]:
    """All that an experiment's records depend on. They may be reused for as long as this stays the same."""
    paper, reach = paper_of(experiment.__name__), _reach(experiment)
    names = (reach.words - (FIELDS - PAPERS[paper])) | reach.settings_read | {f"{paper}_data", *inputs.FILES}
    if "model_dump" in reach.settings_read:
        names |= PAPERS[paper]
    used, paths = settings_used(settings, names), import_paths(settings, names)
    own = {path: checksum(_running(own_code(path))) for path in paths}
    if paths:  # a user's role may call parts of the library that the experiment does not
        reach = _reach(experiment, paths)
    _running(reach.files)
    bundled = sorted(file for file in LIBRARY.rglob("*.*") if file.name in reach.words and file.is_file())
    defaults = {name: Settings.model_fields[name].default for name in FIELDS.intersection(used) - {"models"}}
    return {
        "settings": used,
        "code": digest([reach.checksum, _captured(experiment), checksum(bundled), repr(sorted(defaults.items()))])[:16],
        "own_code": own,
        "data": data_checksum(paper, settings),
        "without_key": [name for name in used["models"] if not settings.is_available(name)],
    }


def data_checksum(paper: str, settings: Settings) -> str:
    return checksum(inputs.data_files(getattr(settings, f"{paper}_data"), settings))
