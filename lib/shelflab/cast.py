"""Who plays each role: from the names in the settings to editors, rankers, shoppers and the rest."""

import pkgutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from shelflab import globe, optagent
from shelflab.errors import ShelflabError
from shelflab.globe.chat import ChatOverlap, ChatReflector
from shelflab.globe.chat_editor import ChatEditor
from shelflab.globe.rankers import ChatRanker
from shelflab.models.chat import Chat
from shelflab.models.local import SCORERS
from shelflab.models.pretrained import FLAN_LARGE
from shelflab.optagent.lexicon import Lexicon
from shelflab.optagent.metrics import DEPTH
from shelflab.optagent.search import OwnEngine
from shelflab.optagent.shoppers import CrossEncoderShopper, YesNoJudge
from shelflab.profiles import Settings
from shelflab.types import Listing

SHOPPERS: dict[str, Callable[[], optagent.Shopper]] = {
    "local": optagent.LocalShopper,
    "flan-t5-large": partial(optagent.LocalShopper, FLAN_LARGE),
    "cross-encoder": CrossEncoderShopper,
}


def imported(path: str) -> Any:
    """What `module:name` names. The working directory is searched too."""
    if "" not in sys.path:
        sys.path.append("")
    try:
        return pkgutil.resolve_name(path)
    except (AttributeError, ImportError, ValueError) as error:
        raise ShelflabError(f"Could not import {path!r}: {error}") from None


def role(
    name: str, choice: str, settings: Settings, chat: Callable[[Chat], Any], local: Mapping[str, Callable[[], Any]]
) -> Any:
    """The role `name`, played by a chat model in `settings.models`, by one of `local`, or by an import path."""
    if choice in settings.models:
        return chat(Chat(name, settings.models[choice]))
    if choice in local:
        return local[choice]()
    if ":" in choice:
        return imported(choice)(**settings.arguments.get(name, {}))
    known = ", ".join([*local, *settings.models])
    raise ShelflabError(f"No {name} is called {choice!r}. Give one of {known}, or an import path module:Class.")


class GlobeRoles(NamedTuple):
    """In the order that `globe.train` takes them."""

    editor: globe.Editor
    ranker: globe.Ranker
    reflector: globe.Reflector
    moderator: globe.Moderator


def ranker(name: str, settings: Settings) -> globe.Ranker:
    return role("ranker", name, settings, ChatRanker, {model: partial(globe.LocalRanker, model) for model in SCORERS})


def globe_roles(settings: Settings) -> GlobeRoles:
    chat_editor, moderator = partial(ChatEditor, faithful=settings.guard), globe.TwoStageModerator
    rule_based = {"local": partial(moderator, globe.same_edits)}
    return GlobeRoles(
        role("editor", settings.editor, settings, chat_editor, {"local": globe.LocalEditor}),
        ranker(settings.ranker, settings),
        role("reflector", settings.reflector, settings, ChatReflector, {"local": globe.LocalReflector}),
        role("moderator", settings.moderator, settings, lambda chat: moderator(ChatOverlap(chat)), rule_based),
    )


def engine(settings: Settings, listings: Sequence[Listing], depth: int = 2 * DEPTH) -> optagent.SearchEngine:
    """An engine of one's own is asked for `depth` results."""
    if settings.engine == "bm25":
        return optagent.BM25(listings)
    if ":" not in settings.engine:
        raise ShelflabError(f"No engine is called {settings.engine!r}. Give bm25, or an import path module:Class.")
    build = partial(imported(settings.engine), **settings.arguments.get("engine", {}))
    return OwnEngine(settings.engine, build, listings, max(depth, 2 * settings.page_size))


def shopper(settings: Settings) -> optagent.Shopper:
    return role("shopper", settings.shopper, settings, optagent.ChatShopper, SHOPPERS)


def roles(settings: Settings, listings: Iterable[Listing], depth: int = 2 * DEPTH) -> optagent.Roles:
    """What `optagent.evolve` needs, for a catalogue."""
    catalogue = list(listings)
    search, lexicon = engine(settings, catalogue, depth), Lexicon(catalogue)
    rules = optagent.Rules(
        page_size=settings.page_size,
        population=settings.population,
        generations=settings.generations,
        crossover=settings.crossover,
        mutation=settings.mutation,
        fitness=optagent.Fitness(spend_scale=settings.spend_scale),
    )
    chat_rewriter = partial(optagent.ChatRewriter, matches_words=settings.engine == "bm25")
    rule_based = {"local": partial(optagent.LocalRewriter, lexicon, search)}
    rewriter = role("rewriter", settings.rewriter, settings, chat_rewriter, rule_based)
    return optagent.Roles(search, shopper(settings), rewriter, optagent.prices(catalogue), rules, lexicon)


def held_out_judge(settings: Settings) -> optagent.Shopper | None:
    """The judge that no method consults, or None if it is a chat model that cannot be asked."""

    def judge(chat: Chat) -> optagent.Shopper:
        return YesNoJudge(chat) if chat.endpoint.embedded else optagent.ChatShopper(chat)  # a server hides its logits

    name = settings.held_out_judge
    return role("held_out_judge", name, settings, judge, SHOPPERS) if settings.is_available(name) else None
