"""Turn settings into data and roles."""

import pkgutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from shelflab.data import public, readers
from shelflab.data.types import Dataset
from shelflab.errors import ShelflabError
from shelflab.models.chat import Chat
from shelflab.profiles import Settings, SharedSettings, load_settings

FILES = ("catalogue", "queries", "labels")  # the settings that name a user's files
DESCRIPTIONS = {"sample": "the model-written sample", "esci": "ESCI", "egeo": "E-GEO", "etsy": "Etsy's queries"}
# One of these, set by import path, is a rival method that runs beside the profile's. A ranker of one's own is not.
RIVAL_ROLES = {"globe": ("editor", "reflector", "moderator"), "optagent": ("engine", "shopper", "rewriter")}
skipped: set[str] = set()  # the names of held-out models that their servers do not offer


def own_files(settings: SharedSettings) -> list[Path]:
    own = {name: Path(file) for name in FILES if (file := getattr(settings, name))}
    for name, path in own.items():
        if not path.is_file():
            raise ShelflabError(f"Setting {name!r}: there is no file {path}.")
    return list(own.values())


def data_files(name: str, settings: SharedSettings) -> list[Path]:
    return own_files(settings) + ([] if settings.queries else public.files(name))


def describe_data(name: str, settings: SharedSettings) -> str:
    if settings.queries:
        return f"{Path(settings.catalogue).name} and {Path(settings.queries).name}"
    return DESCRIPTIONS[name] + (f" over {Path(settings.catalogue).name}" if name == "etsy" else "")


@cache
def _public(name: str, *stamps: tuple[Path, int]) -> Dataset:
    """Read once, and again if a file's stamp has changed."""
    return public.esci() if name == "esci" else public.sample()


def dataset(name: str, settings: SharedSettings) -> Dataset:
    """The user's own files if the settings name them, or else the data set `name`."""
    if name != "etsy" and not (settings.catalogue or settings.queries or settings.labels):
        return _public(name, *((file, file.stat().st_mtime_ns) for file in public.files(name)))
    if not settings.catalogue:
        raise ShelflabError("These queries need listings to search: add -p catalogue FILE.")
    if name != "etsy" and not settings.queries:
        raise ShelflabError("A catalogue of your own needs its queries: add -p queries FILE.")
    listings = {listing.id: listing for listing in readers.read_listings(settings.catalogue)}
    queries = readers.read_queries(settings.queries) if settings.queries else public.etsy()
    vocabulary = public.vocabulary(listings.values())
    distinct = {q.text: replace(q, segment=q.segment or public.observed_segment(q.text, vocabulary)) for q in queries}
    labels = readers.read_labels(settings.labels, queries=settings.queries) if settings.labels else {}
    matches: dict[str, list[str]] = {}
    for query in queries:
        if query.listing_id:
            matches.setdefault(query.text, []).append(query.listing_id)
    return Dataset(listings, list(distinct.values()), labels, matches)


def imported(path: str) -> Any:
    """What `module:name` names. The working directory is searched too."""
    if "" not in sys.path:
        sys.path.append("")
    try:
        return pkgutil.resolve_name(path)
    except (AttributeError, ImportError, ValueError) as error:
        raise ShelflabError(f"Could not import {path!r}: {error}") from None


def role(
    name: str,
    choice: str,
    settings: SharedSettings,
    chat: Callable[[Chat], Any],
    local: Mapping[str, Callable[[], Any]],
) -> Any:
    """The role `name`, played by a chat model in `settings.models`, a local model, or an import path."""
    if choice in settings.models:
        return chat(Chat(name, settings.models[choice]))
    if choice in local:
        return local[choice]()
    if ":" in choice:
        return imported(choice)(**settings.arguments.get(name, {}))
    known = ", ".join([*local, *settings.models])
    raise ShelflabError(f"No {name} is called {choice!r}. Give one of {known}, or an import path module:Class.")


def is_import_path(choice: str, settings: SharedSettings) -> bool:
    return ":" in choice and choice not in settings.models  # a model may be called "qwen3:8b"


def own_roles(settings: Settings, paper: str) -> dict[str, str]:
    """Those of a paper's rival roles that are set by import path."""
    return {role: path for role in RIVAL_ROLES[paper] if is_import_path(path := getattr(settings, role), settings)}


def baseline(settings: Settings, paper: str) -> Settings:
    """The settings with the profile's role, or else the default, in place of each that is set by import path."""
    if not (own := own_roles(settings, paper)):
        return settings
    profile = load_settings(settings.profile)
    usual = {role: getattr(Settings() if role in own_roles(profile, paper) else profile, role) for role in own}
    return settings.model_copy(update=usual)


def is_available(choice: str, settings: SharedSettings) -> bool:
    """False for a chat model whose key is not set, or that its server does not offer."""
    return choice not in settings.models or (settings.models[choice].has_key and choice not in skipped)
