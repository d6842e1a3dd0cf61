"""`epinfer linelist` and its commands."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from epinfer.cli import linelist_options as shared
from epinfer.cli import options
from epinfer.cli.console import conclude, finish, note
from epinfer.cli.linelist_options import read_cases, read_model, sampler_settings
from epinfer.errors import InputError
from epinfer.system.progress import shown

if TYPE_CHECKING:
    from epinfer.linelist import Cases, Forecast

app = typer.Typer(
    help="Incubation, transmission timing, R(t) and superspreading from a table of cases.",
    no_args_is_help=True,
)

Scenario = Annotated[
    str,
    Option(
        metavar="control|known|all",
        help="Listed cases are stopped; or run their course; or all later generations follow.",
    ),
]
Horizon = Annotated[int, Option(metavar="DAYS", help="Days past the cut-off.", min=1)]
Control = Annotated[
    str | None,
    Option(
        metavar="DATE|COLUMN",
        help="The first day without transmission, for all or by case. Default: the cut-off.",
    ),
]


@app.command()
@options.takes(
    shared.list_options, shared.model_options, shared.sampler_options, shared.budget_options
)
def fit(
    context: typer.Context,
    file: shared.File,
    out: options.Out,
    seed: options.Seed = None,
    overwrite: options.Overwrite = False,
    no_report: options.NoReport = False,
    no_states: Annotated[bool, Option("--no-states", help="Make no short forecast.")] = False,
) -> None:
    """Fit the model to a line list.

    Example: epinfer linelist fit cases.csv --as-of 2020-02-15 --out fit
    """
    from epinfer import api
    from epinfer.results import check_destination

    check_destination(out, overwrite)
    model, cases = read_model(context), read_cases(context)
    _introduce(cases)
    settings: dict[str, Any] = sampler_settings(context) | {"states": not no_states}
    with shown() as progress:
        result = api.fit(model, cases, seed=seed, progress=progress, **settings)
    finish(result, out, overwrite, not no_report)


@app.command()
@options.takes({"sheet": options.Sheet}, options.spelling_options)
def forecast(
    context: typer.Context,
    folder: Annotated[Path, Argument(metavar="DIR", help="A fit made with --as-of.")],
    out: options.Out,
    scenario: Scenario = "all",
    horizon: Horizon = 28,
    control: Control = None,
    cases: Annotated[
        Path | None,
        Option(help="The table with the --control column, if not beside DIR."),
    ] = None,
    paths: Annotated[int, Option(help="Paths to simulate.", min=1)] = 4000,
    seed: options.Seed = None,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
    no_report: options.NoReport = False,
) -> None:
    """Forecast the cases still to be seen.

    Example: epinfer linelist forecast fit --scenario all --horizon 28 --out forecast
    """
    from epinfer import linelist, results
    from epinfer.linelist.results.stored import fitted_file

    _check_destination(out, overwrite, "forecast")
    fitted = results.load(folder)
    reading = options.chosen(context, ["sheet"], options.spelling_options)
    listed = linelist.restore(fitted)[1]
    stops = _control(control, listed, cases or fitted_file(fitted, folder), **reading)
    made = linelist.forecast(
        fitted, scenario=scenario, horizon=horizon, control=stops, paths=paths, seed=seed
    )
    _finish(made, out, overwrite, not no_report)


@app.command()
@options.takes(
    shared.list_options, shared.model_options, shared.sampler_options, shared.budget_options
)
def replay(
    context: typer.Context,
    file: shared.File,
    dates: Annotated[str, Option(metavar="FIRST:LAST:STEP", help="Cut-offs; STEP is in days.")],
    out: options.Out,
    scenario: Scenario = "all",
    horizon: Horizon = 28,
    control: Control = None,
    seed: options.Seed = None,
    overwrite: options.Overwrite = False,
    no_report: options.NoReport = False,
) -> None:
    """Refit at a series of dates, and set each forecast beside what then happened.

    Without --complete or --as-of, the file is taken to run to its latest onset or report.

    Example: epinfer linelist replay cases.csv --dates 2020-01-20:2020-02-10:7 --out replay
    """
    from epinfer import linelist
    from epinfer.linelist.replaying import parse_dates

    _check_destination(out, overwrite, "replay")
    model = read_model(context)
    undated = not (context.params["complete"] or context.params["as_of"])
    cases = read_cases(context, **({"complete": True} if undated else {}))
    if undated:
        cases = cases.until(max(cases.latest_date, parse_dates(dates)[-1]))
    _introduce(cases)
    reading = options.chosen(context, ["sheet"], options.spelling_options)
    stops = _control(control, cases, file, **reading)
    with shown() as progress:
        made = linelist.replay(
            model,
            cases,
            dates,
            scenario=scenario,
            horizon=horizon,
            control=stops,
            seed=seed,
            progress=progress,
            **sampler_settings(context),
        )
    _finish(made, out, overwrite, not no_report)


@app.command()
@options.takes(shared.model_options)
def simulate(
    context: typer.Context,
    days: Annotated[int, Option(help="Days from the first onset to the cut-off.", min=1)],
    out: options.OutFile,
    start: Annotated[str, Option(metavar="DATE", help="The first onset.")] = "2020-01-01",
    max_cases: Annotated[int, Option(help="Stop on the day that reaches this size.", min=1)] = 2000,
    window: Annotated[int, Option(help="Days in an exposure window; 0 for none.", min=0)] = 1,
    seed: options.Seed = None,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Simulate an outbreak as a line list. Unset parameters are drawn from their priors.

    Example: epinfer linelist simulate --priors short --set log_R_init=0.7 --days 40 --out cases.csv
    """
    from epinfer import linelist
    from epinfer.tables import check_file_destination

    check_file_destination(out, overwrite)
    named = options.pairs("--set", context.params["settings"])
    outbreak = linelist.simulate_outbreak(
        read_model(context),
        named,
        days=days,
        seed=seed,
        start=start,
        max_cases=max_cases,
        window=window,
    )
    outbreak.save(out, overwrite)
    print(outbreak)
    print(", ".join(f"{name}={value:.4g}" for name, value in outbreak.values.items()))
    prompt = "" if "report" in outbreak.table else " --report-delay none"
    note(f"Fit it with: epinfer linelist fit {out} --as-of {outbreak.as_of}{prompt} --out DIR")


def _introduce(cases: Cases) -> None:
    """Say what was read, with the ids that a result's own notes leave out."""
    nameless = cases.remarks(cases.show_ids)
    note("\n".join([cases.overview(), *(x for x in cases.remarks() if x not in nameless)]))


def _control(text: str | None, cases: Any, table: Path | None, **reading: Any) -> Any:
    """Read --control as a date, or as each case's date from a column."""
    from epinfer.linelist.reading import dates_by_case

    if text is None or text.strip()[:1].isdecimal():
        return text
    if table is None:
        raise InputError(f"Name the table that has the column '{text}' with --cases FILE.")
    return dates_by_case(table, text, cases, **reading)


def _check_destination(out: Path, overwrite: bool, kind: str) -> None:
    from epinfer.linelist.forecasting import FILES
    from epinfer.results import check_destination

    check_destination(out, overwrite, FILES, kind)


def _finish(made: Forecast, out: Path, overwrite: bool, report: bool) -> None:
    from epinfer.results.diagnostics import LAYOUT

    made.save(out, overwrite, report)
    conclude(out, made, f"{made.headline}:\n{made.brief.to_string(**LAYOUT)}")
