"""What a run would cost, by formula. The fractions allow for requests that methods share, which are cached."""

from collections.abc import Iterator

import pandas as pd

from shelflab import spending
from shelflab.profiles import Settings

LISTING = {"sample": 90}  # tokens in a listing. Any other is taken to have ESCI's mean, 310
IMAGE = 500  # tokens
CACHED_FROM = 1024  # tokens: a server with a cache_write_price is assumed to write every prompt this long
CATEGORIES, SHOPPERS, PROPOSALS = 6, 5, 3.7
TEST_QUERIES = {"sample": 60, "esci": 100, "etsy": 1000}
# Roughly what a call to the embedded model takes on two cores. The others take about a second.
SECONDS = {"editor": 1.5, "reflector": 8, "moderator": 2, "ranker": 8}
COLUMNS = ["notebook", "role", "model", "calls", "tokens_in", "tokens_out", "dollars"]

Calls = Iterator[tuple[str, str, str, float]]  # a notebook's number, the kind of call, who answers, and how many


def _globe(s: Settings) -> Calls:
    train, test, dev = s.batches * s.batch_size, s.test_episodes, s.dev_episodes
    held_out, categories = min(test, s.held_out_episodes), min(test, CATEGORIES)
    again = train - s.batch_size  # a variant's first batch is GLOBE's
    unguarded = s.guard and s.also_unguarded
    small = [name for name in s.backbones if name not in s.models and name != s.ranker]
    # For each notebook: the edits, and the training runs' worth of reflection.
    work = {
        "02": ((9 + s.batches) * dev + 2 * test + s.seeds * (train + 2.6 * again + 3.6 * test), 3 * s.seeds),
        "03": ((categories + s.seeds + unguarded) * again + (1 + s.seeds + unguarded) * test, categories + s.seeds),
        "04": (s.seeds * dev * s.batches / 5, 0),
        "07": (s.seeds * (1.7 * again + 7 * test + 6 * dev), 2.2 * s.seeds),
    }
    for notebook, (edits, runs) in work.items():
        unedited = s.seeds * train + test + dev if notebook == "02" else 0
        others = len(small) * (notebook == "03")
        yield notebook, "editor", s.editor, edits + others * (again + held_out)
        yield notebook, "ranker", s.ranker, edits + unedited
        yield notebook, "reflector", s.reflector, (runs + others) * s.batches * PROPOSALS
        yield notebook, "moderator", s.moderator, (runs + others) * s.batches * PROPOSALS * 0.8
    for name in set(s.held_out_rankers) - {s.ranker}:
        yield "02", "ranker", name, (3 + 4 * s.seeds) * held_out
    for name in set(s.backbones) - {s.editor}:
        yield "03", "editor", name, train + held_out
        yield "03", "ranker", name, 1.4 * (train + held_out)
        yield from (("03", role, name, s.batches * PROPOSALS) for role in ("reflector", "moderator"))


def _optagent(s: Settings) -> Calls:
    trials = s.seeds * (s.test_queries if s.queries else min(s.test_queries, TEST_QUERIES[s.optagent_data]))
    children = (s.generations - 1) * max(1, s.population - 2)
    tries, products = s.population - 1 + children, 2 * s.page_size  # a query's candidates find two pages' worth
    best_of_n = min(40, 3 * tries)
    yield "05", "rewriter", s.rewriter, trials * (max(8, best_of_n) + 0.8 * children + 15 * (s.generations - 1))
    yield "06", "rewriter", s.rewriter, trials * (tries + 2 * children)
    for notebook, panels in (("05", 2), ("06", 1.5)):  # one panel guides the search, and a fresh one scores it
        yield notebook, "shopper", s.shopper, trials * panels * SHOPPERS * products
        yield notebook, "purchase", s.shopper, trials * panels * SHOPPERS * min(tries + 2, s.page_size)
    yield "05", "held_out_judge", s.held_out_judge, trials * products
    yield "06", "held_out_judge", s.held_out_judge, trials * products / 7


def _tokens(kind: str, name: str, s: Settings) -> tuple[float, float]:
    """In and out, for one call."""
    data, model = s.globe_data if kind in spending.GLOBE else s.optagent_data, s.models[name]
    listing = 310 if s.catalogue else LISTING.get(data, 310)
    label = 440 + listing + IMAGE * model.images, 46
    usual = {
        "editor": (760 + listing, 0.75 * listing),
        "ranker": (400 + 10 * listing, 9),
        "reflector": (600 + 1.2 * listing * min(20, s.batch_size), 190),
        "moderator": (500, 70),
        "rewriter": (400 + 20 * s.page_size, 12),
        "purchase": (300 + 70 * s.page_size, 46),
    }
    brief = {"editor": (400, 35), "reflector": (700, 150), "rewriter": (430, 12), "held_out_judge": (155, 1)}
    return (usual | brief if model.excerpt else usual).get(kind, label)


def estimate(settings: Settings) -> pd.DataFrame:
    """Chat calls, tokens and dollars by notebook, role and model, for a run with every key and an empty cache.

    A call that several notebooks need is counted in the first.
    """
    spending.check_prices(settings, [name for _, name in spending.chat_roles(settings)])
    rows = []
    for notebook, kind, name, calls in [*_globe(settings), *_optagent(settings)]:
        if model := settings.models.get(name):
            calls *= 0.85 if model.excerpt and kind == "editor" else 1  # it sees few behaviors, so more prompts repeat
            each_in, each_out = _tokens(kind, name, settings)
            written = each_in if model.cache_write_price and each_in >= CACHED_FROM else 0
            counts = [round(calls * n) for n in (1, each_in, each_out)]
            role = kind.replace("purchase", "shopper")
            rows.append([notebook, role, model.model, *counts, calls * model.cost(each_in, each_out, written)])
    return pd.DataFrame(rows, columns=COLUMNS).query("calls > 0").groupby(COLUMNS[:3], as_index=False).sum()


def embedded_seconds(table: pd.DataFrame, settings: Settings) -> float:
    """How long the embedded model would work on an estimate's calls, on two cores."""
    own = table[table.model.isin([model.model for model in settings.models.values() if model.embedded])]
    return float(sum(row.calls * SECONDS.get(row.role, 1) for row in own.itertuples()))
