"""`shelflab run`: execute the notebooks in order, and keep them with an index of what they made."""

import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import nbformat
from nbconvert import HTMLExporter
from nbconvert.preprocessors import CoalesceStreamsPreprocessor
from nbformat import NotebookNode

from shelflab import spending
from shelflab.errors import ShelflabError
from shelflab.files import write_text
from shelflab.profiles import OPTIONS, Settings
from shelflab.runner import index, notebooks
from shelflab.runner.index import Outcome
from shelflab.study import estimate, fingerprint, optagent, records, redraw, shelf
from shelflab.study.notebook import Study, writes_committed_results
from shelflab.text import duration


@contextmanager
def fresh_cache() -> Iterator[None]:
    """Work in an empty call cache, where each experiment is recomputed once. It is kept if the run stops."""
    usual = os.environ.get("SHELFLAB_CACHE", "")
    os.environ["SHELFLAB_CACHE"] = scratch = tempfile.mkdtemp(prefix="shelflab-fresh-")
    records.recomputed().mkdir(parents=True)
    print(f"If this run stops, resume it without --fresh and with SHELFLAB_CACHE={scratch}", file=sys.stderr)
    try:
        yield
        shutil.rmtree(scratch, ignore_errors=True)
    finally:
        os.environ["SHELFLAB_CACHE"] = usual


def _borrow_committed_records(settings: Settings) -> None:
    """Let the reference results be redrawn into another folder, if that has no records of its own."""
    own = records.folder("results", settings) / "records"
    if shelf.CHECKOUT and settings.profile == "reference" and not own.exists():
        committed = shelf.CHECKOUT / "results/reference/records"
        if committed.is_dir():
            shutil.copytree(committed, own)


def check(settings: Settings, overrides: dict[str, Any]) -> None:
    """Refuse, before any work, a run that cannot finish or that would spoil the committed results."""
    Study(**settings.model_dump(include=OPTIONS) | overrides)
    if not settings.redraw:
        fingerprint.check(settings)


@cache
def _exporter() -> HTMLExporter:
    return HTMLExporter(exclude_input_prompt=True, exclude_output_prompt=True)


def _keep(notebook: NotebookNode, path: Path) -> None:
    CoalesceStreamsPreprocessor().preprocess(notebook, {})
    write_text(path, nbformat.writes(notebook))
    page, _ = _exporter().from_notebook_node(notebook, {"metadata": {"name": path.stem}})
    write_text(path.with_suffix(".html"), re.sub(r'href="(\d\d_\w+)\.ipynb"', r'href="\1.html"', page))


def _run_one(path: Path, settings: Settings, overrides: dict[str, Any], examples: bool) -> Outcome:
    given = settings.model_dump(include=OPTIONS) | overrides
    notebook = notebooks.load(path, given, examples)
    started, before = time.monotonic(), index.products(settings)
    failure = notebooks.execute(notebook)
    _keep(notebook, _executed(path, settings))
    made = [file for file, written in index.products(settings).items() if before.get(file) != written]
    return Outcome(path.stem, time.monotonic() - started, failure, made)


def _executed(path: Path, settings: Settings) -> Path:
    return records.folder("results", settings) / "notebooks" / path.name


def _say_how_long(paths: list[Path], settings: Settings, roles: list[str]) -> None:
    if settings.redraw or not any(settings.models[name].embedded for _, name in spending.chat_roles(settings, roles)):
        return
    table = estimate.estimate(settings)
    if seconds := estimate.embedded_seconds(table[table.notebook.isin([path.name[:2] for path in paths])], settings):
        print(f"With nothing cached, the embedded model needs about {duration(seconds)} on two cores.", file=sys.stderr)


def run(paths: list[Path], settings: Settings, overrides: dict[str, Any], examples: bool = True) -> Path:
    """Run the notebooks at `paths`, stopping at the first that fails. Returns the path of the index."""
    code = "".join(cell for path in paths for cell in shelf.code(path))
    papers = [paper for paper in spending.ROLES_OF if f"{paper}_" in code]  # experiment names start with the paper's
    roles = [role for paper in papers for role in spending.ROLES_OF[paper]]
    _say_how_long(paths, settings, roles)
    spending.prepare(settings, roles)
    if spending.is_paid(settings, roles) and "optagent" in papers:
        optagent.Bench.of(settings)  # a missing or unsuitable catalogue stops the run before GLOBE is paid for
    notices = []
    if settings.redraw:
        _borrow_committed_records(settings)
        notices = redraw.notices(settings)
    for notice in notices:
        print(notice, file=sys.stderr)
    page = index.location(settings).resolve()
    outcomes = [Outcome(path.stem) for path in paths]
    index.write(settings, overrides, outcomes, notices)
    for number, path in enumerate(paths):
        print(f"[{number + 1}/{len(paths)}] {path.stem}", file=sys.stderr)
        outcomes[number] = outcome = _run_one(path, settings, overrides, examples)
        index.write(settings, overrides, outcomes, notices)
        if outcome.skipped:
            print(f"      skipped. {outcome.skipped}", file=sys.stderr)
            continue
        if outcome.failure:
            raise ShelflabError(
                f"{path.stem} failed. {outcome.failure}\n"
                f"Finished work is kept for a rerun. The index links to the traceback:\n{page}"
            )
        print(f"      done in {outcome.seconds:.0f} s", file=sys.stderr)
    if writes_committed_results(settings) and examples:
        for path in paths:
            notebooks.publish(nbformat.read(_executed(path, settings), as_version=4), path)
    return page
