"""What a run would cost, by formula. The fractions allow for requests that methods share, which are cached."""

from collections.abc import Iterator

import pandas as pd

from shelflab import spending
from shelflab.models import runtime
from shelflab.optagent import Rules
from shelflab.profiles import Settings

LISTING = {"sample": 90}  # tokens in a listing. Any other is taken to have ESCI's mean, 310
IMAGE = 500  # tokens
CACHED_FROM = 1024  # tokens: a server with a cache_write_price is assumed to write every prompt this long
CATEGORIES, PROPOSALS = 6, 3.7
TEST_QUERIES = {"sample": 60, "esci": 100, "etsy": 1000}
# Roughly what a call to the embedded model takes on two cores. The others take about a second.
SECONDS = {"editor": 2.3, "reflector": 8, "moderator": 2, "ranker": 8, "rewriter": 0.6, "held_out_judge": 0.45}
COLUMNS = ["notebook", "role", "model", "calls", "tokens_in", "tokens_out", "dollars"]

Calls = Iterator[tuple[str, str, str, float]]  # a notebook's number, the kind of call, who answers, and how many


def _globe(s: Settings) -> Calls:
    train, test, dev = s.batches * s.batch_size, s.test_episodes, s.dev_episodes
    held_out, categories, longer = (
        min(test, s.held_out_episodes),
        min(test, CATEGORIES),
        max(0, s.long_batches - s.batches),
    )
    again = train - s.batch_size  # a variant's first batch is GLOBE's
    twice = s.guard and s.also_unguarded  # some runs are repeated with the guard on
    small = [name for name in s.backbones if name not in s.models and name != s.ranker]
    course = longer * s.batch_size + (s.batches + longer) * dev
    # For each notebook: the edits, and the training runs' worth of reflection.
    work = {
        "02": (
            9 * dev + 2 * test + course + s.seeds * (2.5 * train + 2 * again + (4.6 + twice) * test),
            4 * s.seeds + longer / s.batches,
        ),
        "03": (
            (categories + twice) * again + (2 + twice) * test + min(96, test),
            categories + twice,
        ),
        "04": (3 * s.seeds * dev, 0),
        "07": (s.seeds * (train + 3.6 * test) + 3 * s.guard * test, 0.7 * s.seeds),
    }
    for notebook, (edits, runs) in work.items():
        unedited = s.seeds * train + test + dev if notebook == "02" else 0
        others = len(small) * (notebook == "03")
        yield notebook, "editor", s.editor, edits + others * (again + held_out / 2)
        yield notebook, "ranker", s.ranker, edits + unedited
        yield notebook, "reflector", s.reflector, (runs + others) * s.batches * PROPOSALS
        yield notebook, "moderator", s.moderator, (runs + others) * s.batches * PROPOSALS * 0.6
    for name in set(s.held_out_rankers) - {s.ranker}:
        yield "02", "ranker", name, (3 + (5 + twice) * s.seeds) * held_out
    for name in set(s.backbones) - {s.editor}:
        yield "03", "editor", name, train + held_out
        yield "03", "ranker", name, 1.4 * (train + held_out)
        yield from (("03", role, name, s.batches * PROPOSALS) for role in ("reflector", "moderator"))


def _optagent(s: Settings) -> Calls:
    queries = s.test_queries if s.queries else min(s.test_queries, TEST_QUERIES[s.optagent_data])
    trials, few = s.seeds * queries, min(queries, s.ablation_queries)
    labelled = s.optagent_data == "esci" or bool(s.labels)
    new = s.confirmation_queries * (s.optagent_data == "esci" and not s.queries and s.query_split == "test")
    children = 0.8 * (s.generations - 1) * max(1, s.population - Rules.elites)
    shoppers, pages = len(Rules.temperatures), min(s.population + children, s.page_size)
    products = 3 * s.page_size  # a query's candidates find three pages' worth
    yield "05", "rewriter", s.rewriter, trials * (3 + 1.5 * children) + new * (1 + children)
    yield "06", "rewriter", s.rewriter, few * (s.population + (2 + 3 * labelled) * children)
    for notebook, panels in (("05", 2 * trials + new), ("06", 1.5 * few)):  # one panel guides, and a fresh one scores
        yield notebook, "shopper", s.shopper, panels * shoppers * products
        yield notebook, "purchase", s.shopper, panels * shoppers * pages
    if s.shopper not in s.models:
        yield "06", "shopper", s.rewriter, 2 * few * shoppers * labelled
    yield "05", "held_out_judge", s.held_out_judge, (queries + trials) * 1.2 * min(10, s.page_size)
    yield "06", "held_out_judge", s.held_out_judge, few * min(10, s.page_size)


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
        "rewriter": (400 + 5 * s.page_size, 40),
        "purchase": (300 + 70 * s.page_size, 46),
    }
    brief = {"editor": (400, 35), "reflector": (700, 150), "rewriter": (430, 40), "held_out_judge": (155, 1)}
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
    """How long the embedded model would work on an estimate's calls, on two of this computer's cores."""
    own = table[table.model.isin([model.model for model in settings.models.values() if model.embedded])]
    return float(sum(row.calls * SECONDS.get(row.role, 1) * runtime.slowness() for row in own.itertuples()))
