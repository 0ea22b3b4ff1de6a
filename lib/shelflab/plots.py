"""One style for every figure. Each function takes a data frame and returns a figure."""

from contextlib import AbstractContextManager

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from shelflab.stats import DETECTABLE

# Okabe and Ito's palette, which colour-blind readers can tell apart.
GREY, ORANGE, SKY, GREEN = "#777777", "#E69F00", "#56B4E9", "#009E73"
BLUE, RED, PINK, BLACK = "#0072B2", "#D55E00", "#CC79A7", "#000000"
METHODS = {
    "prompt_opt": ("Prompt Opt.", ORANGE),
    "best_single_edit": ("Best single edit", PINK),
    "static": ("Static handbook", GREY),
    "expert": ("Expert's handbook", BLACK),
    "shuffled": ("Shuffled feedback", GREY),
    "no_moderator": ("No Moderator", SKY),
    "globe": ("GLOBE", BLUE),
    "globe_plus": ("GLOBE+", GREEN),
    "gepa": ("GEPA", RED),
    "original": ("Original query", GREY),
    "single_rewrite": ("One rewrite", ORANGE),
    "best_of_n": ("Best of 8", SKY),
    "best_of_n_matched": ("Best of N, equal work", PINK),
    "rule": ("Plain rule", BLACK),
    "rerank": ("Reranking", RED),
    "gpt_4o": ("GPT-4o, recorded", ORANGE),
    "optagent_one_shopper": ("OptAgent, one shopper", BLUE),
    "optagent": ("OptAgent", BLUE),
    "optagent_plus": ("OptAgent+", GREEN),
    "mrg_added": ("Mean rank gain added", BLACK),
    "dsr_removed": ("Downside risk removed", BLACK),
    "below average": ("below average", ORANGE),
    "above average": ("above average", BLUE),
}


def name(label: object) -> str:
    return METHODS.get(str(label), (str(label).replace("_", " "),))[0]


def colour(label: object) -> str:
    return METHODS.get(str(label), ("", BLACK))[1]


def panels(columns: int = 1, rows: int = 1, height: float = 3.2, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(max(7.0, 1.5 + 3.1 * columns), height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, sharey=sharey).flat)
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(alpha=0.2)
    return figure, axes


def with_interval(table: pd.DataFrame, value: str) -> pd.DataFrame:
    """The table with the interval of `value` as its `low` and `high`, which the plots draw."""
    return table.assign(low=table[f"{value}_low"], high=table[f"{value}_high"]) if f"{value}_low" in table else table


def embedded_fonts() -> AbstractContextManager[None]:
    """Publishers refuse the Type 3 fonts that a PDF would have otherwise."""
    return rc_context({"pdf.fonttype": 42})


def draw_intervals(ax: Axes, frame: pd.DataFrame, label: str, value: str, order: list | None = None) -> None:
    """A dot and its interval on each row, with a hollow diamond where a `published` column gives one."""
    order = order or list(frame[label])
    for row in frame.to_dict("records"):
        y, ink = order.index(row[label]), colour(row[label])
        ax.plot([row.get("low", np.nan), row.get("high", np.nan)], [y, y], color=ink, linewidth=2)
        ax.plot(row[value], y, "o", color=ink)
    if "published" in frame and frame.published.notna().any():
        rows = [order.index(key) for key in frame[label]]
        ax.plot(frame.published, rows, "D", color=BLACK, fillstyle="none", label="published")
    ax.set_yticks(range(len(order)), [name(key) for key in order])
    ax.set_ylim(len(order) - 0.4, -0.6)


def intervals(frame: pd.DataFrame, label: str, value: str, axis: str, by: str = "") -> Figure:
    """One row for each `label`, and one panel for each value of `by`."""
    parts = list(frame.groupby(by, sort=False)) if by else [("", frame)]
    order, columns = list(frame[label].unique()), min(len(parts), 3) or 1
    figure, axes = panels(columns, -(-len(parts) // columns) or 1, 1.3 + 0.33 * len(order), sharey=True)
    for ax, (title, part) in zip(axes, parts, strict=False):
        draw_intervals(ax, with_interval(part, value), label, value, order)
        ax.set(title=name(title), xlabel=axis)
        if ax is not axes[0]:
            ax.sharex(axes[0])
        ax.axvline(0, color=GREY, linewidth=0.8)
    for ax in axes[len(parts) :]:
        ax.remove()
    axes[0].autoscale(axis="x")
    return with_legend(figure)


def draw_curves(ax: Axes, frame: pd.DataFrame, x: str, y: str, by: str = "method") -> None:
    """A line for each value of `by`, in the band that `low` and `high` give."""
    for key, part in frame.sort_values(x, kind="stable").groupby(by, sort=False):
        ink = colour(key) if key in METHODS else [BLACK, RED, PINK, ORANGE, SKY][len(ax.lines) % 5]
        ax.plot(part[x], part[y], "o-", color=ink, label=name(key), markersize=4)
        if "low" in part and len(part) > 1:
            ax.fill_between(part[x], part.low, part.high, color=ink, alpha=0.13, linewidth=0)
        elif "low" in part:
            ax.vlines(part[x], part.low, part.high, color=ink)


def curves(frame: pd.DataFrame, x: str, y: str, xlabel: str, ylabel: str, by: str = "method") -> Figure:
    figure, (ax,) = panels(height=4)
    draw_curves(ax, frame, x, y, by)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    return with_legend(figure)


def with_legend(figure: Figure) -> Figure:
    """One legend above all the panels, where it hides no data."""
    entries = {label: mark for ax in figure.axes for mark, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    if entries:
        figure.legends.clear()
        figure.legend(entries.values(), entries.keys(), loc="outside upper center", ncols=4, frameon=False)
    return figure


def verdicts(claims: pd.DataFrame) -> Figure:
    """Each measured claim, in standard errors, marked by its verdict."""
    measured = claims[claims.detectable > 0]
    figure, (ax,) = panels(height=1.6 + 0.24 * len(measured))
    figure.set_figwidth(10)
    marks = {"holds": (BLUE, "o"), "fails": (RED, "X"), "smaller than published": (ORANGE, "v")}
    marks |= {"inconclusive": (GREY, "s"), "not tested": (BLACK, ".")}
    for y, row in enumerate(measured.itertuples()):
        (ink, marker), error = marks[row.verdict], row.detectable / DETECTABLE
        ax.plot([row.low / error, row.high / error], [y, y], color=ink)
        ax.plot(row.ours / error, y, marker, color=ink, label=row.verdict)
    ax.set_yticks(range(len(measured)), measured.paper + ": " + measured.claim, fontsize=8)
    ax.axvline(0, color=BLACK, linewidth=0.8)
    ax.set(xlabel="Effect in the claimed direction (standard errors)", ylim=(len(measured), -1))
    return with_legend(figure)


def explain_empty(figure: Figure) -> None:
    """Say so on a panel that has no point to show."""
    for ax in figure.axes:
        marked = [np.asarray(line.get_xydata()) for line in ax.lines if line.get_marker() != "None"]
        if not (ax.patches or ax.texts or any(np.isfinite(points).all(axis=1).any() for points in marked)):
            ax.text(0.5, 0.5, "Too little data", ha="center", color=GREY, transform=ax.transAxes)
