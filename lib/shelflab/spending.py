"""What happens before a run spends anything: its budget is opened, and each chat role is tried."""

import warnings
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from shelflab.errors import ShelflabError
from shelflab.models import account, download, runtime
from shelflab.models.cache import digest, remember
from shelflab.models.chat import Chat
from shelflab.models.endpoint import Unavailable
from shelflab.models.parallel import overlap
from shelflab.profiles import Settings

GLOBE = ("editor", "ranker", "reflector", "moderator")
OPTAGENT = ("shopper", "rewriter")
OPTIONAL = ("held_out_rankers", "backbones", "held_out_judge")  # not tested if they have no key or are retired
ROLES_OF = {"globe": (*GLOBE, "held_out_rankers", "backbones"), "optagent": (*OPTAGENT, "held_out_judge")}
PAPERS = (GLOBE, OPTAGENT)
ROLES = GLOBE + OPTAGENT + OPTIONAL
TEMPERATURES = {"shopper": 1.0, "held_out_judge": 1.0, "rewriter": 0.7}  # the highest that each role uses
GREY_SQUARE = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAACAAAAAgCAAAAABWESUoAAAAGElEQVR42mNs"
    "YMAPmBhGFYwqGFUwQhUAAJe+AMD8WknZAAAAAElFTkSuQmCC"
)


def chat_roles(settings: Settings, roles: Collection[str] = ROLES) -> list[tuple[str, str]]:
    """Each role that a chat model plays, with that model's name in `settings.models`."""
    chosen = {role: getattr(settings, role) for role in roles}
    pairs = [(role, name) for role, c in chosen.items() for name in (c if isinstance(c, list) else [c])]
    return [(role, name) for role, name in pairs if name in settings.models]


def is_paid(settings: Settings, roles: Collection[str] = ROLES) -> bool:
    """Whether a run with these settings can cost money."""
    return not settings.redraw and any(settings.models[name].is_paid for _, name in chat_roles(settings, roles))


def run_name(settings: Settings) -> str:
    """Runs that write to the same place are one run, and share one budget."""
    return str(Path(settings.out).resolve() / Path(settings.profile).stem)


def _check_keys(settings: Settings, roles: Collection[str]) -> None:
    """A missing key stops the run, unless the other paper's experiments can go ahead without it."""
    keyless = {role: settings.models[name] for role, name in chat_roles(settings, roles)}
    keyless = {role: model for role, model in keyless.items() if not model.has_key and role not in OPTIONAL}
    if not keyless:
        return
    variables = " and ".join(sorted({model.key_variable for model in keyless.values()}))
    problem = f"There is no key for the {', '.join(keyless)}. Set {variables} in the environment."
    if not any(chat_roles(settings, set(paper) & set(roles)) and keyless.keys().isdisjoint(paper) for paper in PAPERS):
        raise ShelflabError(problem)
    warnings.warn(f"{problem} Until then, only the other paper's notebooks can run.", stacklevel=1)


def check_prices(settings: Settings, names: Iterable[str]) -> None:
    for name in names:
        if settings.models[name].lacks_prices:
            raise ShelflabError(
                f"The cost of {settings.models[name].model} cannot be counted without prices. Add "
                f"-p models.{name}.input_price X -p models.{name}.output_price Y, in dollars for a million "
                "tokens, or 0 if it is free."
            )


def charged(settings: Settings) -> AbstractContextManager[None]:
    """Within this block, calls count against the run's budget."""
    asks = chat_roles(settings) and not settings.redraw
    return account.charging(run_name(settings), settings.budget) if asks else nullcontext()


def skip(fault: Unavailable, settings: Settings, roles: Collection[str]) -> Settings:
    """The settings without a held-out model that its server does not offer. Any other role stops the run."""
    gone = [name for name, model in settings.models.items() if model == fault.endpoint and name not in settings.skipped]
    played = {role for role, name in chat_roles(settings, roles) if name in gone}
    if not played or played.difference(OPTIONAL):
        raise fault
    warnings.warn(f"{fault.endpoint.model} is skipped, and its results are marked not tested. {fault}", stacklevel=1)
    return settings.model_copy(update={"skipped": [*settings.skipped, *gone]})


def _try(role: str, name: str, settings: Settings) -> Unavailable | None:
    """One small call, until it has succeeded once for this run, key and set of parameters."""
    endpoint = settings.models[name]
    impatient = endpoint.model_copy(update={"retries": min(endpoint.retries, 3)})
    image = GREY_SQUARE if endpoint.images and role in ("shopper", "held_out_judge") else ""
    asked = endpoint.model_dump(include={"base_url", "parameters", "reply_format", "takes_temperature"})
    request = ["preflight", run_name(settings), role, asked, image, digest(endpoint.key())[:8]]
    try:
        remember(role, endpoint.model, request, lambda: Chat(role, impatient).probe(TEMPERATURES.get(role, 0), image))
    except Unavailable as fault:
        return Unavailable(str(fault), endpoint)
    return None


def prepare(settings: Settings, roles: Collection[str] = ROLES) -> Settings:
    """Try each of `roles` that a chat model plays, so that a wrong key, model or parameter fails at once.

    Returns the settings, in which any retired held-out model is now skipped.
    """
    if settings.redraw:
        return settings
    _check_keys(settings, roles)
    cast = [(role, name) for role, name in chat_roles(settings, roles) if settings.is_available(name)]
    check_prices(settings, [name for _, name in cast])
    if settings.budget is None and any(settings.models[name].is_paid for _, name in cast):
        raise ShelflabError(
            "This run calls paid models, so it needs a budget in dollars: add -p budget 20, for example. "
            f"`shelflab estimate --profile {settings.profile}` says what the whole study would cost."
        )
    for model in {settings.models[name].model for _, name in cast if settings.models[name].embedded}:
        download.files(model, runtime.device())  # it has no key or parameter to get wrong, and is slow to load
    hosted = [(role, name) for role, name in cast if not settings.models[name].embedded]
    with charged(settings):
        faults = overlap(lambda pair: _try(*pair, settings), hosted)
    for (_, name), fault in zip(hosted, faults, strict=True):
        if fault and name not in settings.skipped:
            settings = skip(fault, settings, roles)
    return settings
