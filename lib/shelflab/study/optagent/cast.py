"""Turn settings into OptAgent's roles."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from shelflab.data.types import Listing
from shelflab.errors import ShelflabError
from shelflab.models.chat import Chat
from shelflab.models.pretrained import FLAN_LARGE
from shelflab.optagent import BM25, ChatRewriter, ChatShopper, Fitness, LocalRewriter, LocalShopper, prices
from shelflab.optagent.own_engine import OwnEngine
from shelflab.optagent.roles import Roles, Rules, SearchEngine, Shopper
from shelflab.optagent.shoppers import CrossEncoderShopper, YesNoJudge
from shelflab.profiles import OptAgentSettings
from shelflab.study import inputs

SHOPPERS: dict[str, Callable[[], Shopper]] = {
    "local": LocalShopper,
    "flan-t5-large": partial(LocalShopper, FLAN_LARGE),
    "cross-encoder": CrossEncoderShopper,
}
DEPTH = 100  # results read, so that ten labelled ones can be found among them
MOST_EMPTY = 1 / 3  # of the queries may find nothing as typed: misspelt and foreign ones often do


def engine(settings: OptAgentSettings, listings: Sequence[Listing], depth: int = 2 * DEPTH) -> SearchEngine:
    if settings.engine == "bm25":
        return BM25(listings)
    if ":" not in settings.engine:
        raise ShelflabError(f"No engine is called {settings.engine!r}. Give bm25, or an import path module:Class.")
    build = partial(inputs.imported(settings.engine), **settings.arguments.get("engine", {}))
    return OwnEngine(settings.engine, build, listings, max(depth, 2 * settings.page_size))


def shopper(settings: OptAgentSettings) -> Shopper:
    return inputs.role("shopper", settings.shopper, settings, ChatShopper, SHOPPERS)


def roles(settings: OptAgentSettings, listings: Iterable[Listing], depth: int = 2 * DEPTH) -> Roles:
    """What `evolve` needs, for a catalogue. An engine of one's own is asked for `depth` results."""
    catalogue = list(listings)
    search = engine(settings, catalogue, depth)
    rewriters = {"local": lambda: LocalRewriter(catalogue, search)}
    rules = Rules(
        page_size=settings.page_size,
        population=settings.population,
        generations=settings.generations,
        crossover=settings.crossover,
        mutation=settings.mutation,
        fitness=Fitness(spend_scale=settings.spend_scale),
    )
    chat_rewriter = partial(ChatRewriter, matches_words=settings.engine == "bm25")
    rewriter = inputs.role("rewriter", settings.rewriter, settings, chat_rewriter, rewriters)
    return Roles(search, shopper(settings), rewriter, prices(catalogue), rules)


def held_out_judge(settings: OptAgentSettings) -> Shopper | None:
    """The judge that no method consults, or None if it is a chat model whose key is not set."""
    if not inputs.is_available(settings.held_out_judge, settings):
        return None

    def judge(chat: Chat) -> Shopper:
        return YesNoJudge(chat) if chat.endpoint.embedded else ChatShopper(chat)  # a server may hide its logits

    return inputs.role("held_out_judge", settings.held_out_judge, settings, judge, SHOPPERS)


def check_retrieval(queries: Sequence[str], engine: SearchEngine) -> None:
    """Stop, before any model is asked, if the catalogue is not one that these queries can search."""
    empty = [query for query in queries if not engine.search(query, 1)]
    if len(empty) == len(queries) or len(empty) > max(2, MOST_EMPTY * len(queries)):
        raise ShelflabError(
            f"{len(empty)} of {len(queries)} queries, such as {empty[0]!r}, retrieve nothing. "
            "Give a catalogue that sells what they ask for, with -p catalogue FILE."
        )
