"""What the count-model benchmarks share: where the inputs and peers are, and how to run them."""

import argparse
import json
import os
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
CASES = {
    "sir": ("sir/reports.csv", None, {"beta": 2, "gamma": 1}, 10_000),
    "sir_large": ("sir/reports_large.csv", None, {"beta": 2, "gamma": 1}, 10_000),
    "london_measles": ("london/cases.csv", "london/covariates.csv", {}, 5_000),
}


def parser(description):
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--inputs", type=Path, default=HERE.parents[1] / "shared")
    options.add_argument("--cores", type=int, default=os.cpu_count())
    options.add_argument("--pypomp", metavar="PYTHON", help="an interpreter that has pypomp")
    options.add_argument("--pomp", metavar="RSCRIPT", help="an Rscript that has pomp")
    return options


def run_peer(program, script, *arguments):
    """The JSON line that a peer's script ends with."""
    command = [program, HERE / "peers" / script, *map(str, arguments)]
    return json.loads(subprocess.check_output(command, text=True).splitlines()[-1])


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
