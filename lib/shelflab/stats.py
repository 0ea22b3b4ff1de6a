"""Intervals and paired tests over data frames. Nothing here knows a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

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


def _resamples(groups: int, draws: int) -> np.ndarray:
    """How many times each group appears in each bootstrap draw."""
    return np.random.default_rng(0).multinomial(groups, np.full(groups, 1 / groups), draws)


def estimate(values: pd.Series) -> Estimate:
    """The mean of `values`, leaving out missing ones. Pass differences for a paired test.

    The first level of the index names the groups, which the interval resamples and the test sign-flips whole.
    """
    values = values.dropna().astype(float)
    groups = values.groupby(level=0)
    sums, sizes = groups.sum().to_numpy(), groups.size().to_numpy()
    if len(sums) < FEWEST_GROUPS:
        return Estimate(float(values.mean()), n=len(values))
    counts = _resamples(len(sums), DRAWS)
    means = counts @ sums / (counts @ sizes)
    flipped = np.random.default_rng(0).choice([-1, 1], (DRAWS, len(sums))) @ sums
    p = (1 + np.sum(np.abs(flipped) >= abs(sums.sum()) - 1e-12)) / (1 + DRAWS)
    low, high = np.quantile(means, [0.025, 0.975])
    return Estimate(
        float(values.mean()), float(low), float(high), float(p), DETECTABLE * float(means.std()), len(values)
    )


def bootstrap(frame: pd.DataFrame, statistic: Callable[[pd.DataFrame], float], draws: int = DRAWS) -> Estimate:
    """Any statistic of `frame`, such as a variance or a correlation, grouped as in `estimate`.

    Fewer `draws` will do for an interval, but would leave a verdict after Holm's correction to their luck.
    """
    codes, groups = pd.factorize(frame.index.get_level_values(0))
    if len(groups) < FEWEST_GROUPS:
        return Estimate(float(statistic(frame)), n=len(frame))
    rows, flat = np.arange(len(frame)), frame.reset_index(drop=True)
    drawn = np.array([statistic(flat.take(rows.repeat(c[codes]))) for c in _resamples(len(groups), draws)])
    drawn = drawn[np.isfinite(drawn)]
    if not len(drawn):
        return Estimate(np.nan)
    value, spread = float(statistic(frame)), float(drawn.std())
    low, high = np.quantile(drawn, [0.025, 0.975])
    p = min(1.0, 2 * (1 + min(np.sum(drawn <= 0), np.sum(drawn >= 0))) / (1 + len(drawn)))
    return Estimate(value, float(low), float(high), float(p), DETECTABLE * spread, len(frame))


def holm(p_values: Sequence[float]) -> np.ndarray:
    """Holm's step-down adjustment, in the order given."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return adjusted.clip(max=1)
