"""Stack the tables of a sweep's points, and draw one of them."""

import io

import pandas as pd
from matplotlib.figure import Figure

from shelflab import plots
from shelflab.files import inert

MAX_PANELS = 12
HEADLINE = {"held_out": "False", "segment": "all"}  # the rows of a main table that the figure shows


def stacked(tables: list[tuple[dict[str, str], str]]) -> pd.DataFrame:
    """Each point's rows, as text, after one column for each swept setting."""
    frames = []
    for values, text in tables:
        frame = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
        frame = frame.rename(columns={name: f"{name}_in_table" for name in values})
        frames.append(frame.assign(**values)[[*values, *frame.columns]])
    return pd.concat(frames, ignore_index=True).fillna("")


def as_csv(table: pd.DataFrame) -> str:
    """The table as CSV, with formula-like cells escaped. Numbers, held as text here, are not, so -1 stays -1."""
    numbers = table.apply(pd.to_numeric, errors="coerce").notna()
    return table.where(numbers, table.map(inert)).to_csv(index=False, lineterminator="\n")


def _measure(table: pd.DataFrame) -> str | None:
    """The column to plot: the one that `low` and `high` bound, or else the first numeric one, preferring decimals."""
    if "low" in table:
        return table.columns[table.columns.get_loc("low") - 1]
    numeric = [name for name in table if pd.to_numeric(table[name], errors="coerce").notna().any()]
    fractional = [name for name in numeric if table[name].str.contains(".", regex=False).any()]
    return next(iter(fractional or numeric), None)


def _joined(table: pd.DataFrame, columns: list[str], form: str) -> list[str]:
    rows = table.to_dict("records")
    return [", ".join(form.format(name=name, value=row[name]) for name in columns) for row in rows]


def figure(table: pd.DataFrame, swept: list[str]) -> tuple[Figure, str] | None:
    """A figure and its caption: a panel for each table row, and in it a row for each point. None without numbers."""
    if (measure := _measure(table.drop(columns=swept))) is None:
        return None
    shown = {name: value for name, value in HEADLINE.items() if name in table and (table[name] == value).any()}
    table = table[(table[list(shown)] == pd.Series(shown, dtype=str)).all(axis=1)]
    labels = table.columns[len(swept) : table.columns.get_loc(measure)]
    labels = [name for name in labels if (table.groupby(swept)[name].nunique() > 1).any()]
    frame = table.filter([measure, "low", "high"]).apply(pd.to_numeric, errors="coerce")
    frame = frame.assign(_point=_joined(table, swept, "{name}={value}"), _panel=_joined(table, labels, "{value}"))
    panels = frame._panel.unique()
    drawn = plots.intervals(frame[frame._panel.isin(panels[:MAX_PANELS])], "_point", measure, measure, "_panel")
    notes = [f"Rows where {name} is {value}." for name, value in shown.items()]
    notes += ["Bars are 95% intervals."] * ("low" in table)
    notes += [f"The first {MAX_PANELS} of {len(panels)} panels."] * (len(panels) > MAX_PANELS)
    return drawn, " ".join([*notes, *table.source.unique()])
