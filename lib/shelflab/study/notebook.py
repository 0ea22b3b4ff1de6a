"""What a notebook holds: its settings, and the means to run experiments and keep tables and figures."""

import ast
import inspect
import re
import textwrap
import warnings
from typing import Any

import numpy as np
import pandas as pd
from IPython import get_ipython
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure

from shelflab import plots
from shelflab.files import inert, replacing, write_text
from shelflab.models.endpoint import Unavailable
from shelflab.profiles import load_settings
from shelflab.study import records, redraw
from shelflab.study.fingerprint import paper_of
from shelflab.study.spending import ROLES_OF, prepare, skip

COUNT = re.compile(r"n|queries|improved|unmatched|(modified|controls)(_lost)?|products_judged|\w*(behaviors|calls)")


def _parameter_names(cells: list[str]) -> set[str]:
    """The names set by the last "# Settings" cell and by the cell that papermill injects after it."""
    start = max((n for n, cell in enumerate(cells) if cell.startswith("# Settings")), default=0)
    chosen = [cell for cell in cells[start:] if cell.startswith(("# Settings", "# Parameters"))]
    nodes = ast.walk(ast.parse("\n".join(chosen)))
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


class Study:
    def __init__(self, profile: str = "quick", **overrides: Any) -> None:
        self.asked = load_settings(profile, **overrides)  # a redraw follows the records instead
        self.settings = redraw.as_recorded(self.asked) if self.asked.redraw else self.asked
        self.results = records.folder("results", self.settings)
        self.figures = records.folder("figures", self.settings)
        self._exceptions: list[str] = []  # every later table and figure repeats these
        self._usage: dict[records.Experiment, list[dict[str, Any]]] = {}

    @classmethod
    def from_parameters(cls) -> "Study":
        """The study that this notebook's parameters describe. A misspelt or ill-typed one is an error."""
        variables = get_ipython().user_ns
        study = cls(**{name: variables[name] for name in _parameter_names(variables["In"])})
        say(f"*The outputs below come from the `{study.results.name}` profile.*")
        if study.settings.redraw and (notices := redraw.notices(study.asked)):
            say(f"```text\n{textwrap.fill(' '.join(notices), 100)}\n```")
        return study

    def run(self, experiment: records.Experiment) -> records.Records:
        """An experiment's records. Its paper's chat roles are tried first, within the study's budget."""
        roles = ROLES_OF[paper_of(experiment)]
        prepare(self.settings, roles)
        while True:
            try:
                found, manifest = records.load(experiment, self.settings)
                break
            except Unavailable as fault:  # it was retired after the run began
                skip(fault, self.settings, roles)
        self._usage[experiment] = manifest.get("ledger", [])
        note = redraw.exception(records.name_of(experiment), manifest, self.settings) if self.settings.redraw else ""
        if note and note not in self._exceptions:
            self._exceptions.append(note)
            warnings.warn(note, stacklevel=1)
        return found

    def confirms(self, paper: str) -> bool:
        """True if servers named the model that was asked for in every answer behind the paper's experiments so far."""
        hosted = {model.model for model in self.settings.models.values() if not model.embedded}
        usage = [row for experiment, rows in self._usage.items() if paper_of(experiment) == paper for row in rows]
        answers = [row for row in usage if row["model"] in hosted]
        return bool(answers) and all(row.get("confirmed") and not row.get("unconfirmed") for row in answers)

    def table(self, name: str, frame: pd.DataFrame, source: str) -> pd.DataFrame:
        """Save a table, with a last column that names its data and models, and return it for display."""
        frame = frame.reset_index(drop=True)
        saved = frame.assign(source=" ".join([*self._exceptions, source]).strip()).rename(columns=inert)
        saved = saved.apply(lambda cells: cells if pd.api.types.is_numeric_dtype(cells) else cells.map(inert))
        text = saved.to_csv(index=False, float_format="%.5g", lineterminator="\n")
        write_text(self.results / f"{name}.csv", text)
        return frame.round(3)

    def figure(self, name: str, figure: Figure, caption: str) -> Image:
        """Save a figure under its caption, and return it for display."""
        plots.explain_empty(figure)
        caption = " ".join([*self._exceptions, caption]).strip()
        lines = textwrap.fill(caption, int(17 * figure.get_figwidth()))
        figure.supxlabel(lines, fontsize=7.5, color="#444444", parse_math=False)
        with replacing(self.figures / f"{name}.png") as scratch:
            figure.savefig(scratch, dpi=110, metadata={"Software": None})
        return Image(filename=self.figures / f"{name}.png", alt=caption)


def say(text: str) -> None:
    """Show prose whose numbers are computed."""
    display(Markdown(text))


def show_source(thing: Any) -> Markdown:
    """The library's own source, so that a notebook keeps no second copy."""
    return Markdown(f'<div style="font-family: monospace">\n\n```python\n{inspect.getsource(thing)}```\n\n</div>')


def brief(table: pd.DataFrame, *names: str) -> pd.DataFrame:
    """The named columns of a wide table, for reading, each beside its interval. Empty columns are left out."""
    shown = table[[names[0], *(name for name in names[1:] if table[name].notna().any())]].copy()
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
    return shown.set_index(names[0]).rename_axis(None)
