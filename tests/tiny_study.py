"""Notebooks small enough to test the runner with. They use the real Study and records, and no model."""

import os
from pathlib import Path

import nbformat
import pandas as pd
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from typer.testing import CliRunner

from shelflab.cli import app


def globe_scores(settings):
    """An experiment that logs each time it is computed, and fails at seed 13 while a file `broken` exists."""
    if settings.seed == 13 and Path("broken").exists():
        raise ValueError("unlucky <seed>")
    with Path("computed.log").open("a") as log:
        print(settings.seed, settings.budget, os.environ["SHELFLAB_CACHE"], file=log)
    mrg = settings.seed + settings.batch_size / 100
    return {"rows": pd.DataFrame({"method": ["static", "<b>globe</b>"], "mrg": [0, mrg], "guard": settings.guard})}


START = f"""import sys
sys.path.append({str(Path(__file__).parent)!r})
from tiny_study import globe_scores
from shelflab.study.notebook import Study
study = Study.from_parameters()"""
TABLE = """rows = study.run(globe_scores)["rows"]
rows = rows.assign(low=rows.mrg - 1, high=rows.mrg + 1)[["method", "mrg", "low", "high", "guard"]]
study.table("tiny_main", rows, source="made up")"""
FIGURE = """from shelflab import plots
study.figure("tiny", plots.intervals(rows, "method", "mrg", "MRG"), f"seed {study.settings.seed}", source="")"""
EXAMPLE = """import os, sys
from shelflab.models.parallel import overlap
for step in overlap(str, range(3), "counting"):
    print("example in", os.path.abspath("here"))
assert sys.prefix == os.environ["EXPECTED_PREFIX"]"""


def write_notebook(path, *sources):
    cells = [new_markdown_cell("# Tiny")]
    cells += [new_code_cell('profile = "quick"', metadata={"tags": ["parameters"]})]
    cells += [new_code_cell(s, metadata={"tags": ["example"] * (s == EXAMPLE)}) for s in (START, *sources)]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    path.parent.mkdir(exist_ok=True)
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)


def shelflab(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False)


def computed():
    """The seed, budget and cache of each computation so far."""
    log = Path("computed.log")
    return [line.split(" ", 2) for line in log.read_text().splitlines()] if log.exists() else []
