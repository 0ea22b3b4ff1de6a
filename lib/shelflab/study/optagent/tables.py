"""OptAgent's tables. Each takes records, and needs no model or data set."""

import numpy as np
import pandas as pd

from shelflab.profiles import Settings
from shelflab.stats import FEWEST_GROUPS, Estimate, columns
from shelflab.study import inputs
from shelflab.study.claims import ALPHA
from shelflab.study.optagent import published
from shelflab.study.optagent.measures import correlation, difference, mean, with_gains
from shelflab.study.records import Records

METHODS = ["original", "single_rewrite", "best_of_n", "best_of_n_matched", "optagent", "optagent_plus"]
COSTS = ["products_judged", "judge_calls", "published_calls", "rewriter_calls", "failed_calls"]
ENDPOINTS = ["fitness", "held_out_fitness", "ndcg10", "ndcg10_labelled"]
JUDGES = ["five_shoppers", "one_shopper", "reviews_hidden", "held_out_judge"]


def source(settings: Settings) -> str:
    """The data and models behind a table or figure."""
    base = inputs.baseline(settings, "optagent")

    def model(choice: str, local: str = "flan-t5-base") -> str:
        return settings.models[choice].model if choice in settings.models else {"local": local}.get(choice, choice)

    split = " (development queries)" if settings.query_split == "development" else ""
    return (
        f"Data: {inputs.describe_data(settings.optagent_data, settings)}{split}. Search: {base.engine}. "
        f"Shoppers: {model(base.shopper)}. Rewriter: {model(base.rewriter, 'local, multilingual MiniLM')}. "
        f"Held-out judge: {model(base.held_out_judge)}."
    )


def outcomes(comparison: Records, *others: Records) -> pd.DataFrame:
    """Each method's final answer for every query and seed, with its gains over the original query."""
    rows = pd.concat([records["outcomes"] for records in (comparison, *others)])
    return with_gains(rows.drop_duplicates(["method", "query", "seed"]), comparison["outcomes"])


def cautions(comparison: Records, settings: Settings) -> list[str]:
    """What these data are too small or too bare to show."""
    rows = comparison["outcomes"]
    typed, listings = rows[rows.method == "original"].drop_duplicates("query"), comparison["catalogue"].listings[0]
    sizes, labelled, failed = typed.segment.value_counts(), typed.ndcg10.count(), rows.failed_calls.sum()
    few = f"An interval needs {FEWEST_GROUPS} queries"
    notes = {
        f"{few}, and there are only {len(typed)}: the means describe them and no more.": len(typed) < FEWEST_GROUPS,
        f"{few}, so a smaller segment of the queries gets none.": sizes.min() < FEWEST_GROUPS <= len(typed),
        f"The catalogue's {listings} listings fit on one page, so a rewrite can do little but reorder them.": (
            listings <= settings.page_size
        ),
        "These data have no human labels, so nDCG@10 and agreement with people are not measured.": not labelled,
        f"Only {labelled} of the {len(typed)} queries have human labels.": 0 < labelled < len(typed),
        "The held-out judge has no key or gave no answer, so its values are missing.": (
            typed.held_out_fitness.isna().all()
        ),
        f"{failed} model calls failed. They are left out, and not counted as irrelevant.": failed,
    }
    return [note for note, applies in notes.items() if applies]


def summary(rows: pd.DataFrame) -> dict[str, float]:
    """One method's row."""
    row = mean(rows, "fitness").columns("fitness")
    for name in ("fitness_gain", "held_out_fitness_gain", "ndcg10_gain", "fell"):
        row |= columns(name, mean(rows, name))
    means = rows[[*ENDPOINTS[1:], "unlabelled", "changed", *COSTS]].astype(float).mean().to_dict()
    return row | means | {"n": rows["query"].nunique()}


def _by(rows: pd.DataFrame, key: str, groups: list[tuple[str, pd.DataFrame]]) -> pd.DataFrame:
    present = list(rows.method.unique())
    methods = [m for m in METHODS if m in present] + [m for m in present if m.startswith("optagent with")]
    table = pd.DataFrame(
        {"method": method, key: group, **summary(part[part.method == method])}
        for group, part in groups
        for method in methods
    )
    before = table.fitness - table.fitness_gain
    ours = table.method == "optagent"
    return table.assign(
        gain_percent=100 * table.fitness_gain / before.where(before > 0),
        published_gain_percent=table[key].map(published.GAIN_PERCENT).where(ours),
    )


def main(rows: pd.DataFrame) -> pd.DataFrame:
    table = _by(rows, "segment", [("all", rows), *rows.groupby("segment")])
    overall = table.method.map(published.FITNESS).where(table.segment == "all")
    by_segment = table.segment.map(published.BY_SEGMENT).where(table.method == "optagent")
    table.insert(5, "published", overall.fillna(by_segment))
    return table


def languages(rows: pd.DataFrame) -> pd.DataFrame | None:
    """The same by language, or None unless the data name several."""
    groups = list(rows[rows.language != ""].groupby("language"))
    return _by(rows, "language", groups) if len(groups) > 1 else None


def checks(rows: pd.DataFrame, method: str = "optagent", against: tuple[str, ...] = ()) -> pd.DataFrame:
    """`method` less each baseline on each measure, paired by query."""
    table = []
    for measure in ENDPOINTS:
        for other in against or METHODS[:4]:
            gap = difference(rows, measure, method, other)
            paper = published.FITNESS.get(method, np.nan) - published.FITNESS.get(other, np.nan)
            row = {"method": method, "against": other, "measure": measure, **gap.columns("difference")}
            row |= {"published": paper if measure == "fitness" else np.nan}
            table.append(row | {"p": gap.p, "detectable": gap.detectable, "n": gap.n})
    return pd.DataFrame(table)


def own_role(rows: pd.DataFrame) -> pd.DataFrame | None:
    """OptAgent with a role set by import path, less OptAgent with the profile's. None if there is no such role."""
    theirs = [method for method in rows.method.unique() if method.startswith("optagent with")]
    return checks(rows, theirs[0], ("optagent",)) if theirs else None


def generations(comparison: Records) -> pd.DataFrame:
    """The best query so far after each generation, and best-of-N at the same cost."""
    rows = with_gains(comparison["generations"], comparison["outcomes"])
    return pd.DataFrame(
        {"method": method, "generation": generation, **summary(part)}
        | columns("own_fitness", mean(part, "own_fitness"))
        for (method, generation), part in rows.groupby(["method", "generation"])
    )


def changes(rows: pd.DataFrame, whole: str, variants: list[str]) -> pd.DataFrame:
    """Each variant's results, and its paired change from the `whole` method."""
    table = []
    for variant in variants:
        row = {"variant": variant, **summary(rows[rows.method == variant])}
        for measure in ("fitness", "held_out_fitness", "ndcg10", "fell"):
            row |= columns(f"{measure}_change", difference(rows, measure, variant, whole))
        table.append(row)
    return pd.DataFrame(table)


def ablations(comparison: Records, ablated: Records) -> pd.DataFrame:
    table = changes(outcomes(comparison, ablated), "optagent", list(ablated["outcomes"].method.unique()))
    table.insert(4, "published", table.variant.map(published.ABLATIONS))
    return table.assign(published_change=table.published - published.ABLATIONS["optagent"])


def agreement(records: Records) -> pd.DataFrame:
    """Pearson's r of each judge with the human labels. Without labels, n is 0 and there is no r."""
    table = []
    for level in ("pair", "query"):
        for judge in JUDGES:
            r = correlation(records["pairs"], judge, level)
            paper = published.AGREEMENT if (level, judge) == ("query", "five_shoppers") else np.nan
            table.append({"level": level, "judge": judge, **r.columns("r"), "published": paper, "n": r.n})
    return pd.DataFrame(table)


def in_words(gap: Estimate, settings: Settings) -> str:
    """A paired difference and what it shows. A profile that gives no verdicts gives only the numbers."""
    if not settings.verdicts or np.isnan(gap.low):
        return f"{gap:+.3f}"
    if gap.p < ALPHA:
        return f"{gap:+.3f}, {'better' if gap.mean > 0 else 'worse'}"
    return f"{gap:+.3f}, no clear difference (an effect of {gap.detectable:.3f} would likely have shown)"
