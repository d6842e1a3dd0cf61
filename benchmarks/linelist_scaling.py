"""How a line-list fit grows with the cases: a gradient's cost, then whole fits of 2,000."""

import math
import os
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import jax
from common import parser, print_row
from linelist_studies import SHORT, outbreaks

import epinfer as ei
from epinfer.linelist.density import log_density
from epinfer.linelist.problem import prepare

VALUES = SHORT | {"log_R_init": math.log(1.4), "sigma_rw": 0.05, "phi_inv_sqrt": 0.7}
SIZES = (250, 1000, 4000, 16_000)


def outbreak(size, window=1):
    model = ei.LineListModel()
    return next(outbreaks(model, VALUES, size, 1, days=200, max_cases=size, window=window))


def gradient_seconds(cases):
    problem = prepare(ei.LineListModel(), cases)
    with jax.enable_x64(True):
        gradient = jax.jit(jax.grad(partial(log_density, problem.structure)))
        arguments = jax.device_put((problem.start, problem.data))
        return min(
            timeit.repeat(lambda: gradient(*arguments).block_until_ready(), number=1, repeat=50)
        )


def gradients(args):
    print_row("Cases", "Complete, ns a case", "As of a date", "As of a date, no exposure windows")
    for size in SIZES:
        found = outbreak(size)
        lists = (
            ei.read_linelist(found.table, complete=True),
            found.cases(),
            outbreak(size, 0).cases(),
        )
        print_row(len(found.table), *(f"{gradient_seconds(x) / len(x) * 1e9:.0f}" for x in lists))


def fits(args):
    """The whole command, with default settings and nothing compiled."""
    print_row("List", "Cases", "Seconds", "Peak GB", "R-hat", "Least effective", "Exit status")
    found = outbreak(2000, args.window)
    for when in (["--as-of", str(found.as_of)], ["--complete"]):
        with tempfile.TemporaryDirectory() as name:
            folder, began = Path(name), time.perf_counter()
            found.save(folder / "cases.csv")
            command = [Path(sys.executable).with_name("epinfer"), "linelist", "fit", "cases.csv"]
            options = [*when, "--seed", "1", "--threads", str(args.cores), "--out", "fit"]
            environment = os.environ | {"EPINFER_CACHE": str(folder / "cache")}
            child = subprocess.Popen(
                command + options, cwd=folder, env=environment, stdout=sys.stderr
            )
            _, status, usage = os.wait4(child.pid, 0)
            seconds, checks = time.perf_counter() - began, ei.load(folder / "fit").diagnostics
        cost = f"{seconds:.0f}", f"{usage.ru_maxrss / 1e6:.2f}"
        quality = f"{checks['r_hat']:.3f}", f"{checks['ess_bulk']:,.0f}"
        print_row(when[0], len(found.table), *cost, *quality, os.waitstatus_to_exitcode(status))


def main():
    studies = {study.__name__: study for study in (fits, gradients)}
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", choices=studies, default=list(studies))
    options.add_argument("--window", type=int, default=1, help="days in an exposure window")
    args = options.parse_args()
    for name in args.only:
        studies[name](args)


if __name__ == "__main__":
    main()
