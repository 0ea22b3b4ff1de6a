"""GLOBE's figures that need more than one plain plot. Each takes tables and returns a figure."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from shelflab import plots
from shelflab.study.globe import published

AXES = {"mrg": "Mean rank gain", "sr": "Success rate", "dsr": "Downside risk", "cv": "Category variance"}


def _interval_of(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    return table if metric == "mrg" else plots.with_interval(table, metric)


def four_metrics(table: pd.DataFrame) -> Figure:
    figure, axes = plots.panels(2, 2, height=2.8, sharey=True)
    for ax, (metric, label) in zip(axes, AXES.items(), strict=True):
        paper = table.method.map(published.MAIN[metric])
        plots.draw_intervals(ax, _interval_of(table, metric).assign(published=paper), "method", metric)
        ax.set_xlabel(f"{label} ({'higher' if metric in ('mrg', 'sr') else 'lower'} is better)")
    return plots.with_legend(figure)


def learning_curve(table: pd.DataFrame) -> Figure:
    figure, axes = plots.panels(2)
    for ax, metric in zip(axes, ["mrg", "dsr"], strict=True):
        plots.draw_curves(ax, _interval_of(table, metric).assign(method="globe"), "batch", metric)
        ax.axhline(table[metric].iloc[0], color=plots.GREY, linestyle="--", label=plots.name("static"))
        ax.set(xlabel="Batches trained", ylabel=AXES[metric])
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return plots.with_legend(figure)


def life(behaviors: pd.DataFrame, rejected: pd.DataFrame, batches: int) -> Figure:
    """A line for each behavior while it was active, and a row for each proposal that was turned away."""
    figure, (ax,) = plots.panels(height=1.6 + 0.2 * (len(behaviors) + len(rejected)))
    figure.set_figwidth(9)
    for y, b in enumerate(behaviors.itertuples()):
        ended = pd.notna(b.deactivated)
        ax.plot([b.added, b.deactivated if ended else batches], [y, y], color=plots.SKY)
        ax.plot(b.added, y, "o", color=plots.BLUE, label="seeded or added")
        for batch in b.modified.split():
            ax.plot(int(batch), y, "D", color=plots.ORANGE, label="modified")
        if ended:
            ax.plot(b.deactivated, y, "s", color=plots.BLACK, label="deactivated")
        ax.text(batches + 0.25, y, f"{b.helpful} / {b.harmful} / {b.neutral}", va="center", fontsize=8)
    for y, batch in enumerate(rejected.batch, len(behaviors)):
        ax.plot(batch, y, "x", color=plots.RED, label="rejected")
    names = [*(behaviors.id + " " + behaviors.name), *rejected.name]
    ax.set_yticks(range(len(names)), [name[:40] for name in names], fontsize=8, parse_math=False)
    ax.text(batches + 0.25, -1, "helpful / harmful / neutral", va="center", fontsize=8, style="italic")
    ax.set(xlabel="After batch", xticks=range(batches + 1), xlim=(-0.3, 1.3 * batches + 0.3), ylim=(len(names), -1.8))
    return plots.with_legend(figure)


def _against_controls(ax: Axes, modified: pd.DataFrame, size: float = 6) -> None:
    for group, part in modified.dropna(subset="adjusted").groupby("group"):
        ink = plots.colour(group)
        ax.plot(100 * part.control_change, 100 * part.change, "o", color=ink, label=group, markersize=size)
    reach = 5 + 100 * modified[["change", "control_change"]].abs().fillna(0).to_numpy().max(initial=0)
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach))
    ax.axline((0, 0), slope=1, color=plots.GREY, linewidth=0.8)
    ax.set(xlabel="Change in its controls (points)", ylabel="Change after a Modify (points)", title="Helpful rate")


def forced(narrowed: pd.DataFrame, table: pd.DataFrame) -> Figure:
    figure, (pairs, rate, rank) = plots.panels(3, height=3.6)
    _against_controls(pairs, narrowed, size=3)
    plots.draw_intervals(rate, _interval_of(table, "adjusted_gain_pp"), "group", "adjusted_gain_pp")
    rate.set(xlabel="Change beyond the controls (points)", title="Mean helpful rate")
    plots.draw_intervals(rank, _interval_of(table, "mrg_change").drop(columns="published"), "group", "mrg_change")
    rank.set(xlabel="MRG, less the placebo's", title="Rank")
    for ax in (rate, rank):
        ax.axvline(0, color=plots.GREY, linewidth=0.8)
    return plots.with_legend(figure)


def sign_test(modified: pd.DataFrame, false_positives: pd.DataFrame, power: pd.DataFrame) -> Figure:
    figure, (pairs, null, curve) = plots.panels(3, height=3.6)
    _against_controls(pairs, modified)
    plots.draw_intervals(null, false_positives, "test", "rejection_rate")
    null.axvline(0.05, color=plots.GREY, linestyle="--", label="5% level")
    null.set(xlabel="False-positive rate at n = 9", title="Modifies that do nothing")
    plots.draw_curves(curve, power.assign(test="power"), "effect_pp", "rejection_rate", by="test")
    curve.axvline(published.SIGN_TEST["adjusted_gain_pp"], color=plots.RED, linestyle=":", label="published effect")
    curve.set(xlabel="True effect (points)", ylabel="Chance of p < 0.05 at n = 9", title="Power")
    return plots.with_legend(figure)


def credit(behaviors: pd.DataFrame) -> Figure:
    figure, axes = plots.panels(2, sharey=True)
    labels = {"shared_credit": "Shared credit (score for each use)", "regression": "Regression effect (ranks)"}
    for ax, (column, label) in zip(axes, labels.items(), strict=True):
        ax.plot(
            behaviors[column], behaviors.left_out, "o", color=plots.BLUE if column == "shared_credit" else plots.GREEN
        )
        ax.axhline(0, color=plots.GREY, linewidth=0.8)
        ax.set_xlabel(label)
    axes[0].set_ylabel("Ranks lost when it is left out")
    return figure


def efficiency(table: pd.DataFrame, main: pd.DataFrame) -> Figure:
    """Curves for the methods run at several budgets, and a point for each of the others."""
    others = main[~main.held_out & ~main.method.isin(table.method)]
    rows = _interval_of(pd.concat([others, table]), "over_static")
    return plots.curves(rows, "ranker_calls", "over_static", "Ranker calls in training", "MRG over the static handbook")


def ideas(table: pd.DataFrame) -> Figure:
    figure, (gain, risk) = plots.panels(2, height=2.8, sharey=True)
    plots.draw_intervals(gain, table, "idea", "mrg_added")
    plots.draw_intervals(risk, _interval_of(table, "dsr"), "idea", "dsr_removed")
    for ax, label in ((gain, "MRG that the idea adds"), (risk, "DSR that the idea removes")):
        ax.axvline(0, color=plots.GREY, linewidth=0.8)
        ax.set_xlabel(label)
    return figure
