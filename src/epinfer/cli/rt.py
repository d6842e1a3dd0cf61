"""`epinfer rt`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

import epinfer as ei
from epinfer.cli import console, counts, options
from epinfer.cli.options import Count, Number, Text, Texts, option, reading

_READING = {
    name: kind
    for name, kind in counts.table_options.items()
    if name not in ("covariates", "cumulative_column")
} | {
    "column": reading(Texts, "cases=NAME", "The column of counts; none in a line list."),
    "impossible": reading(Text, "drop", "Leave out cases reported before their own date."),
    "outliers": reading(Text, "drop|keep", "Leave out, or fit, a count that may be a backlog."),
}
_SAMPLING = {
    "chains": option("Sampling", Count, "N", "Chains."),
    "warmup": option("Sampling", Count, "N", "Warm-up draws a chain."),
    "draws": option("Sampling", Count, "N", "Draws a chain. Default: until converged."),
    "target_ess": option("Sampling", Number, "N", "Least effective size. Default: 1000."),
    "target_accept": option("Sampling", Number, "P", "The acceptance rate to tune for."),
    "max_seconds": option("Sampling", Number, "S", "Time budget."),
}
_GENERATION = 'In days, as in "Gamma(mean=5, sd=2)". An argument may be a prior.'
_DELAY = "From infection to the date of a count, in days. Repeat it for delays that add up."


def _column(text: str) -> Any:
    return Option(metavar="COLUMN", help=text)


@options.takes(_SAMPLING, _READING)
def rt(
    context: Context,
    data: Annotated[Path, Argument(metavar="DATA", help="Daily or weekly counts, or a line list.")],
    generation: Annotated[str, Option(metavar="DIST", help=_GENERATION, show_default=False)],
    out: options.Out,
    delay: Annotated[list[str] | None, Option(metavar="DIST", help=_DELAY)] = None,
    horizon: Annotated[
        int | None, Option(help="Rows to forecast. Default: 14 days or 4 weeks.")
    ] = None,
    reported: Annotated[str | None, _column("When each row's cases became known.")] = None,
    released: Annotated[str | None, _column("The date of each version of the series.")] = None,
    as_of: Annotated[
        str | None, Option(metavar="DATE", help="Use only what was known then.")
    ] = None,
    by: Annotated[str | None, _column("Fit each place alone.")] = None,
    pool: Annotated[str | None, _column("Fit the places together.")] = None,
    settings: options.Set = None,
    overwrite: options.Overwrite = False,
    no_report: options.NoReport = False,
    seed: options.Seed = None,
    threads: options.Threads = None,
) -> None:
    """Estimate R(t), with a nowcast and a forecast, from counts or a line list.

    Example: epinfer rt cases.csv --generation "Gamma(mean=5, sd=2)" --delay 7 --out results
    """
    from epinfer.renewal.counts import reading_model

    own = ("horizon", "reported", "released", "as_of", "by", "pool", "seed", "threads")
    chosen = options.chosen(context, _SAMPLING, _READING, own)
    chosen |= {
        "columns": options.pairs("--column", chosen.pop("column", None)),
        "where": options.wanted_rows(context),
        "gaps": counts.gap_meanings(chosen.get("gaps"), reading_model()),
        "parameters": options.pairs("--set", settings),
    }
    chosen |= {"out": out, "overwrite": overwrite, "report": not no_report}
    result = ei.rt(data, generation, delay or (), **chosen)
    for group, fit in result.items() if isinstance(result, ei.GroupFits) else [("", result)]:
        console.note(f"{group}: " * bool(by) + fit.model["rt"]["read"])
    latest = result.outputs.get("latest")
    shown = (
        "" if latest is None else latest.drop(columns=latest.filter(regex="^(low|upp)er_[59]0$"))
    )
    console.conclude(out, result, shown, "The latest R:\n")
