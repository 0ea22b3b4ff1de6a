"""The study's data, and the roles that a user's own are compared with."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from shelflab.data import public, readers
from shelflab.errors import ShelflabError
from shelflab.profiles import Settings, SharedSettings, load_settings
from shelflab.types import Dataset

FILES = ("catalogue", "queries", "labels")  # the settings that name a user's files
DESCRIPTIONS = {"sample": "the model-written sample", "esci": "ESCI", "egeo": "E-GEO", "etsy": "Etsy's queries"}
# One of these, set by import path, is a rival method that runs beside the profile's. A ranker of one's own is not.
RIVAL_ROLES = {"globe": ("editor", "reflector", "moderator"), "optagent": ("engine", "shopper", "rewriter")}
TITLES = {
    "globe": {"editor": "Editor", "reflector": "Reflector", "moderator": "Moderator", "ranker": "Training ranker"},
    "optagent": {"engine": "Search", "shopper": "Shoppers", "rewriter": "Rewriter", "held_out_judge": "Held-out judge"},
}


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


def own_roles(settings: Settings, paper: str) -> dict[str, str]:
    """Those of a paper's rival roles that are set by import path."""
    return {role: path for role in RIVAL_ROLES[paper] if settings.is_import_path(path := getattr(settings, role))}


def baseline(settings: Settings, paper: str) -> Settings:
    """The settings with the profile's role, or else the default, in place of each that is set by import path."""
    if not (own := own_roles(settings, paper)):
        return settings
    profile = load_settings(settings.profile)
    usual = {role: getattr(Settings() if role in own_roles(profile, paper) else profile, role) for role in own}
    return settings.model_copy(update=usual)


def source(name: str, settings: Settings) -> str:
    """The data and models behind a table or figure. One that is named after neither paper draws on both."""
    paper = name.split("_")[0]
    if paper not in RIVAL_ROLES:
        return f"GLOBE. {source('globe', settings)} OptAgent. {source('optagent', settings)}"
    base, stand_ins = baseline(settings, paper), {"shopper": "flan-t5-base", "held_out_judge": "flan-t5-base"}

    def model(role: str) -> str:
        if (choice := getattr(base, role)) in base.models:
            return base.models[choice].model
        return stand_ins.get(role, "rule-based stand-in") if choice == "local" else choice

    data = describe_data(getattr(base, f"{paper}_data"), base)
    split = " (development queries)" * (base.query_split == "development")
    roles = [f"{title}: {model(role)}." for role, title in TITLES[paper].items()]
    own = [f"The {role} of {base.method_name}: {path}." for role, path in own_roles(settings, paper).items()]
    state = "off" if not base.guard else "on" if not base.also_unguarded else "off, unless marked on"
    guard = [f"Guard {state}."] * (paper == "globe")
    return " ".join([f"Data: {data}{split}.", *roles, *guard, *own])
