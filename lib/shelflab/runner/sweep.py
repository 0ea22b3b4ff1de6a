"""`shelflab sweep`: one notebook over a grid of settings, with one Dask task for each point."""

import itertools
import json
import logging
import math
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from distributed import Client, as_completed
from tqdm import tqdm

from shelflab.errors import ShelflabError
from shelflab.files import write_text
from shelflab.profiles import load_settings, nested
from shelflab.runner import gather
from shelflab.runner.point import Point, Shares, compute, notebook_for, plan
from shelflab.study import shelf
from shelflab.study.notebook import Study

FORMAT = 1
MAX_POINTS = 1000
Tables = dict[str, str]


def grid(pairs: Sequence[tuple[str, str]]) -> dict[str, list[str]]:
    """The distinct values of each setting. A setting that is named twice gets the values of both."""
    axes: dict[str, list[str]] = {}
    for name, text in pairs:
        values = [text] if text.startswith(("[", "{")) else [value.strip() for value in text.split(",")]
        axes[name] = list(dict.fromkeys([*axes.get(name, []), *values]))
    if len(axes.get("budget", [])) > 1:
        raise ShelflabError("Give one budget, for the whole sweep. Its points share it.")
    if (size := math.prod(map(len, axes.values()))) > MAX_POINTS:
        raise ShelflabError(f"This grid has {size:,} points, and a sweep takes at most {MAX_POINTS:,}.")
    return axes


def points_of(path: Path, pairs: Sequence[tuple[str, str]], profile: str) -> list[Point]:
    """Every point of the grid, checked."""
    axes = grid(pairs)
    choices = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    swept = [name for name in axes if name != "budget"] or ["budget"]
    points = []
    for choice in choices:
        given = {"profile": profile} | nested(choice.items())
        points.append(plan(path, {name: choice[name] for name in swept}, given))
    return points


def _file(point: Point, home: Path) -> Path:
    return home / "points" / f"{point.key}.v{FORMAT}.json"


def _connect(scheduler: str, workers: int) -> Client:
    if not scheduler:
        return Client(
            n_workers=workers,
            threads_per_worker=1,
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.ERROR,
        )
    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise ShelflabError(f"Could not reach a Dask scheduler at {scheduler}: {error}") from None
    if not client.nthreads():
        print(f"{scheduler} has no workers yet. Waiting for one.", file=sys.stderr)
    return client


def _compute_all(points: list[Point], path: Path, home: Path, client: Client) -> list[str]:
    """Keep each point's tables and spending as soon as they come. Returns a line for each point that failed."""
    settings, failures, tasks = load_settings(**points[0].parameters), [], {}
    shares = Shares(home, settings.profile)
    if settings.budget is not None:
        shares.allot(settings.budget, [point.place for point in points], local=client.cluster is not None)
    for point in points:
        share = None if settings.budget is None else shares.of[point.place]
        place = shares.name(point.place), str(Path.cwd()), settings.profile
        tasks[client.submit(compute, notebook_for(point, path), *place, share, pure=False)] = point
    for task in tqdm(as_completed(tasks), "Points", len(tasks), leave=False):
        point = tasks[task]
        try:
            result = task.result()
        except Exception as error:  # one point's failure, even a lost worker, must not stop the rest
            failures.append(f"{point}: {error}")
            continue
        if settings.budget is not None:
            shares.settle(point.place, result.spent)
        name = re.sub(r"[^\w=.,+-]+", "_", str(point).replace(", ", ","))[:100]
        write_text(home / "notebooks" / f"{name}.{point.key[:6]}.ipynb", result.notebook)
        if result.failure:
            failures.append(f"{point}: {result.failure}")
        else:
            write_text(_file(point, home), json.dumps(result.tables))
    return sorted(failures)


def _report(done: list[tuple[Point, Tables]], chosen: str, study: Study) -> None:
    names = list(dict.fromkeys(name for _, tables in done for name in tables))
    if not names:
        raise ShelflabError("This notebook makes no table, so there is nothing to gather.")
    chosen = chosen or next((name for name in names if name.endswith("_main")), names[0])
    if chosen not in names:
        raise ShelflabError(f"No table {chosen!r}. The points are kept: rerun with one of {', '.join(names)}.")
    stacks = {n: gather.stacked([(p.values, tables[n]) for p, tables in done if n in tables]) for n in names}
    for name, table in ({f"tables/{n}": stack for n, stack in stacks.items()} | {"sweep": stacks[chosen]}).items():
        write_text(study.results / f"{name}.csv", gather.as_csv(table))
    print((study.results / "sweep.csv").resolve())
    if drawn := gather.figure(stacks[chosen], list(done[0][0].values)):
        study.figure("sweep", drawn[0], f"{chosen}. {drawn[1]}", source="")
        print((study.figures / "sweep.png").resolve())


def sweep(
    notebook: str,
    pairs: Sequence[tuple[str, str]],
    profile: str = "quick",
    out: Path = Path("."),
    table: str = "",
    scheduler: str = "",
    workers: int = 2,
) -> None:
    """Compute the points that are missing, then write and print the paths of the table and the figure."""
    path, *others = shelf.find([notebook])
    if others:
        raise ShelflabError(f"{notebook!r} names several notebooks, and a sweep runs one.")
    points = points_of(path, pairs, profile)
    study, name = Study(profile), Path("sweeps", f"{Path(profile).stem}_{path.stem}")
    study.results, study.figures = out / "results" / name, out / "figures" / name
    home = study.results
    missing = list({point.key: point for point in points if not _file(point, home).exists()}.values())
    print(f"{path.stem}: {len(points)} points, {len(missing)} to run", file=sys.stderr)
    failures = []
    if missing:
        with _connect(scheduler, min(workers, len(missing))) as client:
            failures = _compute_all(missing, path, home, client)
    shutil.rmtree(home / "tables", ignore_errors=True)  # an earlier grid's tables; its saved points can rebuild them
    for earlier in (home / "sweep.csv", *study.figures.glob("sweep.*")):
        earlier.unlink(missing_ok=True)
    for failure in failures:
        print(f"Failed at {failure}", file=sys.stderr)
    if done := [(p, json.loads(_file(p, home).read_bytes())) for p in points if _file(p, home).exists()]:
        _report(done, table, study)
    if failures:
        raise ShelflabError(f"{len(failures)} of {len(points)} points failed. A rerun tries only those.")
