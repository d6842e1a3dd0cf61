"""`epinfer compare`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import epinfer as ei
from epinfer.cli import options
from epinfer.cli.studies import Plot, figure_to


def compare(
    a: Annotated[Path, Argument(help="A fit's folder, or a table of draws.")],
    b: Annotated[Path, Argument(help="Another.")],
    parameter: Annotated[
        list[str] | None, Option(help="Compare only this one. Repeatable. Default: all shared.")
    ] = None,
    as_json: options.Json = False,
    plot: Plot = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
) -> None:
    """Measure how two posteriors differ.

    Example: epinfer compare by-pmcmc by-npe
    """
    draw = figure_to(plot, overwrite)
    result = ei.compare(a, b, parameters=parameter, seed=seed)
    record = {name: getattr(result, name) for name in ("c2st", "c2st_se", "verdict", "warnings")}
    rows = json.loads(result.summary().to_json(orient="records", double_precision=15))
    print(json.dumps(record | {"parameters": rows}) if as_json else result)
    draw(result)
