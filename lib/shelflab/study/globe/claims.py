"""Each claim of GLOBE's paper, as a paired measurement that the claim says is positive."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import pandas as pd
from scipy.stats import binomtest

from shelflab.globe.metrics import by_episode, difference
from shelflab.stats import FEWEST_GROUPS, Estimate, estimate
from shelflab.study.claims import Claim, are_published
from shelflab.study.globe import ablations, headline, published
from shelflab.study.globe.modify_tables import GROUPS, modified
from shelflab.study.globe.tables import select
from shelflab.study.notebook import Study
from shelflab.study.spending import GLOBE

Row = tuple[str, float | None, Estimate | None, str]
# The claim says that the first method has more of the metric than the second.
COMPARISONS = [
    ("The static handbook gains more rank than Prompt Opt. (MRG)", "static", "prompt_opt", "mrg"),
    ("The static handbook succeeds more often than Prompt Opt. (SR)", "static", "prompt_opt", "sr"),
    ("The static handbook is less risky than Prompt Opt. (DSR)", "prompt_opt", "static", "dsr"),
    ("Unmoderated evolution beats the static handbook (MRG)", "no_moderator", "static", "mrg"),
    ("Unmoderated evolution is more uneven than the static handbook (CV)", "no_moderator", "static", "cv"),
    ("GLOBE beats Prompt Opt. (MRG)", "globe", "prompt_opt", "mrg"),
    ("GLOBE beats the static handbook (MRG)", "globe", "static", "mrg"),
    ("GLOBE is less risky than the static handbook (DSR)", "static", "globe", "dsr"),
    ("The Moderator raises the gain (MRG)", "globe", "no_moderator", "mrg"),
    ("The Moderator lowers the risk (DSR)", "no_moderator", "globe", "dsr"),
    ("The Moderator evens out categories (CV)", "no_moderator", "globe", "cv"),
]


def _methods(study: Study) -> list[Row]:
    records, paper = study.run(headline.main), published.MAIN
    trained = partial(select, records["episodes"], ranker=study.settings.ranker)
    rows: list[Row] = []
    for text, more, less, metric in COMPARISONS:
        ours = difference(trained(method=more), trained(method=less), metric)
        rows.append((text, paper[metric][more] - paper[metric][less], ours, ""))
    sizes = records["runs"].pivot(index="seed", columns="method", values="behaviors")
    smaller = paper.behaviors["no_moderator"] - paper.behaviors["globe"]
    rows.append(
        (
            "The Moderator keeps the handbook smaller",
            smaller,
            estimate(sizes.no_moderator - sizes.globe),
            "One value a seed; a test needs six seeds",
        )
    )
    return rows


def _skipped(names: list[str], ran: Iterable[str]) -> str:
    missing = sorted(set(names).difference(ran))
    return f"Not tested: {', '.join(missing)}" if missing else ""


def _held_out(study: Study) -> list[Row]:
    episodes, settings = study.run(headline.main)["episodes"], study.settings
    trained, unseen = (partial(select, episodes[(episodes.ranker == settings.ranker) == x]) for x in (True, False))

    def gain(method: str) -> pd.Series:
        return by_episode(unseen(method=method)).mrg

    elsewhere = published.HELD_OUT.groupby("method").mrg.mean()
    note = _skipped(settings.held_out_rankers, episodes.ranker)
    note = "Mean over held-out rankers" + (note and f". {note}")
    gap = by_episode(trained(method="globe")).mrg - by_episode(trained(method="no_moderator")).mrg
    return [
        ("GLOBE still gains on held-out rankers (MRG)", elsewhere["globe"], estimate(gain("globe")), note),
        (
            "GLOBE still beats the static handbook on held-out rankers",
            None,
            estimate(gain("globe") - gain("static")),
            note,
        ),
        ("Prompt Opt. loses rank on held-out rankers", -elsewhere["prompt_opt"], estimate(-gain("prompt_opt")), note),
        (
            "The Moderator matters more on held-out rankers",
            None,
            estimate(gain("globe") - gain("no_moderator") - gap),
            note,
        ),
    ]


def _by_signs(changes: pd.Series) -> Estimate:
    """The mean, with the sign test's p. If most changes go against the mean, that p is no evidence for it."""
    found, rises = estimate(changes), int((changes > 0).sum())
    if len(changes) < FEWEST_GROUPS:
        return found
    agrees = (2 * rises > len(changes)) == (found.mean > 0)
    return replace(found, p=binomtest(rises, len(changes)).pvalue if agrees else 1.0)


def _training(study: Study) -> list[Row]:
    records = study.run(headline.main)
    last = records["curve"].batch.max()
    start, middle, end = (by_episode(select(records["curve"], batch=n)) for n in (0, last // 2, last))
    note = "Development episodes"
    rows: list[Row] = [
        (
            "The first half of training gains more than the second",
            None,
            estimate(2 * middle.mrg - start.mrg - end.mrg),
            note,
        ),
        ("Risk falls over training (DSR)", None, estimate(start.dsr - end.dsr), note),
    ]
    found = select(modified(records), seed=study.settings.seed).dropna(subset="adjusted").query("adjusted != 0")
    size = published.SIGN_TEST["adjusted_gain_pp"]
    below, above = (100 * found.adjusted[found.group == group] for group in GROUPS)
    for text, value, changes in [
        ("Modify repairs below-average behaviors (points of helpful rate)", size, below),
        (f"Modify lifts above-average behaviors by less than {size} points", None, size - above),
    ]:
        note = f"Sign test on the first seed, n = {len(changes)}; notebook 04 also forces Modifies"
        rows.append((text, value, _by_signs(changes), note))
    return rows


def _transfer(study: Study) -> list[Row]:
    episodes = study.run(ablations.transfer)["episodes"]
    unseen, full = (by_episode(select(episodes, trained_on=name)).mrg for name in ("others", "all"))
    kept = published.MAIN.mrg["globe"] / 2 - published.TRANSFER_LOSS
    note = "MRG above half of the full handbook's"
    return [("An unseen category keeps most of the gain", kept, estimate(unseen - full / 2), note)]


def _backbones(study: Study) -> list[Row]:
    records, settings = study.run(ablations.backbones), study.settings
    chats = [name for name in settings.backbones if name in settings.models]
    gains = [estimate(by_episode(select(records["episodes"], backbone=name)).mrg) for name in chats if records]
    weakest = min((gain for gain in gains if gain.n), key=lambda gain: gain.mean, default=None)
    note = _skipped(chats, records["episodes"].backbone if records else []) if chats else "Needs chat models"
    return [("Every LLM backbone gains (the weakest's MRG)", published.BACKBONES.mrg.min(), weakest, note)]


def claims(study: Study) -> list[Claim]:
    settings = study.settings
    anecdote: Row = "One listing went from a fall to first place", None, None, "An anecdote; notebook 03 shows ours"
    # Each group of rows, and whether the other models that it rests on are the paper's too.
    groups = [
        (_methods(study), True),
        (_held_out(study), are_published(settings.held_out_rankers, published.HELD_OUT.ranker, settings)),
        (_training(study) + _transfer(study), True),
        (_backbones(study), are_published(settings.backbones, published.BACKBONES.backbone, settings)),
        ([anecdote], True),
    ]
    direct = settings.globe_data == "egeo" and not settings.queries and study.confirms("globe")
    direct &= are_published([getattr(settings, role) for role in GLOBE], [published.MODEL], settings)
    return [Claim("GLOBE", *row[:3], direct and same, row[3]) for rows, same in groups for row in rows]
