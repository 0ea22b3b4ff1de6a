"""A redraw takes its settings from the records, so that its captions name what really made them."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from shelflab.data import public
from shelflab.errors import ShelflabError
from shelflab.models.endpoint import Endpoint
from shelflab.profiles import Settings
from shelflab.study import inputs, records
from shelflab.study.fingerprint import FIELDS, PAPERS, choices, data_checksum, differences


def _for_captions(stored: dict[str, Any]) -> dict[str, Any]:
    """A caption names the role that a user's own was paired with, so that one takes the place of the import path."""
    rivals = [role for roles in inputs.RIVAL_ROLES.values() for role in roles]
    own = [role for role in rivals if ":" in stored.get(role, "") and stored[role] not in stored["models"]]
    paired = dict(zip(own, stored.get("baseline", []), strict=False))
    return {name: value for name, value in (stored | paired).items() if name in FIELDS}


def as_recorded(settings: Settings) -> Settings:
    """`settings`, with the values that made the profile's records. Where those disagree, the latest win."""
    found = records.manifests(settings)
    papers = [paper for paper in PAPERS if any(name.startswith(f"{paper}_") for name in found)]
    values = {name: getattr(Settings(), name) for paper in papers for name in PAPERS[paper] - {"models"}}
    models = dict(settings.models)
    # First all that each experiment was given, and then, over that, what each one read.
    layers = [made[key]["settings"] for key in ("provenance", "fingerprint") for made in found.values() if key in made]
    for stored in map(_for_captions, layers):
        values |= stored
        models = {name: model for name, model in models.items() if name not in choices(stored)}
        models |= {name: Endpoint.model_construct(**model) for name, model in stored["models"].items()}
    for name in inputs.FILES:  # the records hold a file's name, and only today's settings know its folder
        if Path(path := getattr(settings, name)).name == values.get(name):
            values[name] = path
    return settings.model_copy(update=values | {"models": models})


def _listed(values: dict[str, Any]) -> str:
    return "; ".join(f"{name} = {value!r}" for name, value in values.items())


def exception(name: str, manifest: dict[str, Any], drawn: Settings) -> str:
    """What a caption must add if this experiment ran with other settings than the latest in its folder."""
    other = differences(_for_captions(manifest["fingerprint"]["settings"]), drawn)
    return f"Unlike later records, {name} was computed with {_listed(other)}." if other else ""


def notices(settings: Settings) -> list[str]:
    """How today's settings and data differ from the records', as far as can be told with no download."""
    other: dict[str, Any] = {}
    checksums: dict[str, set[str]] = {}
    for name, manifest in records.manifests(settings).items():
        other |= differences(manifest["fingerprint"]["settings"], settings)
        checksums.setdefault(name.split("_")[0], set()).add(manifest["fingerprint"]["data"])
    found = [f"Today's settings differ from the records, which were computed with {_listed(other)}."] * bool(other)
    for paper, stored in checksums.items():
        with suppress(ShelflabError):  # records can be redrawn away from the files that made them
            at_hand = settings.queries or public.is_at_hand(getattr(settings, f"{paper}_data"))
            if at_hand and stored != {data_checksum(paper, settings)}:
                found.append(f"Today's data files differ from those that made the {paper} records.")
    return [*found, "The tables and figures show the records as they were computed."] if found else []
