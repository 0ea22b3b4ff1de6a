"""The figures that take more than one plain plot. Each takes tables and returns a figure."""

import textwrap

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from shelflab import plots
from shelflab.study import published

AXES = {"mrg": "Mean rank gain", "sr": "Success rate", "dsr": "Downside risk", "cv": "Category variance"}
GAINS = {"fitness_gain": "Fitness", "held_out_fitness_gain": "Held-out judge", "ndcg10_gain": "nDCG@10, human labels"}
MOST_PANELS = 9


def over_static(table: pd.DataFrame) -> Figure:
    """A panel for each metric, with each method's paired difference from the static handbook."""
    figure, axes = plots.panels(2, 2, height=2.6, sharey=True)
    for ax, (metric, label) in zip(axes, AXES.items(), strict=True):
        own, paper = table[table.metric == metric], published.GLOBE[metric]
        plots.draw_intervals(ax, own.assign(published=own.method.map(paper - paper["static"])), "method", "difference")
        ax.axvline(0, color=plots.GREY, linewidth=0.8)
        ax.set_xlabel(
            f"{label}, minus the static\nhandbook's ({'higher' if metric in ('mrg', 'sr') else 'lower'} is better)"
        )
    return plots.with_legend(figure)


def learning_curve(table: pd.DataFrame) -> Figure:
    figure, axes = plots.panels(2)
    for ax, metric in zip(axes, ["mrg", "dsr"], strict=True):
        plots.draw_curves(ax, plots.with_interval(table, metric), "batch", metric)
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
        ax.plot(b.added, y, "o", color=plots.BLUE, label="starting or added")
        for batch in b.modified.split():
            ax.plot(int(batch), y, "D", color=plots.ORANGE, label="modified")
        if ended:
            ax.plot(b.deactivated, y, "s", color=plots.BLACK, label="retired")
        ax.text(batches + 0.25, y, f"{b.helpful} / {b.harmful} / {b.neutral}", va="center", fontsize=8)
    for y, batch in enumerate(rejected.batch, len(behaviors)):
        ax.plot(batch, y, "x", color=plots.RED, label="rejected")
    names = [*(behaviors.id + " " + behaviors.name), *rejected.name]
    ax.set_yticks(range(len(names)), [name[:40] for name in names], fontsize=8, parse_math=False)
    ax.text(batches + 0.25, -1, "helpful / harmful / neutral", va="center", fontsize=8, style="italic")
    ax.set(xlabel="After batch", xticks=range(batches + 1), xlim=(-0.3, 1.3 * batches + 0.3), ylim=(len(names), -1.8))
    return plots.with_legend(figure)


def _against_controls(ax: Axes, modified: pd.DataFrame) -> None:
    for group, part in modified.dropna(subset="adjusted").groupby("group"):
        ink = plots.colour(group)
        ax.plot(100 * part.control_change, 100 * part.change, "o", color=ink, label=group)
    reach = 5 + 100 * modified[["change", "control_change"]].abs().fillna(0).to_numpy().max(initial=0)
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach))
    ax.axline((0, 0), slope=1, color=plots.GREY, linewidth=0.8)
    ax.set(xlabel="Change in its controls (points)", ylabel="Change after a Modify (points)", title="Helpful rate")


def sign_test(modified: pd.DataFrame, false_positives: pd.DataFrame, power: pd.DataFrame) -> Figure:
    figure, (pairs, null, curve) = plots.panels(3, height=3.6)
    _against_controls(pairs, modified)
    plots.draw_intervals(null, false_positives, "test", "rejection_rate")
    null.axvline(0.05, color=plots.GREY, linestyle="--", label="5% level")
    null.set(xlabel="Share of false alarms at n = 9", title="Modifies that do nothing")
    plots.draw_curves(curve, power.assign(test="power"), "effect_pp", "rejection_rate", by="test")
    curve.axvline(published.SIGN_TEST["adjusted_gain_pp"], color=plots.RED, linestyle=":", label="published effect")
    curve.set(xlabel="True effect (points)", ylabel="Chance of p < 0.05 at n = 9", title="Power")
    return plots.with_legend(figure)


def _plotted(table: pd.DataFrame, value: str) -> pd.DataFrame:
    return plots.with_interval(table.drop(columns="published", errors="ignore"), value)


def _panels(rows: pd.DataFrame, label: str, value: str, axis: str) -> Figure:
    """Intervals in panels, on one scale that holds them all."""
    figure = plots.intervals(rows, label, value, axis, by="panel")
    figure.axes[0].locator_params(axis="x", nbins=5)
    return figure


def _measures(table: pd.DataFrame, label: str, titles: dict[str, str], axis: str, paper: pd.Series) -> Figure:
    """One panel for each measure that was taken. The paper's values go in the first."""
    parts = [
        _plotted(table, value).assign(value=table[value], panel=title, published=paper if n == 0 else None)
        for n, (value, title) in enumerate(titles.items())
        if n == 0 or table[value].notna().any()
    ]
    return _panels(pd.concat(parts).astype({"published": float}), label, "value", axis)


def gains(table: pd.DataFrame) -> Figure:
    overall = table[table.segment == "all"].set_index("method", drop=False)
    rewrites = overall.drop("original")
    return _measures(
        rewrites, "method", GAINS, "Gain over the original", rewrites.published - overall.published["original"]
    )


def groups(table: pd.DataFrame, key: str) -> Figure:
    """The gain in fitness for each of the largest segments or languages."""
    rows = table[(table.method != "original") & (table[key] != "all")]
    rows = rows[rows[key].isin(rows.groupby(key).n.max().nlargest(MOST_PANELS).index)]
    names = rows[key].str.replace("$", r"\$") + " (n = " + rows.n.astype(str) + ")"
    rows = _plotted(rows, "fitness_gain").assign(panel=names)
    return _panels(rows, "method", "fitness_gain", "Gain in fitness")


def _curves(table: pd.DataFrame, x: str, xlabel: str) -> Figure:
    shown = [value for value in GAINS if value == "fitness_gain" or table[value].notna().any()]
    figure, axes = plots.panels(len(shown), height=3.8)
    for ax, value in zip(axes, shown, strict=True):
        plots.draw_curves(ax, _plotted(table, value), x, value)
        ax.axhline(0, color=plots.GREY, linewidth=0.8)
        ax.set(title=GAINS[value], xlabel=xlabel)
    axes[0].set_ylabel("Gain over the original query")
    return plots.with_legend(figure)


def generations(table: pd.DataFrame) -> Figure:
    figure = _curves(table, "generation", "Generation")
    for ax in figure.axes:
        ax.set_xticks(table.generation.unique())
    return figure


def gain_against_work(table: pd.DataFrame) -> Figure:
    """Against model work, or against judge calls in records that lack it."""
    counted = table.work.notna().any()
    return _curves(
        table, *(("work", "Model work per query (tokens)") if counted else ("judge_calls", "Judge calls per query"))
    )


def by_judge(table: pd.DataFrame, real: float) -> Figure:
    """Each method's gain, and its lead over best-of-N, against how well its judge agrees with people."""
    figure, (gain, lead) = plots.panels(2, height=3.6)
    plots.draw_curves(gain, table, "r", "ndcg10_gain")
    others = table[table.method != "best_of_n_matched"]
    plots.draw_curves(lead, plots.with_interval(others, "over_best_of_n"), "r", "over_best_of_n")
    for ax, label in ((gain, "Gain in nDCG@10"), (lead, "nDCG@10 minus best-of-N's")):
        ax.axhline(0, color=plots.GREY, linewidth=0.8)
        ax.axvline(real, color=plots.GREY, linestyle=":", label="our shoppers")
        ax.set(xlabel="The judge's correlation with people", ylabel=label)
    return plots.with_legend(figure)


def changes(table: pd.DataFrame, axis: str) -> Figure:
    """Each variant's paired change from the whole method, which is the table's first row."""
    variants = table.iloc[1:]
    titles = {value.replace("_gain", "_change"): title for value, title in GAINS.items()}
    return _measures(variants, "variant", titles, axis, variants.get("published_change"))


def family_tree(candidates: pd.DataFrame) -> Figure:
    """Every candidate, in the generation of its birth. The winner and its ancestors are blue."""
    born = candidates.groupby("generation")
    heights = (born.generation.transform("size") - 1) / 2 - born.cumcount()
    columns, reach = candidates.generation.max() + 1, born.size().max() / 2
    figure, (ax,) = plots.panels(height=1.4 + 1.9 * reach)
    figure.set_figwidth(2.6 * columns)
    boxes = []
    for c, y in zip(candidates.itertuples(), heights, strict=True):
        ink = plots.BLUE if c.in_lineage else "#BBBBBB"
        label = f"{textwrap.fill(c.query, 22)}\n({c.origin})\n{c.fitness:.3f}"
        box = {"boxstyle": "round,pad=0.4", "fc": "#DCECF6" if c.won else "white", "ec": ink, "lw": 1 + c.won}
        boxes.append(ax.text(c.generation, y, label, ha="center", va="center", size=8.5, bbox=box, parse_math=False))
        for parent in c.parents:  # an arrow that skips a generation bends, to pass between its boxes
            bend = f"arc3,rad={0.15 * (c.generation - candidates.generation[parent] > 1)}"
            arrow = {"arrowstyle": "-|>", "color": ink, "connectionstyle": bend, "shrinkA": 5, "shrinkB": 5}
            ax.annotate("", (0, 0.5), (1, 0.5), boxes[-1], boxes[parent], arrowprops=arrow, zorder=1 + c.in_lineage)
    ax.set(xlim=(-0.5, columns - 0.5), ylim=(-reach, reach), xticks=range(columns), yticks=[], xlabel="Generation")
    ax.spines["left"].set_visible(False)
    ax.grid(False)
    return figure
