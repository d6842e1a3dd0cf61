"""`epinfer simulate`."""

import datetime
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any

from typer import Context, Option

import epinfer as ei
from epinfer.cli import counts, options
from epinfer.cli.console import note
from epinfer.errors import InputError

TIMES_HELP = (
    "FIRST:LAST, FIRST:LAST:STEP or a list such as 7,14,21. Between dates, STEP is in days."
)


@options.takes(counts.model_options, counts.row_options, counts.covariate_options)
def simulate(
    context: Context,
    model: counts.ModelFile,
    times: Annotated[str, Option(help=TIMES_HELP, show_default=False)],
    out: options.OutFile,
    overwrite: options.Overwrite = False,
    settings: options.Set = None,
    n: Annotated[int, Option("--n", help="How many outbreaks.", min=1)] = 1,
    reproduction: Annotated[
        bool, Option("--reproduction", help="Add the reproduction numbers that the model implies.")
    ] = False,
    seed: options.Seed = None,
    threads: options.Threads = None,
    device: options.Device = "cpu",
) -> None:
    """Simulate outbreaks. Parameters without a value are drawn from their priors.

    Example: epinfer simulate sir.toml --times 1:20 --set beta=2 --set gamma=1 --out outbreak.csv
    """
    from epinfer.tables import check_file_destination, write_csv

    check_file_destination(out, overwrite)
    read = counts.read_model(context)
    chosen = options.chosen(context, counts.row_options, ("n", "seed", "threads", "device"))
    chosen["reproduction"] = reproduction
    chosen["gaps"] = counts.gap_meanings(chosen.get("gaps"), read)
    frame = ei.simulate(
        read, parse_times(times), covariates=counts.read_covariates(context), **chosen
    )
    write_csv(frame, out, overwrite)
    for warning in frame.attrs["warnings"]:
        note(f"Note: {warning}")
    note(f"Wrote {len(frame):,} rows to {out} (seed {frame.attrs['seed']})")


def parse_times(text: str) -> list[Any]:
    """Expand --times. Decimal arithmetic keeps 0.1:0.3:0.1 to three round values."""
    from epinfer.series.time.grid import MOST_ROWS

    try:
        if ":" not in text:
            return [_plain(_time(item)) for item in text.split(",")]
        first, last, *rest = map(_time, text.split(":"))
        (step,) = rest or [Decimal(1)]
        if isinstance(first, datetime.date) and step == int(step):
            step = datetime.timedelta(days=int(step))
        steps = int((last - first) // step)
        if last < first or steps < 0:
            raise ValueError
    except (ValueError, TypeError, ArithmeticError):
        raise InputError(f"--times cannot be '{text}'. Give {TIMES_HELP}") from None
    if steps >= MOST_ROWS:
        raise InputError(f"--times is limited to {MOST_ROWS:,} times.")
    return [_plain(first + k * step) for k in range(steps + 1)]


def _time(text: str) -> Any:
    try:
        return Decimal(text)
    except InvalidOperation:
        return datetime.date.fromisoformat(text.strip())


def _plain(time: Any) -> Any:
    return float(time) if isinstance(time, Decimal) else time
