"""How both studies compare methods, over records with a row for each episode or query, method and seed.

An interval resamples seeds, and whole queries or whole groups of similar queries. Where there are no records,
every measure is missing.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from shelflab.stats import Estimate, estimate

UNITS = ["group", "episode", "query", "seed"]
# An episode's part in GLOBE's mean rank gain, success rate and downside risk.
FROM_GAIN: dict[str, Callable[[pd.Series], pd.Series]] = {
    "mrg": lambda gain: gain,
    "sr": lambda gain: (gain > 0).astype(float).where(gain.notna()),
    "dsr": lambda gain: gain.clip(upper=0) ** 2,
}


def select(rows: pd.DataFrame, **labels: object) -> pd.DataFrame:
    for name, value in labels.items():
        rows = rows[rows[name] == value] if len(rows) else rows
    return rows


def values(rows: pd.DataFrame, measure: str, **labels: object) -> pd.Series:
    """A measure for each episode or query, and seed, of the rows that have these labels.

    If they have one seed where other rows have more, as an untrained baseline does, it stands for them all.
    """
    own = select(rows, **labels)
    if rows.empty and ("gain" if measure in FROM_GAIN else measure) not in rows:
        return pd.Series(dtype=float)
    if "seed" in own and own.seed.nunique() == 1:
        own = own.drop(columns="seed").merge(rows.seed.dropna().drop_duplicates(), how="cross")
    found = FROM_GAIN[measure](own.gain) if measure in FROM_GAIN else own[measure]
    return found.astype(float).groupby([own[unit] for unit in UNITS if unit in own]).mean().dropna()


def mean(rows: pd.DataFrame, measure: str, **labels: object) -> Estimate:
    return estimate(values(rows, measure, **labels))


def difference(rows: pd.DataFrame, measure: str, first: object, second: object, by: str = "method") -> Estimate:
    """`first` minus `second`, paired on the episodes or queries that both have."""
    return estimate(values(rows, measure, **{by: first}) - values(rows, measure, **{by: second}))


def means(rows: pd.DataFrame, measure: str, *labels: str) -> pd.DataFrame:
    """A table of a measure and its interval, for each combination of labels."""
    found = [(key, mean(part, measure)) for key, part in rows.groupby(list(labels), sort=False)] if len(rows) else []
    table = [dict(zip(labels, key, strict=True)) | e.columns(measure) | {"n": e.n} for key, e in found]
    return pd.DataFrame(table, columns=[*labels, measure, "low", "high", "n"])


def pairs(rows: pd.DataFrame, method: str, rivals: list[str], measures: list[str]) -> pd.DataFrame:
    """A table of one method minus each of its rivals, on each measure."""
    gaps = [(rival, measure, difference(rows, measure, method, rival)) for measure in measures for rival in rivals]
    return pd.DataFrame(
        {"method": method, "against": rival, "measure": measure, **gap.columns("difference")}
        | {"p": gap.p, "detectable": gap.detectable, "n": gap.n}
        for rival, measure, gap in gaps
    )


def target(name: str, ours: Estimate, above: float = -np.inf, below: float = np.inf) -> dict[str, object]:
    """A row of a table of targets. One is met when its whole interval lies above, or below, the bar."""
    status = "not tested" if np.isnan(ours.low) else "met" if above < ours.low and ours.high < below else "missed"
    needs = f"above {above:g}" if np.isfinite(above) else f"below {below:g}"
    return {"target": name, **ours.columns("ours"), "needs": needs, "status": status}
