"""The Epuyén outbreak in epinfer, Stan and NumPyro: a first fit, and refits to new data.

Every fit has 4 chains of 1,000 draws. A first fit runs in a new process with nothing compiled.
A refit is to the same list with onsets moved, and counts warm-up. Its rate is the least bulk
effective sample size of the seven parameters, over the seconds taken.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from common import HERE, parser, print_row, run_peer

import epinfer as ei
from epinfer.results import convergence

NAMES = ["mu_inc", "sigma_inc", "mu_delta", "sigma_delta", "log_R_init", "sigma_rw", "phi_inv_sqrt"]
FIRST_KNOT, LAST_KNOT, KNOTS = "2018-11-12", "2019-02-04", 13
DEFAULT_WARMUP, SHORT_WARMUP = 1000, 200
FIRST_FIT = f"""
import sys
import epinfer as ei
model = ei.LineListModel(priors="andes", knots="{FIRST_KNOT}:{LAST_KNOT}")
ei.fit(model, ei.read_linelist(sys.argv[1], complete=True), seed=0, threads=int(sys.argv[2]))
"""


def variants(file, count):
    """The list itself, then copies in which cases that infected nobody fall ill a day apart."""
    dates = ["exposure_lower", "exposure_upper", "onset_date"]
    table = pd.read_csv(file, dtype={"patient_id": str, "source_case": str}, parse_dates=dates)
    table = table[~table.patient_id.str.endswith("_alt")].reset_index(drop=True)
    table["source_case"] = table.source_case.str.split("/").str[0]
    yield table
    for seed in range(count):
        moves = np.random.default_rng(seed).integers(-1, 2, len(table)) * (table.Z == 0)
        yield table.assign(onset_date=table.onset_date + pd.to_timedelta(moves, "D"))


def peer_data(table):
    def days(column):
        return (column - pd.Timestamp(FIRST_KNOT)).dt.days.to_numpy(float)

    onset, start = days(table.onset_date), days(table.exposure_lower)[1:]
    weeks = np.clip(onset / 7, 0, KNOTS - 1)
    week = np.minimum(weeks.astype(int), KNOTS - 2)
    arrays = {
        "onset_day": onset,
        "exposure_start": start,
        "exposure_width": days(table.exposure_upper)[1:] + 1 - start,
        "source": pd.Index(table.patient_id).get_indexer(table.source_case[1:]) + 1,
        "offspring": table.Z.to_numpy(),
        "week": week + 1,
        "along_week": weeks - week,
        "slope": ((onset >= 0) & (onset < 7 * (KNOTS - 1))) / 7,
    }
    return {"cases": len(table), "knots": KNOTS} | {k: v.tolist() for k, v in arrays.items()}


def timed(function, *arguments, **options):
    began = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - began


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, capture_output=True, **options)


def ours_first(file, folder, cores):
    """Seconds from a new interpreter to the draws, as for the peers."""
    environment = os.environ | {"EPINFER_CACHE": str(folder / "first")}
    return timed(run, sys.executable, "-c", FIRST_FIT, file, cores, env=environment)[1]


def ours_command(file, folder, cores):
    """Seconds for the whole command, which also writes the tables and the report."""
    command = Path(sys.executable).with_name("epinfer"), "linelist", "fit", file, "--complete"
    options = "--priors", "andes", "--knots", f"{FIRST_KNOT}:{LAST_KNOT}", "--threads", cores
    options += "--overwrite", "--seed", 0
    environment = os.environ | {"EPINFER_CACHE": str(folder / "cache")}
    return timed(run, *command, *options, "--out", folder / "fit", env=environment)[1]


def ours(file, seed, cores):
    model = ei.LineListModel(priors="andes", knots=f"{FIRST_KNOT}:{LAST_KNOT}")
    cases = ei.read_linelist(file, complete=True)
    fit, seconds = timed(ei.fit, model, cases, seed=seed, threads=cores, progress=False)
    draws = np.stack([fit.posterior[name] for name in NAMES], -1)
    return draws, seconds, fit.sample_stats["diverging"].sum()


def build_stan(cmdstan, folder):
    shutil.copy(HERE / "peers/linelist.stan", folder)
    return timed(run, "make", "-C", cmdstan, "STANCFLAGS=--O1", folder / "linelist")[1]


def stan(file, seed, cores, warmup):
    def chain(number):
        out = file.with_suffix(f".{number}.csv")
        job = "sample", f"num_warmup={warmup}", f"id={number}", "random", f"seed={seed + 1}"
        run(file.parent / "linelist", *job, "data", f"file={file}", "output", f"file={out}")
        return out

    with ThreadPoolExecutor(cores) as pool:
        files, seconds = timed(lambda: list(pool.map(chain, range(1, 5))))
    chains = [pd.read_csv(out, comment="#") for out in files]
    return np.stack([c[NAMES] for c in chains]), seconds, sum(c.divergent__.sum() for c in chains)


def numpyro(python, files, cores, warmup):
    """The fits, and the seconds from the process's start to the end of the first."""
    found, total = timed(run_peer, python, "linelist_numpyro.py", cores, warmup, *files)
    draws = [np.load(file.with_suffix(".numpyro.npy")) for file in files]
    fits = list(zip(draws, found["seconds"], found["divergences"], strict=True))
    return fits, total - sum(found["seconds"][1:])


def measure(args, folder):
    """For each tool, its name, its fits and the seconds of its first."""
    lists, files = [], []
    for i, table in enumerate(variants(args.inputs / "data/epuyen/linelist.csv", args.refits)):
        lists.append(folder / f"{i}.csv")
        files.append(folder / f"{i}.json")
        table.to_csv(lists[i], index=False)
        files[i].write_text(json.dumps(peer_data(table)))
    cold, warm = (ours_command(lists[0], folder, args.cores) for _ in range(2))
    print(f"The command takes {cold:.1f} s, and {warm:.1f} s once its code is cached.\n")
    first = ours_first(lists[0], folder, args.cores)
    yield "epinfer", [ours(file, seed, args.cores) for seed, file in enumerate(lists)], first
    compiling = args.cmdstan and build_stan(args.cmdstan, folder)
    for warmup in (DEFAULT_WARMUP, SHORT_WARMUP):
        if args.cmdstan:
            fits = [stan(file, seed, args.cores, warmup) for seed, file in enumerate(files)]
            yield f"Stan, warm-up {warmup}", fits, compiling + fits[0][1]
        if args.numpyro:
            yield f"NumPyro, warm-up {warmup}", *numpyro(args.numpyro, files, args.cores, warmup)


def main():
    options = parser(__doc__)
    options.add_argument("--cmdstan", metavar="DIR", help="a built CmdStan; needs its compiler")
    options.add_argument("--numpyro", metavar="PYTHON", help="an interpreter that has NumPyro")
    options.add_argument("--refits", type=int, default=7)
    with tempfile.TemporaryDirectory() as folder:
        results = list(measure(options.parse_args(), Path(folder)))
    print_row("Tool", "First fit, s", "Refit, s", "Effective", "A second", "Divergences")
    for name, fits, first in results:
        sizes = np.array([convergence(draws).ess_bulk.min() for draws, _, _ in fits[1:]])
        seconds = np.array([fit[1] for fit in fits[1:]])
        medians = (
            f"{np.median(seconds):.2f}",
            *(f"{np.median(x):,.0f}" for x in (sizes, sizes / seconds)),
        )
        print_row(name, f"{first:.1f}", *medians, sum(fit[2] for fit in fits))
    print("\nMeans (sds) over all the fits, which must agree:")
    print_row("Tool", *NAMES)
    for name, fits, _ in results:
        pooled = np.concatenate([fit[0] for fit in fits]).reshape(-1, len(NAMES)).T
        print_row(name, *(f"{x.mean():.3f} ({x.std():.3f})" for x in pooled))


if __name__ == "__main__":
    main()
