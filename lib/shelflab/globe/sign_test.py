"""Does a Modify raise a behavior's helpful rate by more than unmodified behaviors rebound by chance?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import binom

from shelflab.globe.handbook import Handbook
from shelflab.globe.loop import Step
from shelflab.stats import FEWEST_GROUPS, Estimate

FEWEST_USES = 10  # on each side of the Modify
SIMILAR_RATE = 0.03  # looser, and the controls of the worst behaviors are better ones, which rebound less
SIMILAR_USES = 3  # a control has at most this many times as many uses, or as few
GROUPS = ["below average", "above average"]
COLUMNS = ["behavior", "batch", "group", "rate_before", "change", "control_change", "controls", "controls_lost"]


def usage(start: Handbook, steps: Sequence[Step]) -> pd.DataFrame:
    """For each batch and behavior: the version in force, its uses, how many helped, and how often it was declined."""
    rows = []
    for batch, (handbook, step) in enumerate(zip([start, *(s.handbook for s in steps)], steps, strict=False), 1):
        for b in handbook.behaviors:
            gains = [e.gain for e in step.episodes if b.id in e.revision.behaviors and not e.failed]
            declined = sum(b.id in e.revision.declined for e in step.episodes)
            row = {"batch": batch, "behavior": b.id, "version": b.version, "active": b.active}
            rows.append(row | {"uses": len(gains), "helpful": sum(gain > 0 for gain in gains), "declined": declined})
    return pd.DataFrame(rows)


def _compare(uses: pd.DataFrame, behavior: str) -> list | None:
    """A behavior's first Modify, against the behaviors left alone over the same batches."""
    own = uses[uses.behavior == behavior].groupby("version").batch
    first, second = own.min().iloc[:2]
    window = uses[uses.batch.between(first, own.max().iloc[1])]
    before = window[window.batch < second].groupby("behavior")[["uses", "helpful"]].sum()
    before = before[before.uses >= FEWEST_USES]
    if behavior not in before.index:
        return None
    after = window[window.batch >= second].groupby("behavior")[["uses", "helpful"]].sum().loc[before.index]
    rate = before.helpful / before.uses
    change = (after.helpful / after.uses - rate).where(after.uses >= FEWEST_USES)
    matched = (
        (window.groupby("behavior").version.nunique().loc[before.index] == 1)
        & ((rate - rate[behavior]).abs() <= SIMILAR_RATE)
        & (before.uses / before.uses[behavior]).between(1 / SIMILAR_USES, SIMILAR_USES)
    )
    group, controls = GROUPS[int(rate[behavior] >= rate.mean())], change[matched]
    lost = int(controls.isna().sum())
    return [behavior, second - 1, group, rate[behavior], change[behavior], controls.mean(), len(controls), lost]


def comparisons(uses: pd.DataFrame) -> pd.DataFrame:
    """One row for each modified behavior of one run. A change is missing where too few uses followed."""
    versions = uses.groupby("behavior").version.nunique()
    rows = [row for behavior in versions.index[versions > 1] if (row := _compare(uses, behavior))]
    return adjusted(pd.DataFrame(rows, columns=COLUMNS).astype({"change": float, "control_change": float}))


def adjusted(found: pd.DataFrame) -> pd.DataFrame:
    """With the change in helpful rate that is left after the controls'."""
    return found.assign(adjusted=found.change - found.control_change)


def sign_test(changes: Sequence[float] | pd.Series) -> dict[str, float]:
    """One-sided, with ties and missing values dropped."""
    values = np.asarray(changes, dtype=float)
    values = values[np.abs(values) > 1e-12]
    n, improved = len(values), int((values > 0).sum())
    return {"n": n, "improved": improved, "p": float(binom.sf(improved - 1, n, 0.5)) if n else np.nan}


def rejections(changes: pd.Series, studies: int = 1000, draws: int = 200) -> dict[str, float]:
    """How often 8 or 9 of 9 changes are positive, which is when p falls below 0.05.

    Changes within a run rise and fall together, so a study takes whole runs at random until it has nine.
    """
    rises = (changes > 0)[changes.abs() > 1e-12].astype(float)
    row = {"share_improved": rises.mean(), "n": len(rises)}
    if rises.index.nunique() < FEWEST_GROUPS:
        return Estimate(np.nan).columns("rejection_rate") | row
    runs = pd.DataFrame([list(own) for _, own in rises.groupby(level=0)]).to_numpy()
    chance = np.random.default_rng(0)

    def rate(pool: np.ndarray, count: int) -> float:
        drawn = pool[chance.integers(len(pool), size=(count, 9))].reshape(count, -1)
        return float(np.mean(np.nansum(drawn * (np.isfinite(drawn).cumsum(axis=1) <= 9), axis=1) >= 8))

    resampled = [rate(runs[chance.integers(len(runs), size=len(runs))], studies) for _ in range(draws)]
    low, high = np.quantile(resampled, [0.025, 0.975])
    return {"rejection_rate": rate(runs, 20 * studies), "low": low, "high": high} | row
