"""Typed settings, and the profiles that fill them in."""

import difflib
import json
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt, ValidationError, model_validator

from shelflab.errors import ShelflabError
from shelflab.models.endpoint import Endpoint
from shelflab.models.pretrained import SMOLLM3

# A list may be typed on a command line as "a,b".
Names = Annotated[list[str], BeforeValidator(lambda v: v.replace(",", " ").split() if isinstance(v, str) else v)]
ROLES = ("editor", "ranker", "reflector", "moderator", "engine", "shopper", "rewriter")
OPTIONS = {"profile", "out", "redraw"}  # the command line has an option for each
Share = Annotated[float, Field(ge=0, le=1)]
BUILT_IN = {"models": {"smollm3": {"model": SMOLLM3, "embedded": True, "excerpt": 240}}}  # every profile has these


class SharedSettings(BaseModel):
    """What both papers' records depend on."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    seed: int = Field(default=0, ge=0)
    seeds: PositiveInt = 3  # how many, counting up from `seed`
    catalogue: str = ""  # a user's own files, which replace the profile's data set
    queries: str = ""
    labels: str = ""
    models: dict[str, Endpoint] = {}
    arguments: dict[str, dict[str, Any]] = {}  # keyword arguments for a role that is set by import path
    method_name: str = Field(default="own", pattern=r"^\w[\w +.-]{0,39}$")  # of the method that has such a role
    query_split: Literal["test", "development"] = "test"  # which queries the methods are measured on


class GlobeSettings(SharedSettings):
    """A role is "local", a name in `models`, or an import path. A local ranker goes by its own name."""

    globe_data: Literal["sample", "esci", "egeo"] = "sample"
    editor: str = "local"
    ranker: str = "cross-encoder"
    reflector: str = "local"
    moderator: str = "local"
    held_out_rankers: Names = ["flan-t5", "e5"]
    backbones: Names = ["cross-encoder", "flan-t5", "e5"]
    batches: PositiveInt = 10
    long_batches: PositiveInt = 10  # the first seed's run is carried on to this many, to follow its course
    batch_size: PositiveInt = 100
    dev_episodes: PositiveInt = 200
    test_episodes: PositiveInt = 900
    held_out_episodes: PositiveInt = 300
    probation: PositiveInt = 5
    guard: bool = True
    also_unguarded: bool = True  # train with the guard off, as published, and test both without and with it
    null_runs: PositiveInt = 40


class OptAgentSettings(SharedSettings):
    optagent_data: Literal["sample", "esci", "etsy"] = "sample"
    engine: str = "bm25"
    shopper: str = "local"
    rewriter: str = "local"
    held_out_judge: str = "cross-encoder"
    test_queries: PositiveInt = 100
    ablation_queries: PositiveInt = 1000  # at most this many of them go to the slower experiments of notebook 06
    confirmation_queries: int = Field(default=407, ge=0)  # of ESCI's queries that only name a listing
    page_size: PositiveInt = 20
    population: int = Field(default=5, ge=2)
    generations: PositiveInt = 4
    crossover: Share = 0.7
    mutation: Share = 0.1
    spend_scale: float = Field(default=50, gt=0)  # the spend at which the purchase term reaches 63%


class Settings(GlobeSettings, OptAgentSettings):
    """Everything, with the settings that change no record."""

    profile: str = "quick"
    out: str = "."
    redraw: bool = False
    verdicts: bool = True
    budget: float | None = Field(default=None, ge=0)  # dollars
    skipped: Names = []  # held-out models that are left out, such as those that their servers no longer offer
    live: bool = False  # whether the worked examples ask the models, in place of showing recorded replies

    def is_import_path(self, choice: str) -> bool:
        return ":" in choice and choice not in self.models  # a model may be called "qwen3:8b"

    def is_available(self, choice: str) -> bool:
        """False for a chat model that is skipped, or whose key is not set."""
        return choice not in self.skipped and (choice not in self.models or self.models[choice].has_key)

    @model_validator(mode="after")
    def _arguments_have_a_role(self) -> Settings:
        for role in self.arguments:
            if role not in ROLES or not self.is_import_path(getattr(self, role)):
                raise ShelflabError(f"There are arguments for {role!r}, which is no role set by an import path.")
        return self


def _read(profile: str) -> dict[str, Any]:
    """A bundled profile or a TOML file, over the profile that it `extends`."""
    bundled = {path.stem: path for path in Path(__file__).parent.glob("*.toml")}
    path = bundled.get(profile, Path(profile))
    if not path.is_file():
        raise ShelflabError(f"No profile {profile!r}. Give one of {', '.join(sorted(bundled))}, or a TOML file.")
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except tomllib.TOMLDecodeError as error:
        raise ShelflabError(f"{path}: {error}") from None
    return _merged(_read(values.pop("extends")), values) if "extends" in values else values


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    if isinstance(changes.get("model"), str) and changes["model"] != base.get("model"):
        base = {k: v for k, v in base.items() if not k.endswith("_price")}  # they were the other model's
    nested = {k: _merged(base[k], v) for k, v in changes.items() if isinstance(v, dict) and k in base}
    return base | changes | nested


def _explain(problem: Any) -> str:
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] != "extra_forbidden":
        return f"Setting {name!r}: {problem['msg']}."
    known = [*Settings.model_fields, *Endpoint.model_fields]
    nearest = difflib.get_close_matches(str(problem["loc"][-1]), known, n=1, cutoff=0)[0]
    return f"Unknown setting {name!r}. Did you mean {nearest!r}?"


def load_settings(profile: str = "quick", **overrides: Any) -> Settings:
    """A profile's settings with `overrides` applied. An unknown name or a wrong type is an error."""
    try:
        return Settings.model_validate(_merged(_merged(BUILT_IN, _read(profile)), overrides) | {"profile": profile})
    except ValidationError as error:
        raise ShelflabError(" ".join(map(_explain, error.errors()))) from None


def _value(name: str, text: str) -> Any:
    """Settings convert their own text. A list, a table, or a free parameter or argument is read as JSON."""
    if text.startswith(("[", "{")) or ".parameters." in name or name.startswith("arguments."):
        with suppress(json.JSONDecodeError):
            return json.loads(text)
    return text


def nested(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """`-p NAME VALUE` as overrides for `load_settings`. A dotted name reaches into a table; the last value wins."""
    overrides: dict[str, Any] = {}
    for name, text in pairs:
        if name in OPTIONS:
            raise ShelflabError(f"Give {name} as --{name}, not with -p.")
        *parents, last = name.split(".")
        table = overrides
        for parent in parents:
            if not isinstance(table := table.setdefault(parent, {}), dict):
                raise ShelflabError(f"Cannot set {name!r}, since {parent!r} was given a single value.")
        table[last] = _value(name, text)
    return overrides
