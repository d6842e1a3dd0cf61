"""The commands of `epinfer linelist`, apart from its studies."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import epinfer as ei
from epinfer.cli import linelist_options as shared
from epinfer.cli import options
from epinfer.cli.console import conclude, note
from epinfer.cli.linelist_options import read_cases, read_model
from epinfer.errors import InputError
from epinfer.system.progress import shown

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


@options.takes(shared.list_options, shared.model_options, shared.fit_options)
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
    from epinfer.linelist.results.headline import headline
    from epinfer.results import check_destination

    check_destination(out, overwrite)
    model, cases = read_model(context), read_cases(context)
    _introduce(cases)
    settings = options.chosen(context, shared.fit_options)
    result = ei.fit(model, cases, seed=seed, states=not no_states, **settings)
    result.save(out, overwrite, not no_report)
    lines = headline(result)
    conclude(out, result, result.brief, "\n".join([*lines, "\n"]) * bool(lines))


@options.takes({"sheet": options.Sheet}, options.spelling_options)
def forecast(
    context: typer.Context,
    folder: Annotated[Path, Argument(metavar="DIR", help="A fit made with --as-of.")],
    out: options.Out,
    scenario: Scenario = "all",
    horizon: Horizon = 28,
    control: Control = None,
    cases: Annotated[
        Path | None, Option(help="The table with the --control column, if not beside DIR.")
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
    from epinfer.linelist.results.stored import fitted_file
    from epinfer.results import load

    _check_destination(out, overwrite, "forecast")
    fitted = load(folder)
    stops = _control(context, ei.linelist.restore(fitted)[1], cases or fitted_file(fitted, folder))
    chosen = options.chosen(context, ("scenario", "horizon", "paths", "seed", "threads"))
    made = ei.linelist.forecast(fitted, control=stops, **chosen)
    _finish(made, out, overwrite, not no_report)


@options.takes(shared.list_options, shared.model_options, shared.fit_options)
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
    from epinfer.linelist.replaying import parse_dates

    _check_destination(out, overwrite, "replay")
    model = read_model(context)
    undated = not (context.params["complete"] or context.params["as_of"])
    cases = read_cases(context, **({"complete": True} if undated else {}))
    if undated:
        cases = cases.until(max(cases.latest_date, parse_dates(dates)[-1]))
    _introduce(cases)
    stops = _control(context, cases, file)
    chosen = options.chosen(context, shared.fit_options, ("scenario", "horizon", "seed"))
    with shown() as progress:
        made = ei.linelist.replay(model, cases, dates, control=stops, progress=progress, **chosen)
    _finish(made, out, overwrite, not no_report)


@options.takes(shared.model_options)
def simulate(
    context: typer.Context,
    days: Annotated[int, Option(help="Days from the first onset to the cut-off.", min=1)],
    out: options.OutFile,
    start: Annotated[str, Option(metavar="DATE", help="The first onset.")] = "2020-01-01",
    max_cases: Annotated[int, Option(help="Stop on the day that reaches this size.", min=1)] = 2000,
    window: Annotated[int, Option(help="Days in an exposure window; 0 for none.", min=0)] = 1,
    seed: options.Seed = None,
    threads: Annotated[int | None, Option(help="An outbreak grows on one core.", min=1)] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Simulate an outbreak as a line list. Unset parameters are drawn from their priors.

    Example: epinfer linelist simulate --priors short --set log_R_init=0.7 --days 40 --out cases.csv
    """
    from epinfer.tables import check_file_destination

    check_file_destination(out, overwrite)
    named = options.pairs("--set", context.params["settings"])
    design = options.chosen(context, ("days", "seed", "start", "max_cases", "window"))
    outbreak = ei.linelist.simulate_outbreak(read_model(context), named, **design)
    outbreak.save(out, overwrite)
    print(outbreak)
    print(", ".join(f"{name}={value:.4g}" for name, value in outbreak.values.items()))
    prompt = "" if "report" in outbreak.table else " --report-delay none"
    note(f"Fit it with: epinfer linelist fit {out} --as-of {outbreak.as_of}{prompt} --out DIR")


@options.takes(shared.list_options, shared.model_options)
def check(context: typer.Context, file: shared.File) -> None:
    """Say what a line list holds, and list every problem that would stop a fit.

    Nothing is fitted or written. The exit status is 2 if there is a problem.

    Example: epinfer linelist check cases.csv
    """
    from epinfer.linelist.model.questions import refuse

    checked = ei.linelist.check(file, read_model(context), **shared.list_settings(context))
    for line in checked.preamble:
        print(line, flush=True)
    refuse(checked.problems)
    print("No problem was found.")


def _introduce(cases: ei.linelist.Cases) -> None:
    """Say what was read, with the ids that a result's own notes leave out."""
    nameless = cases.remarks(cases.show_ids)
    note("\n".join([cases.overview(), *(x for x in cases.remarks() if x not in nameless)]))


def _control(context: typer.Context, cases: ei.linelist.Cases, table: Path | None) -> Any:
    """Read --control as a date, or as each case's date from a column."""
    from epinfer.linelist.reading import dates_by_case

    if (text := context.params["control"]) is None or text.strip()[:1].isdecimal():
        return text
    if table is None:
        raise InputError(f"Name the table that has the column '{text}' with --cases FILE.")
    reading = options.chosen(context, ["sheet"], options.spelling_options)
    return dates_by_case(table, text, cases, **reading)


def _check_destination(out: Path, overwrite: bool, kind: str) -> None:
    from epinfer.linelist.forecasting import FILES
    from epinfer.results import check_destination

    check_destination(out, overwrite, FILES, kind)


def _finish(made: ei.linelist.Forecast, out: Path, overwrite: bool, report: bool) -> None:
    made.save(out, overwrite, report)
    conclude(out, made, made.brief, f"{made.headline}:\n")
