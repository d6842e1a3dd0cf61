"""`epinfer loglik`."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import epinfer as ei
from epinfer.cli import counts, options
from epinfer.cli.console import note


@options.takes(counts.model_options, counts.table_options)
def loglik(
    context: typer.Context,
    model: counts.ModelFile,
    data: counts.DataFile,
    settings: options.Set = None,
    particles: Annotated[int, Option(help="Particles in each filter.", min=1)] = 2000,
    replicates: Annotated[int, Option(help="Filters to combine.", min=1)] = 8,
    as_json: options.Json = False,
    out: Annotated[
        Path | None, Option(help="CSV for each time's log-likelihood, ESS and filtered states.")
    ] = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = None,
    threads: options.Threads = None,
    device: options.Device = "cpu",
    scheduler: options.Scheduler = None,
) -> None:
    """Estimate the log-likelihood at given parameter values.

    Example: epinfer loglik sir.toml reports.csv --set beta=2 --set gamma=1
    """
    from epinfer.tables import check_file_destination, write_csv

    if out:
        check_file_destination(out, overwrite)
    effort = options.chosen(context, ("particles", "replicates", "seed", "threads", "device"))
    result = ei.pfilter(*counts.read_inputs(context), executor=options.cluster(scheduler), **effort)
    if out:
        write_csv(result.table, out, overwrite)
    for warning in result.warnings:
        note(f"Note: {warning}")
    if not as_json:
        print(result.headline)
        return
    record = {
        "log_likelihood": result.log_likelihood,
        "se": result.se if math.isfinite(result.se) else None,
        "seconds": result.seconds,
        "particles": particles,
        "replicates": replicates,
        "seed": result.seed,
        "warnings": result.warnings,
    }
    # JSON has no infinity, but parsers read a number this large as one.
    print(json.dumps(record).replace("-Infinity", "-1e999", 1))
