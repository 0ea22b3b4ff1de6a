"""GLOBE's four metrics, and the table that gives them for each method on each ranker."""

import numpy as np
import pandas as pd

from shelflab.profiles import Settings
from shelflab.stats import Estimate, bootstrap, columns
from shelflab.study import published
from shelflab.study.compare import difference, mean, select, values
from shelflab.study.records import Records

METHODS = ["prompt_opt", "best_single_edit", "static", "expert", "shuffled", "no_moderator", "globe", "globe_plus"]


def as_trained(main: Records) -> pd.DataFrame:
    """The test episodes under the conditions of training: with the guard off, unless it was on in training too."""
    return main["published"] if len(main["published"]) else main["episodes"]


def untouched(episodes: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """The guard-on episodes before the rankers that had no say in the edits. flan-t5-large has one, as the guard."""
    return episodes[~episodes.ranker.isin([settings.ranker, "flan-t5-large"]) & settings.guard]


def unevenness(rows: pd.DataFrame, *methods: str, draws: int = 400) -> Estimate:
    """CV, the variance of the mean gain between categories; or, for two methods, the first's minus the second's."""
    gains = pd.concat([values(rows, "mrg", method=m) for m in methods] or [values(rows, "mrg")], axis=1).dropna()
    kinds = rows.groupby("episode").category.first()[gains.index.get_level_values("episode")]

    def variance(kind: np.ndarray, *each: np.ndarray) -> float:
        sizes = np.bincount(kind := kind.astype(int))
        first, *second = (np.var(np.bincount(kind, gain)[sizes > 0] / sizes[sizes > 0]) for gain in each)
        return float(first - sum(second))

    gains.insert(0, "kind", pd.factorize(kinds)[0])
    return bootstrap(gains, variance, draws) if len(gains) else Estimate(np.nan)


def gap(rows: pd.DataFrame, metric: str, first: str, second: str, draws: int = 400) -> Estimate:
    """One method minus another, in any of the four metrics."""
    return unevenness(rows, first, second, draws=draws) if metric == "cv" else difference(rows, metric, first, second)


def four_metrics(rows: pd.DataFrame) -> dict[str, float]:
    """Mean rank gain, success rate, downside risk and category variance, with their intervals."""
    gain = mean(rows, "mrg")
    others = columns("sr", mean(rows, "sr")) | columns("dsr", mean(rows, "dsr")) | columns("cv", unevenness(rows))
    return gain.columns("mrg") | others | {"n": gain.n, "failed": int(rows.gain.isna().sum())}


def main_table(episodes: pd.DataFrame, training: Records, settings: Settings) -> pd.DataFrame:
    """Each method on each ranker, with its costs and its paired gain over the static handbook and over GLOBE."""
    queries, runs, rows = select(training["slates"], side="test").set_index("episode")["query"], training["runs"], []
    for ranker in dict.fromkeys([settings.ranker, *settings.held_out_rankers]):
        ranked = select(episodes, ranker=ranker)
        for method in dict.fromkeys([*METHODS, *runs.method]):
            row = {"method": method, "ranker": ranker, "held_out": ranker != settings.ranker}
            if (own := select(ranked, method=method)).empty:
                rows.append(row | {"status": "not tested"})
                continue
            row |= four_metrics(own) | {"queries": queries[own.episode].nunique(), "seeds": own.seed.nunique()}
            sizes = select(runs, method=method).reindex(columns=["behaviors", "active", "ranker_calls", "work"])
            row |= (
                sizes.mean().to_dict()
                | own.reindex(columns=["test_work", "unfaithful", "false_claim"]).mean().to_dict()
            )
            row |= {"edited": (own.behaviors != "").mean(), "refused": (own.refused > 0).mean()}
            for other in ("static", "globe"):
                row |= columns(f"over_{other}", difference(ranked, "mrg", method, other))
            paper = published.GLOBE.mrg.get(method) if ranker == settings.ranker else None
            rows.append(row | {"published_mrg": paper, "status": "tested"})
    return pd.DataFrame(rows)


def training_of(records: Records, part: str, method: str = "globe") -> pd.DataFrame:
    """One method's rows of a part that follows training. Rows that name no method are GLOBE's."""
    return select(records[part].assign(method=records[part].get("method", "globe")), method=method)


def uses_by_seed(course: Records, training: Records) -> pd.DataFrame:
    """How GLOBE's behaviors were used in each batch: in the first seed's long run, and in the other seeds' runs."""
    both = pd.concat([training_of(course, "usage"), training_of(training, "usage")])
    return both.drop_duplicates(["seed", "batch", "behavior"])
