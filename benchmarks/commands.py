"""Whole commands, cold and warm: their time from start to end, and their peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import parser, print_row

EPINFER = Path(sys.executable).with_name("epinfer")


def timed(label, cache, *words):
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    env = os.environ | {"EPINFER_CACHE": cache}
    process = subprocess.Popen([EPINFER, *map(str, words)], env=env, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, words
    print_row(label, f"{time.perf_counter() - began:.2f}", round(usage.ru_maxrss / 1024))


def main():
    inputs = parser(__doc__).parse_args().inputs
    models, data = inputs / "models", inputs / "data"
    sir = models / "sir.toml", data / "sir/reports.csv"
    truth = "--set", "beta=2", "--set", "gamma=1"
    london = models / "london_measles.toml", data / "london/cases.csv", "--particles", 64
    london += ("--covariates", data / "london/covariates.csv")
    consett = models / "consett.toml", data / "consett/cases.csv"
    print_row("Command", "Seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        timed("`--help`", first, "--help")
        timed("`loglik`, London, empty cache", first, "loglik", *london)
        timed("`loglik`, SIR, empty cache", second, "loglik", *sir, *truth)
        timed("`loglik`, SIR, again", second, "loglik", *sir, *truth)
        timed("`loglik`, London as a further model", second, "loglik", *london)
        million = "loglik", *sir, *truth, "--particles", 10**6, "--replicates", 1
        timed("`loglik`, SIR, a million particles, first time", second, *million)
        timed(
            "`fit`, SIR, with its report", second, "fit", *sir, "--seed", 1, "--out", f"{first}/sir"
        )
        timed(
            "`fit`, Consett, with its report",
            second,
            "fit",
            *consett,
            "--seed",
            1,
            "--out",
            f"{first}/consett",
        )


if __name__ == "__main__":
    main()
