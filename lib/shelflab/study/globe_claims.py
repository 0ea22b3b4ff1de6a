"""Each claim of GLOBE's paper, as a paired measurement that the claim says is positive."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd
from scipy.stats import binomtest

from shelflab.globe.sign_test import GROUPS, comparisons
from shelflab.profiles import Settings
from shelflab.spending import GLOBE
from shelflab.stats import DRAWS, FEWEST_GROUPS, Estimate, estimate
from shelflab.study import published
from shelflab.study.claims import Claim, are_published
from shelflab.study.compare import difference, mean, select, values
from shelflab.study.globe_metrics import as_trained, gap, training_of
from shelflab.study.notebook import Study
from shelflab.study.records import Records

Row = tuple[str, float | None, Estimate | None, str]
# The claim says that the first method has more of the metric than the second.
COMPARISONS = [
    ("The static handbook gains more rank than Prompt Opt. (MRG)", "static", "prompt_opt", "mrg"),
    ("The static handbook succeeds more often than Prompt Opt. (SR)", "static", "prompt_opt", "sr"),
    ("The static handbook is less risky than Prompt Opt. (DSR)", "prompt_opt", "static", "dsr"),
    ("Without the Moderator, GLOBE beats the static handbook (MRG)", "no_moderator", "static", "mrg"),
    ("Without the Moderator, GLOBE is more uneven than the static handbook (CV)", "no_moderator", "static", "cv"),
    ("GLOBE beats Prompt Opt. (MRG)", "globe", "prompt_opt", "mrg"),
    ("GLOBE beats the static handbook (MRG)", "globe", "static", "mrg"),
    ("GLOBE is less risky than the static handbook (DSR)", "static", "globe", "dsr"),
    ("The Moderator raises the gain (MRG)", "globe", "no_moderator", "mrg"),
    ("The Moderator lowers the risk (DSR)", "no_moderator", "globe", "dsr"),
    ("The Moderator evens out categories (CV)", "no_moderator", "globe", "cv"),
]


def _methods(episodes: pd.DataFrame, runs: pd.DataFrame, settings: Settings) -> list[Row]:
    trained, paper = select(episodes, ranker=settings.ranker), published.GLOBE
    rows: list[Row] = [
        (text, paper[metric][more] - paper[metric][less], gap(trained, metric, more, less, DRAWS), "")
        for text, more, less, metric in COMPARISONS
    ]
    sizes = runs.pivot(index="seed", columns="method", values="behaviors")
    smaller = paper.behaviors["no_moderator"] - paper.behaviors["globe"]
    ours, note = estimate(sizes.no_moderator - sizes.globe), "One value a seed; a test needs six seeds"
    return [*rows, ("The Moderator keeps the handbook smaller", smaller, ours, note)]


def _skipped(names: list[str], ran: Iterable[str]) -> str:
    missing = sorted(set(names).difference(ran))
    return f"Not tested: {', '.join(missing)}" if missing else ""


def _held_out(episodes: pd.DataFrame, settings: Settings) -> list[Row]:
    trained, unseen = episodes[episodes.ranker == settings.ranker], episodes[episodes.ranker != settings.ranker]

    def gain(method: str) -> pd.Series:
        return values(unseen, "mrg", method=method)

    elsewhere = published.HELD_OUT.groupby("method").mrg.mean()
    note = _skipped(settings.held_out_rankers, episodes.ranker)
    note = "Mean over held-out rankers" + (note and f". {note}")
    lead = values(trained, "mrg", method="globe") - values(trained, "mrg", method="no_moderator")
    found = [
        ("GLOBE still beats the static handbook on held-out rankers", None, gain("globe") - gain("static")),
        ("Prompt Opt. loses rank on held-out rankers", -elsewhere["prompt_opt"], -gain("prompt_opt")),
        ("The Moderator matters more on held-out rankers", None, gain("globe") - gain("no_moderator") - lead),
    ]
    return [(text, paper, estimate(ours), note) for text, paper, ours in found]


def _by_signs(changes: pd.Series) -> Estimate:
    """The mean, with the sign test's p. If most changes go against the mean, that p is no evidence for it."""
    found, rises = estimate(changes), int((changes > 0).sum())
    if len(changes) < FEWEST_GROUPS:
        return found
    agrees = (2 * rises > len(changes)) == (found.mean > 0)
    return replace(found, p=binomtest(rises, len(changes)).pvalue if agrees else 1.0)


def _training(records: Records, settings: Settings) -> list[Row]:
    curve, note = training_of(records, "curve"), "Development episodes"
    start, middle, end = (values(curve, "mrg", batch=n) for n in (0, curve.batch.max() // 2, curve.batch.max()))
    rows: list[Row] = [
        ("The first half of training gains more than the second", None, estimate(2 * middle - start - end), note),
        ("Risk falls over training (DSR)", None, difference(curve, "dsr", 0, curve.batch.max(), by="batch"), note),
    ]
    uses = select(training_of(records, "usage"), seed=settings.seed)
    found = comparisons(uses).dropna(subset="adjusted").query("adjusted != 0")
    size = published.SIGN_TEST["adjusted_gain_pp"]
    below, above = (100 * found.adjusted[found.group == group] for group in GROUPS)
    for text, value, changes in [
        ("Modify repairs below-average behaviors (points of helpful rate)", size, below),
        (f"Modify raises above-average behaviors by less than {size} points", None, size - above),
    ]:
        note = f"Sign test on the first seed, n = {len(changes)}; notebook 04 also replays Modifies"
        rows.append((text, value, _by_signs(changes), note))
    return rows


def _transfer(study: Study, trained: pd.DataFrame) -> list[Row]:
    """An untrained behavior transfers by itself, so the claim is about what training adds."""
    rows = pd.concat(
        [study.run("globe_transfer")["episodes"], select(trained, method="static").assign(trained_on="none")]
    )
    unseen, full, static = (values(rows.drop(columns="seed"), "mrg", trained_on=n) for n in ("others", "all", "none"))
    kept = (published.GLOBE.mrg["globe"] - published.GLOBE.mrg["static"]) / 2 - published.TRANSFER_LOSS
    note = "MRG over the static handbook, minus half of the fully trained handbook's"
    return [("An unseen category keeps most of what was learned", kept, estimate(unseen - (full + static) / 2), note)]


def _backbones(study: Study) -> list[Row]:
    episodes, settings = training_of(study.run("globe_backbones"), "episodes"), study.settings
    chats = [name for name in settings.backbones if name in settings.models]
    gains = [mean(episodes, "mrg", backbone=name) for name in chats]
    weakest = min((gain for gain in gains if gain.n), key=lambda gain: gain.mean, default=None)
    note = _skipped(chats, episodes.get("backbone", [])) if chats else "Needs chat models as backbones"
    return [("Every LLM backbone gains (the weakest's MRG)", published.BACKBONES.mrg.min(), weakest, note)]


def claims(study: Study) -> list[Claim]:
    episodes, runs, settings = as_trained(study.run("globe_main")), study.run("globe_training")["runs"], study.settings
    anecdote: Row = "One listing went from a fall to first place", None, None, "An anecdote; notebook 03 shows ours"
    # Each group of rows, and whether the other models that it rests on are the paper's too.
    groups = [
        (_methods(episodes, runs, settings), True),
        (
            _held_out(episodes, settings),
            are_published(settings.held_out_rankers, published.HELD_OUT.ranker, settings),
        ),
        (
            _training(study.run("globe_course"), settings) + _transfer(study, select(episodes, ranker=settings.ranker)),
            True,
        ),
        (_backbones(study), are_published(settings.backbones, published.BACKBONES.backbone, settings)),
        ([anecdote], True),
    ]
    direct = settings.globe_data == "egeo" and not settings.queries and study.confirms("globe")
    direct &= settings.also_unguarded or not settings.guard
    direct &= are_published([getattr(settings, role) for role in GLOBE], [published.GLOBE_MODEL], settings)
    return [Claim("GLOBE", *row[:3], direct and same, row[3]) for rows, same in groups for row in rows]
