"""Estimates over OptAgent's records. Seeds are averaged within a query, and queries are resampled."""

import numpy as np
import pandas as pd

from shelflab.stats import Estimate, bootstrap, estimate

GAINS = ["fitness", "held_out_fitness", "ndcg10", "ndcg10_labelled"]
# ESCI's exact, substitute, complement and irrelevant, on the shoppers' scale. The 1 of 0, 1, 2 is partly relevant.
FULLY_RELEVANT, PARTLY_RELEVANT = 0.5, 0.05


def with_gains(rows: pd.DataFrame, outcomes: pd.DataFrame) -> pd.DataFrame:
    """`rows` with each measure's gain over the original query in `outcomes`, and whether nDCG@10 fell."""
    typed = outcomes[outcomes.method == "original"][["query", "seed", *GAINS]]
    before = rows[["query", "seed"]].merge(typed, how="left")
    rows = rows.reset_index(drop=True)
    rows = rows.join((rows[GAINS] - before[GAINS]).add_suffix("_gain"))
    return rows.assign(fell=(rows.ndcg10_gain < -1e-9).astype(float).where(rows.ndcg10_gain.notna()))


def by_query(rows: pd.DataFrame, column: str, method: str = "") -> pd.Series:
    chosen = rows[rows.method == method] if method else rows
    return chosen[column].astype(float).groupby(chosen["query"]).mean()


def mean(rows: pd.DataFrame, column: str, method: str = "") -> Estimate:
    return estimate(by_query(rows, column, method))


def difference(rows: pd.DataFrame, column: str, method: str, other: str) -> Estimate:
    """`method` less `other`, paired by query."""
    return estimate(by_query(rows, column, method) - by_query(rows, column, other))


def ratio(top: pd.Series, bottom: pd.Series) -> Estimate:
    """The ratio of two means, given only where the denominator's interval lies above zero."""
    pairs = pd.DataFrame({"top": top, "bottom": bottom}).dropna()
    if not estimate(pairs.bottom).low > 0:
        return Estimate(np.nan)
    return bootstrap(pairs, lambda f: f.top.mean() / f.bottom.mean() if f.bottom.mean() else np.nan)


def _pearson(pairs: pd.DataFrame) -> float:
    x, y = pairs.to_numpy().T
    return float(np.corrcoef(x, y)[0, 1]) if len(x) > 2 and np.ptp(x) and np.ptp(y) else np.nan


def correlation(pairs: pd.DataFrame, judge: str, level: str) -> Estimate:
    """Pearson's r between a judge and the human labels, by `pair` or by `query` (the mean over its page)."""
    human = np.select([pairs.gain > FULLY_RELEVANT, pairs.gain >= PARTLY_RELEVANT], [1.0, 0.0], -1.0)
    both = pairs.assign(human=human).dropna(subset=["gain", judge]).set_index("query")[[judge, "human"]]
    return bootstrap(both.groupby(level=0).mean() if level == "query" else both, _pearson)


def review_effect(pairs: pd.DataFrame) -> Estimate:
    """How much higher a product's label is when its ratings and reviews are shown."""
    reviewed = pairs[pairs.reviewed].set_index("query")
    return estimate(reviewed.five_shoppers - reviewed.reviews_hidden)
