"""What a notebook holds: its settings, and the means to run experiments and keep tables and figures."""

import ast
import inspect
import re
import textwrap
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython import get_ipython
from IPython.display import DisplayHandle, Image, Markdown, display
from matplotlib.figure import Figure

from shelflab import plots
from shelflab.errors import ShelflabError
from shelflab.files import inert, replacing, write_text
from shelflab.models.endpoint import Unavailable
from shelflab.profiles import OPTIONS, Settings, load_settings
from shelflab.spending import ROLES_OF, charged, prepare, skip
from shelflab.study import inputs, records, redraw, shelf
from shelflab.study.fingerprint import paper_of

COUNT = re.compile(
    r"n|queries|improved|unmatched|(modified|controls)(_lost)?|products_judged|\w*(behaviors|calls|work)"
)


def _assigned(cell: str) -> dict[str, bool]:
    """The names that a cell sets, each with whether its value is written out, as a number or a string is."""
    names: dict[str, bool] = {}
    with suppress(SyntaxError):  # such a cell never ran
        for part in ast.parse(cell).body:
            if isinstance(part, ast.Assign) and isinstance(target := part.targets[0], ast.Name):
                names[target.id] = not any(isinstance(node, ast.Name) for node in ast.walk(part.value))
    return names


def _parameter_names(cells: list[str]) -> set[str]:
    """All that the latest cell to set `profile` sets, and any settings in the cells just before it or since."""
    found = [_assigned(cell) for cell in cells]
    typed = [n for n, names in enumerate(found) if "profile" in names and not cells[n].startswith("# Parameters")]
    start = first = max(typed, default=0)
    while first and all(found[first - 1].values()) and found[first - 1] and first - 1 not in typed:
        first -= 1
    chosen = set(found[start])
    for cell, names in zip(cells[first:], found[first:], strict=True):
        written = {name for name, is_written in names.items() if is_written}
        if cell.startswith("# Parameters") or written & Settings.model_fields.keys():  # papermill injects that cell
            chosen |= written
    return chosen


def writes_committed_results(settings: Settings) -> bool:
    home = records.folder("results", settings).resolve()
    return shelf.CHECKOUT is not None and home == shelf.CHECKOUT / "results/reference"


class Study:
    def __init__(self, profile: str = "quick", **overrides: Any) -> None:
        if shelf.CHECKOUT and Path.cwd() == shelf.HOME:  # JupyterLab starts a kernel in its notebook's folder
            overrides.setdefault("out", str(shelf.CHECKOUT))
        self.asked = load_settings(profile, **overrides)  # a redraw follows the records instead
        changed = overrides.keys() - OPTIONS - {"live"}
        if writes_committed_results(self.asked) and (changed or profile != "reference"):
            raise ShelflabError('These settings would overwrite the committed results. Add --out DIR, or out = "DIR".')
        if self.asked.method_name in plots.METHODS:
            raise ShelflabError(f"There is a method called {self.asked.method_name}. Give yours another method_name.")
        self.settings = redraw.as_recorded(self.asked) if self.asked.redraw else self.asked
        self.results = records.folder("results", self.settings)
        self.figures = records.folder("figures", self.settings)
        self._exceptions: list[str] = []  # every later table and figure repeats these
        self._usage: dict[str, list[dict[str, Any]]] = {}
        self._top = DisplayHandle()

    @classmethod
    def from_parameters(cls) -> Study:
        """The study that this notebook's settings describe. A misspelt or ill-typed one is an error."""
        variables = get_ipython().user_ns
        given = {name: variables[name] for name in sorted(_parameter_names(variables["In"]))}
        study = cls(**given)
        study._top.display(Markdown("*The answer appears here once the whole notebook has run.*"))
        changes = "".join(f", `{name} = {given[name]!r}`" for name in given if name not in OPTIONS)
        origin = "stored records of the" if study.settings.redraw else "this run of the"
        say(f"*These outputs come from {origin} `{study.results.name}` profile{changes}.*")
        if study.settings.redraw and (notices := redraw.notices(study.asked)):
            say(f"```text\n{textwrap.fill(' '.join(notices), 100)}\n```")
        return study

    def answer(self, text: str) -> None:
        """Give the notebook's answer here, and at its top."""
        self._top.update(Markdown(f"**Answer.** {text}"))
        say(text)

    def run(self, experiment: records.Experiment | str) -> records.Records:
        """An experiment's records, computed unless they are current. A name stands for another notebook's."""
        work = shelf.function(experiment) if isinstance(experiment, str) else experiment
        name, roles = work.__name__, ROLES_OF[paper_of(work.__name__)]
        needed = {other: self.run(inspect.unwrap(work).__globals__.get(other, other)) for other in records.needs(work)}
        self.settings = prepare(self.settings, roles)
        while True:
            try:
                with charged(self.settings):
                    found, manifest = records.load(work, self.settings, **needed)
                break
            except Unavailable as fault:  # it was retired after the run began
                self.settings = skip(fault, self.settings, roles)
        self._usage[name] = manifest.get("ledger", [])
        note = redraw.exception(name, manifest, self.settings) if self.settings.redraw and found else ""
        if note and note not in self._exceptions:
            self._exceptions.append(note)
            warnings.warn(note, stacklevel=1)
        return found

    def confirms(self, paper: str) -> bool:
        """True if servers named the model that was asked for in every answer behind the paper's experiments so far."""
        hosted = {model.model for model in self.settings.models.values() if not model.embedded}
        usage = [row for name, rows in self._usage.items() if paper_of(name) == paper for row in rows]
        answers = [row for row in usage if row["model"] in hosted]
        return bool(answers) and all(row.get("confirmed") and not row.get("unconfirmed") for row in answers)

    def source(self, name: str, given: str | None = None) -> str:
        """The data and models behind the table or figure `name`, unless they are `given`."""
        return " ".join([*self._exceptions, inputs.source(name, self.settings) if given is None else given]).strip()

    def table(self, name: str, frame: pd.DataFrame, *shown: str, source: str | None = None) -> pd.DataFrame:
        """Save a table as CSV, with its source. Returns the columns `shown`, which are saved as LaTeX too."""
        frame = frame.reset_index(drop=True)
        saved = frame.assign(source=self.source(name, source)).rename(columns=inert)
        saved = saved.apply(lambda cells: cells if pd.api.types.is_numeric_dtype(cells) else cells.map(inert))
        write_text(self.results / f"{name}.csv", saved.to_csv(index=False, float_format="%.5g", lineterminator="\n"))
        if not shown or frame.empty:
            return frame.round(3)
        view = brief(frame, *shown)
        latex = view.style.format(escape="latex").format_index(escape="latex").format_index(escape="latex", axis=1)
        comment = " ".join(self.source(name, source).split())
        write_text(self.results / f"{name}.tex", f"% {comment}\n{latex.to_latex(hrules=True)}")
        return view

    def figure(self, name: str, figure: Figure, caption: str = "", source: str | None = None) -> Image:
        """Save a figure as PDF, and as PNG with its caption and source. Returns it for display."""
        plots.explain_empty(figure)
        with replacing(self.figures / f"{name}.pdf") as scratch, plots.embedded_fonts():
            figure.savefig(scratch, metadata={"CreationDate": None, "Creator": None, "Producer": None})
        caption = f"{caption} {self.source(name, source)}".strip()
        lines = textwrap.fill(caption, int(17 * figure.get_figwidth()))
        figure.supxlabel(lines, fontsize=7.5, color="#444444", parse_math=False)
        with replacing(self.figures / f"{name}.png") as scratch:
            figure.savefig(scratch, dpi=110, metadata={"Software": None})
        return Image(filename=self.figures / f"{name}.png", alt=caption)


def say(text: str) -> None:
    """Show prose whose numbers are computed."""
    display(Markdown(text))


def show_source(*things: Any) -> Markdown:
    """The library's own source, so that a notebook keeps no second copy."""
    source = "\n\n".join(textwrap.dedent(inspect.getsource(thing)) for thing in things)
    return Markdown(f'<div style="font-family: monospace">\n\n```python\n{source}```\n\n</div>')


def brief(table: pd.DataFrame, *names: str) -> pd.DataFrame:
    """The named columns of a wide table, for reading, each beside its interval. Empty columns are left out."""
    shown = table[[names[0], *(name for name in names[1:] if name in table and table[name].notna().any())]].copy()
    for name in shown.select_dtypes("float"):
        bounds = [f"{name}_low", f"{name}_high"]
        if list(table.columns[table.columns.get_loc(name) + 1 :][:2]) == ["low", "high"]:
            bounds = ["low", "high"]
        cells = zip(table[name], *(table.reindex(columns=bounds)[bound] for bound in bounds), strict=True)
        digits = 0 if COUNT.fullmatch(name) else 3
        shown[name] = [
            "" if np.isnan(x) else f"{x:.{digits}f}" + (f" [{low:.3f}, {high:.3f}]" if low < high else "")
            for x, low, high in cells
        ]
    return shown.fillna("").set_index(names[0]).rename_axis(None)
