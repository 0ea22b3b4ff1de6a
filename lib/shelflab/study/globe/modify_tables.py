"""Tables of the Modify sign test, its null and its replay."""

import numpy as np
import pandas as pd

from shelflab.globe.metrics import difference
from shelflab.globe.sign_test import comparisons, sign_test
from shelflab.stats import FEWEST_GROUPS, Estimate, columns, estimate
from shelflab.study.globe import published
from shelflab.study.globe.tables import select
from shelflab.study.records import Records

GROUPS = ["below average", "above average"]


def _adjusted(found: pd.DataFrame) -> pd.DataFrame:
    return found.assign(adjusted=found.change - found.control_change)


def modified(main: Records) -> pd.DataFrame:
    """Each seed's modified behaviors, with the change in helpful rate that is left after the control's."""
    found = pd.concat([comparisons(uses).assign(seed=seed) for seed, uses in main["usage"].groupby("seed")])
    return _adjusted(found)


def sign_table(main: Records) -> pd.DataFrame:
    """Seeds share their queries, so the pooled rows only describe."""
    found, rows = modified(main), []
    seeds = [(str(seed), found[found.seed == seed]) for seed in main["usage"].seed.unique()]
    for group in GROUPS:
        for seed, part in [*seeds, ("pooled", found)]:
            own = part[part.group == group]
            row = {"group": group, "seed": seed, **sign_test(own.adjusted)}
            row |= estimate(100 * own.adjusted.reset_index(drop=True)).columns("adjusted_gain_pp")
            row |= {"modified": len(own), "modified_lost": own.change.isna().sum()}
            row |= {"unmatched": (own.change.notna() & own.control_change.isna()).sum()}
            rows.append(row | {"controls": own.controls.sum(), "controls_lost": own.controls_lost.sum()})
    return pd.DataFrame([*rows, {"group": GROUPS[0], "seed": "published", **published.SIGN_TEST}])


def _rejections(changes: pd.Series, studies: int = 1000, draws: int = 200) -> dict[str, float]:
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


def _null_changes(null: Records) -> pd.DataFrame:
    found = null["comparisons"].set_index("run").query("group == 'below average'")
    return pd.DataFrame({"no control": found.change, "matched control": _adjusted(found).adjusted})


def false_positives(null: Records) -> pd.DataFrame:
    return pd.DataFrame([{"test": name, **_rejections(changes)} for name, changes in _null_changes(null).items()])


def power(null: Records) -> pd.DataFrame:
    """The controlled test at n = 9, when a true effect is added to the null's centred changes."""
    noise = _null_changes(null)["matched control"].dropna()
    effects = np.array([0, 2.5, published.SIGN_TEST["adjusted_gain_pp"], 7.5, 10, 15, 20, 25, 30])
    return pd.DataFrame([{"effect_pp": e, **_rejections(noise - noise.median() + e / 100)} for e in effects])


def narrowed(null: Records) -> pd.DataFrame:
    """The behaviors that a forced Modify narrowed, where their record put them in the group that it aimed at."""
    found = null.get("narrowed", null["comparisons"][:0].assign(arm="")).query("arm == group")
    return _adjusted(found).set_index("run")


def forced(null: Records) -> pd.DataFrame:
    """What the sign test makes of those Modifies, and the rank that they gain over the placebo's."""
    found, rows = narrowed(null), []
    episodes = null.get("episodes", pd.DataFrame(columns=["arm", "group", "episode", "category", "gain"]))
    for group in GROUPS:
        own = select(found, group=group)
        gain = difference(select(episodes, arm=group), select(episodes, arm="placebo"))
        row = {"group": group, "modified": len(own), "modified_lost": own.change.isna().sum()}
        row |= _rejections(own.adjusted) | columns("adjusted_gain_pp", estimate(100 * own.adjusted))
        rows.append(row | columns("mrg_change", gain))
    return pd.DataFrame(rows).assign(published=[published.SIGN_TEST["adjusted_gain_pp"], np.nan])


def replay_table(replay: Records) -> pd.DataFrame:
    """New version minus old on the same episodes: in rank gain, and in helpful rate where each was applied."""
    rows = []
    for (seed, behavior), part in replay["episodes"].groupby(["seed", "behavior"]) if replay else []:
        old, new = select(part, version=1), select(part, version=2)
        rates = [(version.gain[version.behaviors != ""] > 0).mean() for version in (old, new)]
        row = {"modify": f"{behavior}, seed {seed}", **difference(new, old).columns("mrg_change")}
        rows.append(row | {"helpful_rate_change_pp": 100 * (rates[1] - rates[0])})
    if rows:
        episodes = replay["episodes"]
        overall = difference(select(episodes, version=2), select(episodes, version=1))
        rows.append({"modify": "all", **overall.columns("mrg_change")})
    return pd.DataFrame(rows, columns=["modify", "mrg_change", "low", "high", "helpful_rate_change_pp"])


def as_percent(row: pd.Series) -> str:
    """A row's rejection rate, for prose."""
    return f"{Estimate(row.rejection_rate, row.low, row.high, n=int(row.n * np.isfinite(row.rejection_rate))):.0%}"
