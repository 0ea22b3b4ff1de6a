"""The command line. Each command imports what it needs when it runs, so that --help answers at once."""

import warnings
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shelflab.errors import ShelflabError

if TYPE_CHECKING:
    from shelflab.apply.output import Outcome
    from shelflab.profiles import Settings

app = typer.Typer(
    help="Rerun, test and extend two product-search papers: GLOBE and OptAgent.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Profile = Annotated[str, typer.Option(help="quick, shop, development, reference, openai, paper, or a TOML file.")]
Pairs = Annotated[
    list[tuple[str, str]] | None,
    typer.Option("-p", metavar="NAME VALUE", help="Change a setting. May be repeated."),
]
Out = Annotated[Path, typer.Option(file_okay=False, help="Put results/ and figures/ under this folder.")]
Table = Annotated[
    Path,
    typer.Option(metavar="FILE", help="The .csv or .xlsx file to write. The HTML report goes beside it."),
]
Headings = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=HEADING", help="Map a column, such as title=Artikel. May be repeated."),
]
Encoding = Annotated[str | None, typer.Option(help="The text files' encoding, such as cp1251, if it is guessed wrong.")]
Limit = Annotated[int | None, typer.Option(min=1, help="Try this many, and estimate the time for all.")]


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Add a command. An error that the user can put right is shown as a message, with exit code 1."""

    @wraps(function)
    def guarded(**options: Any) -> None:
        warnings.formatwarning = lambda message, *_: f"Note: {message}\n"  # type: ignore[assignment]
        try:
            function(**options)
        except (ShelflabError, OSError) as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(1) from None

    return app.command()(guarded)


def settings_from(profile: str, pairs: Pairs, **options: Any) -> Settings:
    """The validated settings that `--profile` and `-p` describe."""
    from shelflab.profiles import load_settings, nested

    return load_settings(profile, **nested(pairs or []) | options)


@command
def run(
    profile: Profile = "quick",
    only: Annotated[list[str] | None, typer.Option(help="Run these notebooks, such as 02 or 02,05.")] = None,
    pairs: Pairs = None,
    redraw: Annotated[bool, typer.Option("--redraw", help="Draw from the records; compute nothing.")] = False,
    examples: Annotated[bool, typer.Option("--examples", help="With --redraw, run the worked examples too.")] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Recompute in an empty, temporary cache.")] = False,
    out: Out = Path("."),
) -> None:
    """Run the notebooks, and print the path of their HTML index."""
    from shelflab import spending
    from shelflab.profiles import nested
    from shelflab.runner import run as runner
    from shelflab.study import shelf

    if redraw and fresh:
        raise ShelflabError("--redraw computes nothing and --fresh recomputes everything. Give one of them.")
    settings = settings_from(profile, pairs, out=str(out), redraw=redraw)
    overrides, paths = nested(pairs or []), shelf.find(only or [])
    runner.check(settings, overrides)
    if fresh and spending.is_paid(settings):
        typer.confirm("--fresh pays again for every call, cached or not. Go on?", abort=True, err=True)
    with runner.fresh_cache() if fresh else nullcontext():
        typer.echo(runner.run(paths, settings, overrides, examples or not redraw))


@command
def sweep(
    notebook: Annotated[str, typer.Argument(help="The notebook to run, such as 02.")],
    pairs: Annotated[
        list[tuple[str, str]],
        typer.Option("-p", metavar="NAME V1,V2,...", help="A setting and its values. May be repeated."),
    ],
    profile: Profile = "quick",
    table: Annotated[str, typer.Option(help="The table to plot, if not the notebook's main one.")] = "",
    scheduler: Annotated[str, typer.Option(help="The address of a running Dask scheduler.")] = "",
    workers: Annotated[int, typer.Option(min=1, help="The size of the local cluster.")] = 2,
    out: Out = Path("."),
) -> None:
    """Run one notebook at every point of a grid, on Dask, and gather one table and a figure."""
    from shelflab.runner import sweep as sweeps

    sweeps.sweep(notebook, pairs, profile, out, table, scheduler, workers)


@command
def estimate(profile: Profile = "quick", pairs: Pairs = None) -> None:
    """Estimate a run's chat calls, tokens and cost. Needs no key and no data set."""
    from shelflab.study.estimate import embedded_seconds
    from shelflab.study.estimate import estimate as estimated
    from shelflab.text import duration

    settings = settings_from(profile, pairs)
    table = estimated(settings)
    if table.empty:
        typer.echo("These settings make no chat calls, so a run costs nothing.")
        return
    counts = dict.fromkeys(["calls", "tokens_in", "tokens_out"], "{:,.0f}".format)
    typer.echo(table.to_string(index=False, formatters=counts | {"dollars": "{:,.2f}".format}))
    typer.echo(
        f"\nTotal: {table.calls.sum():,.0f} calls, {table.tokens_in.sum():,.0f} tokens in, "
        f"{table.tokens_out.sum():,.0f} tokens out, ${table.dollars.sum():,.2f}"
    )
    if seconds := embedded_seconds(table, settings):
        typer.echo(f"The embedded model would work for about {duration(seconds)} on two cores.")


def _columns(headings: Headings) -> dict[str, str]:
    if wrong := [pair for pair in headings or [] if "=" not in pair]:
        raise ShelflabError(f"Write --column as NAME=HEADING, such as title=Artikel, not {wrong[0]!r}.")
    return dict(pair.split("=", 1) for pair in headings or [])


def _job_settings(name: str, profile: str, pairs: Pairs) -> Settings:
    from shelflab.apply.job import refuse_unused

    settings = settings_from(profile, pairs)
    refuse_unused(name, [setting.split(".")[0] for setting, _ in pairs or []])
    return settings


def _announce(outcome: Outcome, out: Path) -> None:
    from shelflab.apply.output import report_path

    typer.echo("\n".join([*outcome.summary, f"Table: {out}", f"Report: {report_path(out)}"]))


@command
def optimize(
    catalogue: Annotated[Path, typer.Argument(help="Listings as CSV, TSV, xlsx, JSON, JSON Lines or Parquet.")],
    queries: Annotated[Path, typer.Option(metavar="FILE", help="A query column, and perhaps a listing_id column.")],
    out: Table,
    fields: Annotated[str, typer.Option(help="The fields that may be edited.")] = "title,features,description",
    handbook: Annotated[Path | None, typer.Option(metavar="FILE", help="Use this, not our best one.")] = None,
    matches: Annotated[int, typer.Option(min=1, help="The most listings that a query with no id goes to.")] = 1,
    title_limit: Annotated[int, typer.Option(min=1, help="No title grows past this many characters.")] = 200,
    column: Headings = None,
    encoding: Encoding = None,
    limit: Limit = None,
    profile: Profile = "shop",
    pairs: Pairs = None,
) -> None:
    """Propose edits that raise your listings for their queries, as a table to review. Run it again to resume."""
    import shelflab

    outcome = shelflab.optimize(
        catalogue,
        queries,
        out=out,
        fields=fields,
        handbook=handbook,
        settings=_job_settings("optimize", profile, pairs),
        columns=_columns(column),
        encoding=encoding,
        limit=limit,
        matches=matches,
        title_limit=title_limit,
    )
    _announce(outcome, out)
    typer.echo("Review the table's accept column. Then `shelflab merge` puts the accepted edits into your export.")


@command
def merge(
    review: Annotated[Path, typer.Argument(help="The table that optimize wrote, with your yes or no under accept.")],
    catalogue: Annotated[Path, typer.Option(metavar="FILE", help="The export that you gave to optimize.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write, in the export's format.")],
    column: Headings = None,
    encoding: Encoding = None,
) -> None:
    """Write your export again with only the accepted cells changed, ready to import."""
    import shelflab
    from shelflab.text import counted

    changed = shelflab.merge(review, catalogue, out=out, columns=_columns(column), encoding=encoding)
    typer.echo(f"Changed {counted(len(changed), 'listing')}. Import {out} into your shop.")


@command
def rewrite(
    queries: Annotated[Path, typer.Argument(help="A file with a query column.")],
    catalogue: Annotated[Path, typer.Option(metavar="FILE", help="The listings that the queries search.")],
    out: Table,
    trec: Annotated[bool, typer.Option("--trec", help="Also write the runs and judgments in TREC's formats.")] = False,
    column: Headings = None,
    encoding: Encoding = None,
    limit: Limit = None,
    profile: Profile = "shop",
    pairs: Pairs = None,
) -> None:
    """Evolve your queries against your catalogue, with OptAgent. Run it again to resume."""
    import shelflab

    options = {"columns": _columns(column), "encoding": encoding, "limit": limit, "trec": trec}
    settings = _job_settings("rewrite", profile, pairs)
    _announce(shelflab.rewrite(queries, catalogue, out=out, settings=settings, **options), out)
