"""Tables for globe_plus, and its targets judged as met or missed."""

from functools import partial

import pandas as pd

from shelflab.globe.metrics import by_episode, difference
from shelflab.profiles import Settings
from shelflab.stats import Estimate, bootstrap, columns, estimate
from shelflab.study.globe.tables import mrg_by, select
from shelflab.study.records import Records

NO_LOWER = 0.1  # "no lower" means that the paired interval stays within this much MRG


def joined(*sets: Records) -> Records:
    return {part: pd.concat([records[part] for records in sets if records]) for part in ("episodes", "runs")}


def efficiency_table(records: Records, main: Records, settings: Settings) -> pd.DataFrame:
    """MRG at each budget, and the paired gain over the static handbook, which is what training buys."""
    episodes, static = records["episodes"], select(main["episodes"], method="static", ranker=settings.ranker)
    calls = records["runs"].groupby(["method", "budget"], as_index=False).ranker_calls.mean()
    gains = [difference(select(episodes, method=row.method, budget=row.budget), static) for row in calls.itertuples()]
    paired = pd.DataFrame([columns("over_static", gain) for gain in gains])
    return calls.merge(mrg_by(episodes, "method", "budget")).join(paired)


def ideas_table(records: Records) -> pd.DataFrame:
    """What is lost, in gain and in risk, when each idea is taken out."""
    episodes, rows = records["episodes"], []
    whole = select(episodes, without="")
    for idea, part in episodes[episodes.without != ""].groupby("without", sort=False):
        risk = difference(part, whole, "dsr")
        row = {"idea": idea, **difference(whole, part).columns("mrg_added")}
        rows.append(row | {"dsr_removed": risk.mean, "dsr_low": risk.low, "dsr_high": risk.high})
    return pd.DataFrame(rows)


def _target(name: str, margin: Estimate | None, floor: float, settings: Settings) -> dict[str, object]:
    """Met when the whole interval of the margin lies above `floor`."""
    if margin is None or not margin.n:
        return {"target": name, "needs_above": floor, "status": "not tested"}
    status = "met" if margin.low > floor else "missed"
    return {"target": name, **margin.columns("margin"), "needs_above": floor} | {
        "status": status if settings.verdicts else "no verdict"
    }


def targets_table(efficiency: Records, main: Records, settings: Settings) -> pd.DataFrame:
    episodes, targets = efficiency["episodes"], []
    half = select(episodes, method="globe_plus", budget=0.5)
    for peer, label in (("globe", "GLOBE"), ("gepa", "GEPA")):
        for budget, calls, floor in ((1, "all", -NO_LOWER), (0.5, "half", 0)):
            theirs = select(episodes, method=peer, budget=budget)
            margin = difference(half, theirs) if len(theirs) else None
            targets.append((f"MRG on half the calls, less {label}'s on {calls}", margin, floor))
    for ranker in settings.held_out_rankers:
        ours, theirs = (by_episode(select(main["episodes"], method=m, ranker=ranker)) for m in ("globe_plus", "globe"))
        targets.append((f"MRG on {ranker}, less twice GLOBE's", estimate(ours.mrg - 2 * theirs.mrg), 0))
        targets.append((f"Half of GLOBE's DSR on {ranker}, less ours", estimate(theirs.dsr / 2 - ours.dsr), 0))
    return pd.DataFrame([_target(*target, settings) for target in targets])


def credit_agreement(behaviors: pd.DataFrame) -> dict[str, Estimate]:
    """How well each estimate of a behavior's worth follows the loss from leaving it out. Resampled by name."""
    known = behaviors.dropna().set_index("name")

    def correlation(column: str, drawn: pd.DataFrame) -> float:
        return drawn[[column, "left_out"]].corr().iloc[0, 1]

    return {column: bootstrap(known, partial(correlation, column)) for column in ("regression", "shared_credit")}
