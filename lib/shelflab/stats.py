"""Intervals and paired tests over data frames. Nothing here knows a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd

DRAWS = 10_000
DETECTABLE = 2.8  # standard errors: a two-sided 5% test finds an effect this large four times in five
FEWEST_GROUPS = 6  # with fewer, no result could reach p < 0.05, and an interval would mean nothing


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval, and the two-sided p of its being zero."""

    mean: float
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan
    detectable: float = np.nan  # the smallest effect that the test would find four times in five
    n: int = 0

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.mean, "low": self.low, "high": self.high}

    @property
    def reading(self) -> str:
        """What the interval says, in words."""
        if np.isnan(self.low):
            return "too little data to judge"
        return "above zero" if self.low > 0 else "below zero" if self.high < 0 else "not distinguishable from zero"

    def __format__(self, spec: str) -> str:
        spec = spec or "+.2f"
        if not self.n:
            return "not measured"
        if np.isnan(self.low):
            return f"{self.mean:{spec}} (too little data for an interval)"
        return f"{self.mean:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"


def columns(name: str, value: Estimate) -> dict[str, float]:
    """A value and its interval, for a table that already has a `low` and a `high`."""
    return {name: value.mean, f"{name}_low": value.low, f"{name}_high": value.high}


def _seeds(index: pd.Index) -> np.ndarray:
    return pd.factorize(index.get_level_values("seed"))[0] if "seed" in index.names else np.zeros(len(index), int)


@lru_cache(maxsize=8)  # drawing takes far longer than the sums, and a table's rows share their groups
def _resamples(groups: int, draws: int, stream: int = 0) -> np.ndarray:
    """How many times each group appears in each bootstrap draw."""
    return np.random.default_rng(stream).multinomial(groups, np.full(groups, 1 / groups), draws).astype(float)


@lru_cache(maxsize=4)
def _signs(groups: int) -> np.ndarray:
    return np.random.default_rng(0).choice([-1.0, 1.0], (DRAWS, groups))


def _from_draws(value: float, drawn: np.ndarray, index: pd.Index) -> Estimate:
    if not len(drawn := drawn[np.isfinite(drawn)]):
        return Estimate(np.nan)
    low, high = np.quantile(drawn, [0.025, 0.975])
    p = min(1.0, 2 * (1 + min(np.sum(drawn <= 0), np.sum(drawn >= 0))) / (1 + len(drawn)))
    return Estimate(value, float(low), float(high), float(p), DETECTABLE * float(drawn.std()), _size(index))


def _size(index: pd.Index) -> int:
    """The episodes or queries, however many seeds played each."""
    return index.droplevel("seed").nunique() if "seed" in index.names[1:] else len(index)


def estimate(values: pd.Series) -> Estimate:
    """The mean of `values`, leaving out missing ones. Pass differences for a paired test.

    The first level of the index names the groups, and another may be called `seed`. The interval resamples both.
    The test flips the signs of whole groups. That ignores seeds, so with several its p is at least the interval's.
    """
    values = values.dropna().astype(float)
    if values.index.get_level_values(0).nunique() < FEWEST_GROUPS:
        return Estimate(float(values.mean()), n=_size(values.index))
    cells = values.groupby([values.index.get_level_values(0), _seeds(values.index)])
    sums, sizes = (table.unstack(fill_value=0).to_numpy() for table in (cells.sum(), cells.size()))
    groups, seeds = _resamples(len(sums), DRAWS), _resamples(sums.shape[1], DRAWS, stream=1)
    with np.errstate(invalid="ignore"):
        means = (groups @ sums * seeds).sum(axis=1) / (groups @ sizes * seeds).sum(axis=1)
    found = _from_draws(float(values.mean()), means, values.index)
    flipped = _signs(len(sums)) @ sums.sum(axis=1)
    p = float(1 + np.sum(np.abs(flipped) >= abs(sums.sum()) - 1e-12)) / (1 + DRAWS)
    return replace(found, p=max(p, found.p) if sums.shape[1] > 1 else p)


def bootstrap(frame: pd.DataFrame, statistic: Callable[..., float], draws: int = DRAWS) -> Estimate:
    """Any statistic of `frame`, such as a variance or a correlation, resampled as in `estimate`.

    `statistic` takes an array for each column.
    Fewer `draws` will do for an interval, but would leave a verdict after Holm's correction to their luck.
    """
    (group, names), seed = pd.factorize(frame.index.get_level_values(0)), _seeds(frame.index)
    data = frame.to_numpy(float).T
    if len(names) < FEWEST_GROUPS:
        return Estimate(float(statistic(*data)), n=_size(frame.index))
    counts = zip(_resamples(len(names), draws), _resamples(seed.max() + 1, draws, stream=1), strict=True)
    drawn = [statistic(*data.repeat((groups[group] * seeds[seed]).astype(int), axis=1)) for groups, seeds in counts]
    return _from_draws(float(statistic(*data)), np.array(drawn), frame.index)


def holm(p_values: Sequence[float]) -> np.ndarray:
    """Holm's step-down adjustment, in the order given."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return adjusted.clip(max=1)
