"""Every claim of OptAgent's paper, beside our measurement of it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from shelflab.stats import FEWEST_GROUPS, Estimate, bootstrap, estimate
from shelflab.study import inputs, published
from shelflab.study.claims import Claim, are_published
from shelflab.study.compare import difference, values
from shelflab.study.notebook import Study
from shelflab.study.optagent import correlation, five_minus_one, outcomes, paired_outcomes, review_effect

Finding = tuple[str, float | None, Estimate | None, str]  # the claim, the paper's value, ours, and a note
FITNESS = "Difference in fitness, scored with fresh draws."
NO_SEGMENT = " The data lack this segment or language."
MAIN_LANGUAGES = ["English", "French", "German", "Italian", "Spanish", ""]
# The claim says that the first method is fitter than the second.
METHODS = [
    ("OptAgent beats the original query", "optagent", "original"),
    ("OptAgent beats a single rewrite", "optagent", "single_rewrite"),
    ("OptAgent beats best-of-8", "optagent", "best_of_n"),
    ("Best-of-8 beats the original query", "best_of_n", "original"),
    ("A single rewrite is worse than the original query", "original", "single_rewrite"),
]
ABLATIONS = [
    ("Removing evolution lowers fitness", "optagent", "no_evolution"),
    ("Removing crossover lowers fitness", "optagent", "no_crossover"),
    ("Removing mutation lowers fitness", "optagent", "no_mutation"),
    ("Crossover matters more than mutation", "no_mutation", "no_crossover"),
]


def _gaps(rows: pd.DataFrame, pairs: list[tuple[str, str, str]], paper: dict[str, float]) -> Iterator[Finding]:
    for claim, better, worse in pairs:
        yield claim, paper[better] - paper[worse], difference(rows, "fitness", better, worse), FITNESS


def _lead(rows: pd.DataFrame) -> Estimate:
    """OptAgent minus the strongest of the paper's baselines."""
    gaps = [difference(rows, "fitness", "optagent", other) for other in ("original", "single_rewrite", "best_of_n")]
    return min(gaps, key=lambda gap: gap.mean)


def _tail_lead(rows: pd.DataFrame) -> Estimate | None:
    """The tail's relative gain, minus that of all other queries, in percentage points."""
    parts = {method: values(rows, "fitness", method=method) for method in ("original", "optagent")}
    frame = pd.DataFrame(parts | {"rare": values(rows.assign(rare=rows.segment == "tail"), "rare") > 0})
    sizes = rows.groupby(rows.segment == "tail")["query"].nunique().reindex([True, False], fill_value=0)

    @np.errstate(invalid="ignore")  # a draw may lack one of the two sides
    def lead(before: np.ndarray, after: np.ndarray, rare: np.ndarray) -> float:
        tail, others = (after @ side / (before @ side) for side in (rare, 1 - rare))
        return 100 * float(tail - others)

    return bootstrap(frame.dropna(), lead) if sizes.min() >= FEWEST_GROUPS else None


def _segments(rows: pd.DataFrame) -> Iterator[Finding]:
    for segment, fitness in published.BY_SEGMENT.items():
        part = rows[rows.segment == segment]
        note = f"Lead over the best baseline. The paper gives only OptAgent's fitness, {fitness:.4f}."
        yield f"OptAgent leads on {segment} queries", None, _lead(part), note + NO_SEGMENT * part.empty
    tail, gains = _tail_lead(rows), published.GAIN_PERCENT
    note = "Relative gain minus the other queries' (published: minus all queries'), in points."
    yield "Tail queries gain the most", gains["tail"] - gains["all"], tail, note + NO_SEGMENT * (not tail)
    for claim, part, other, percent in [
        ("Italian queries improve", rows[rows.language == "Italian"], "original", gains["Italian"]),
        (
            "OptAgent beats best-of-8 in the rarer languages",
            rows[~rows.language.isin(MAIN_LANGUAGES)],
            "best_of_n",
            published.OTHER_LANGUAGES_OVER_BEST_OF_N,
        ),
    ]:
        base = values(part, "fitness", method=other)
        gain = 100 * (values(part, "fitness", method="optagent") - base) / (base.mean() or float("nan"))
        yield claim, percent, estimate(gain), "Relative gain in percent." + NO_SEGMENT * part.empty


def _generations(rows: pd.DataFrame) -> Iterator[Finding]:
    best = rows[rows.method == "optagent"].groupby(["query", "seed", "generation"]).fitness.mean().unstack()
    steps = best.diff(axis="columns").iloc[:, 1:]
    rise = estimate(steps.sum(axis="columns", skipna=False)) if steps.shape[1] else None
    slowing = estimate(steps.iloc[:, 0] - steps.iloc[:, -1]) if steps.shape[1] > 1 else None
    note = "Last minus first, with fresh draws."
    yield "The best fitness rises over the generations", None, rise, note
    yield "Later generations add less", None, slowing, "The first round's gain minus the last round's."


def _hill_climbing(rows: pd.DataFrame) -> Finding:
    lead = {m: difference(rows, m, "optagent", "hill_climbing") for m in ("fitness", "held_out_fitness", "judge_calls")}
    note = f"In fitness. Held-out judge: {lead['held_out_fitness']:+.3f}. Judge calls: {lead['judge_calls']:+.0f}."
    return "A population beats greedy hill climbing", None, lead["fitness"], note


def _shoppers(rows: pd.DataFrame, pairs: pd.DataFrame, reasoned: pd.DataFrame) -> Iterator[Finding]:
    r = correlation(pairs, "five_shoppers", "query")
    note = "Pearson's r by query." if r.n else "The data have too few human labels."
    yield "Shoppers' scores correlate with human judgments", published.AGREEMENT, r, note
    lead = published.AGREEMENT - published.HUMAN_AGREEMENT
    yield "Shoppers agree with humans as well as humans do", lead, None, "Needs several people's labels for a pair."
    rows = rows.replace({"method": {"one_shopper": "optagent_one_shopper"}}).drop_duplicates(
        ["method", "query", "seed"]
    )
    ensemble = difference(rows, "held_out_fitness", "optagent", "optagent_one_shopper")
    note = "Difference in the held-out judge's fitness." if ensemble.n else "The held-out judge did not run."
    yield "Five shoppers guide the search better than one", None, ensemble, note
    note = "Label with ratings and reviews shown, minus hidden." if pairs.reviewed.any() else "The data have none."
    yield "Shoppers favour products with ratings and reviews", None, estimate(review_effect(pairs)), note
    note = "Pearson's r with people: the mean of five temperatures, minus temperature 0."
    note = note if len(reasoned) else "Needs a language model as the shopper, and human labels."
    yield "Reasoning at five temperatures judges better than at one", None, five_minus_one(reasoned), note
    yield "Shoppers miss options that only a drop-down menu shows", None, None, "Our listings have no menus."


def claims(study: Study) -> list[Claim]:
    base, compared = inputs.baseline(study.settings, "optagent"), study.run("optagent_comparison")
    ablations = study.run("optagent_ablations")
    rows, ablated = outcomes(compared), paired_outcomes(compared, ablations)
    both = outcomes(compared, ablations)
    findings = [
        *_gaps(rows, METHODS, published.FITNESS),
        *_segments(rows),
        *_generations(compared["generations"]),
        *_gaps(ablated, ABLATIONS, published.ABLATIONS),
        _hill_climbing(ablated),
        *_shoppers(both, study.run("optagent_agreement")["pairs"], study.run("optagent_reasoning")["pairs"]),
    ]
    direct = base.optagent_data == "etsy" and not base.queries and study.confirms("optagent")
    direct &= are_published([base.shopper, base.rewriter], [published.OPTAGENT_MODEL], base)
    return [
        Claim("OptAgent", claim, paper, ours if ours and ours.n else None, direct, note)
        for claim, paper, ours, note in findings
    ]
