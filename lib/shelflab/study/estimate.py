"""What a run would cost. The study's own experiments are rehearsed in miniature, and their calls scaled up."""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr
from dataclasses import asdict
from functools import cache
from itertools import islice
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from shelflab.models.endpoint import Endpoint
from shelflab.optagent import BM25
from shelflab.profiles import Settings
from shelflab.study import inputs, spending, stand_ins
from shelflab.study.globe import ablations, beyond, headline, modifies
from shelflab.study.optagent import ablations as ga_ablations
from shelflab.study.optagent import agreement, comparison, plus
from shelflab.study.stand_ins import Call, StandIn

# The experiments that can call a chat model, under the first notebook that runs each.
EXPERIMENTS = {
    "02_handbook_training": [headline.main],
    "03_handbook_ablations": [ablations.transfer, ablations.backbones, ablations.controls],
    "04_sign_test": [modifies.replay],
    "05_query_evolution": [comparison.comparison, plus.plus],
    "06_ga_ablations": [ga_ablations.ablations, agreement.agreement],
    "07_beyond_the_papers": [beyond.efficiency, beyond.ideas, beyond.leave_one_out],
}
EPISODES = ("batch_size", "dev_episodes", "test_episodes", "held_out_episodes")
BATCH, QUERIES, PAGE = 20, 6, 10  # the most that a rehearsal has
# Roughly what a call to the embedded model takes on two cores. The others take about a second.
SECONDS = {"editor": 1.5, "reflector": 8, "moderator": 2, "ranker": 8}
CACHED_FROM = 1024  # tokens: a server with a cache_write_price is assumed to write every prompt this long
COLUMNS = ["notebook", "role", "model", "calls", "tokens_in", "tokens_out", "dollars"]


def _miniature(settings: Settings) -> Settings:
    shrunk = max(1, settings.batch_size / BATCH)
    sizes = {name: max(1, round(getattr(settings, name) / shrunk)) for name in EPISODES}
    sizes |= {"test_queries": min(settings.test_queries, QUERIES), "page_size": min(settings.page_size, PAGE)}
    return settings.model_copy(update=sizes | {"optagent_data": "sample"})


def _scaled(call: Call, full: Settings, small: Settings) -> dict[str, Any]:
    """What one call of the rehearsal stands for. The Reflector and Moderator work once a batch, however large."""
    pages, calls = full.page_size / small.page_size, 1.0
    if call.role in ("editor", "ranker"):
        calls = full.batch_size / small.batch_size
    elif call.role not in spending.GLOBE:
        calls = full.test_queries / small.test_queries * (pages if call.kind == "Verdict" else 1)
    tokens_in = calls * call.tokens_in * (pages if call.kind == "Basket" else 1)
    tokens_out = calls * call.tokens_out
    endpoint = full.models[call.model]
    scaled = {"model": endpoint.model, "calls": calls, "tokens_in": tokens_in, "tokens_out": tokens_out}
    written = tokens_in if endpoint.cache_write_price and tokens_in >= calls * CACHED_FROM else 0
    return asdict(call) | scaled | {"dollars": endpoint.cost(tokens_in, tokens_out, written)}


@contextmanager
def _rehearsal(full: Settings, small: Settings) -> Iterator[dict[int, Call]]:
    """Put stand-ins wherever an experiment would read a data set, load a model or ask for a key."""
    calls: dict[int, Call] = {}
    real_role = inputs.role

    def role(name: str, choice: str, settings: Settings, chat: Callable[..., Any], local: Mapping[str, Any]) -> Any:
        if choice not in (*settings.models, *local) and ":" not in choice:
            return real_role(name, choice, settings, chat, local)  # which explains the mistake
        endpoint = settings.models.get(choice) or Endpoint.model_validate({"model": choice})
        return chat(StandIn(name, choice, endpoint, calls))

    data = cache(lambda: stand_ins.dataset(full.optagent_data, full))
    episodes = cache(lambda: stand_ins.episodes(small, full.batch_size / small.batch_size))
    replacements = {
        "study.inputs.role": role,
        "study.inputs.is_available": lambda *_: True,
        "study.inputs.dataset": lambda *_: data(),
        "study.globe.cast.episodes": lambda _: episodes(),
        "study.globe.runs.is_cut": lambda _: False,
        "study.optagent.cast.engine": lambda _, listings, depth: BM25(listings),
        "globe.moderator.vector": lambda *_: np.zeros(1),
        "guard.enforce": lambda _, rewrite, query: (rewrite, {}),
    }
    with ExitStack() as stack, redirect_stderr(io.StringIO()):  # no progress bars
        for target, replacement in replacements.items():
            stack.enter_context(patch(f"shelflab.{target}", replacement))
        yield calls


def estimate(settings: Settings) -> pd.DataFrame:
    """Chat calls, tokens and dollars by notebook, role and model, for a run with every key and an empty cache.

    A call that several notebooks need is counted in the first.
    """
    if not spending.chat_roles(settings):
        return pd.DataFrame(columns=COLUMNS)
    spending.check_prices(settings, [name for _, name in spending.chat_roles(settings)])
    most = stand_ins.TEST_QUERIES[settings.optagent_data]
    if not settings.queries and settings.test_queries > most:
        settings = settings.model_copy(update={"test_queries": most})
    small, rows = _miniature(settings), []
    with _rehearsal(settings, small) as calls:
        for notebook, experiments in EXPERIMENTS.items():
            earlier = len(calls)
            for experiment in experiments:
                experiment(small)
            new = [call for call in islice(calls.values(), earlier, None) if call.model in settings.models]
            rows += [_scaled(call, settings, small) | {"notebook": notebook} for call in new]
    table = pd.DataFrame(rows, columns=COLUMNS).groupby(COLUMNS[:3], as_index=False).sum()
    return table.round(dict.fromkeys(COLUMNS[3:6], 0)).astype(dict.fromkeys(COLUMNS[3:6], int))


def embedded_seconds(table: pd.DataFrame, settings: Settings) -> float:
    """How long the embedded model would work on an estimate's calls, on two cores."""
    own = table[table.model.isin([model.model for model in settings.models.values() if model.embedded])]
    return float(sum(row.calls * SECONDS.get(row.role, 1) for row in own.itertuples()))
