"""A paper's claim, and the verdict that our measurement gives it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shelflab.models.endpoint import is_model
from shelflab.profiles import Settings
from shelflab.stats import Estimate, holm

ALPHA = 0.05


@dataclass(frozen=True)
class Claim:
    """`ours` is signed so that the claim says it is positive. It is None where the claim cannot be tested."""

    paper: str
    claim: str
    published: float | None
    ours: Estimate | None
    direct: bool = False  # measured with the paper's own models and data
    note: str = ""


def are_published(choices: Iterable[str], published: Collection[str], settings: Settings) -> bool:
    """True if each choice of a role is one of the paper's models, and takes the temperature that we set."""
    models = [settings.models.get(choice) for choice in choices]
    return all(m and m.takes_temperature and any(is_model(m.model, name) for name in published) for m in models)


def verdicts(claims: Sequence[Claim], give_verdicts: bool = True) -> pd.DataFrame:
    """One row a claim. All the tested claims of both papers form one family for Holm's correction."""
    rows = []
    for claim in claims:
        ours = claim.ours or Estimate(np.nan)
        row = {"paper": claim.paper, "claim": claim.claim, "published": claim.published, **ours.columns("ours")}
        row |= {"evidence": "direct" if claim.direct else "analogue", "verdict": "not tested"}
        rows.append(row | {"p": ours.p, "p_holm": np.nan, "detectable": ours.detectable, "note": claim.note})
    table = pd.DataFrame(rows)
    tested = table.p.notna() & give_verdicts
    table.loc[tested, "p_holm"] = holm(table.p[tested])
    table.loc[tested, "verdict"] = "inconclusive"
    table.loc[tested & (table.high < table.published.astype(float)), "verdict"] = "smaller than published"
    table.loc[(table.p_holm < ALPHA) & (table.ours > 0), "verdict"] = "holds"
    table.loc[(table.p_holm < ALPHA) & (table.ours < 0), "verdict"] = "fails"
    return table.assign(reason=[_reason(row) for row in table.itertuples()])


def _reason(row: Any) -> str:
    if row.verdict == "not tested":
        if np.isfinite(row.p):
            return "This profile is too small for verdicts."
        return row.note if np.isnan(row.ours) and row.note else "There is too little data for a test."
    p = f"corrected p = {row.p_holm:.2g}"
    if row.verdict in ("holds", "fails"):
        return f"The effect is {'in' if row.ours > 0 else 'against'} the claimed direction ({p})."
    if row.verdict == "smaller than published":
        return f"It cannot be told from zero ({p}), and its whole interval lies below the published effect."
    if row.low > 0 or row.high < 0:
        return f"Its own interval excludes zero, but among so many tests that could be chance ({p})."
    return f"It cannot be told from zero ({p}). An effect of {row.detectable:.2g} would likely have shown."
