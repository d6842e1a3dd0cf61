"""The Epuyén outbreak in epinfer, Stan and NumPyro: a first fit, and refits to new data."""

import json
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from harness import HERE, markdown, table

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
    cases = pd.read_csv(file, dtype={"patient_id": str, "source_case": str}, parse_dates=dates)
    cases = cases[~cases.patient_id.str.endswith("_alt")].reset_index(drop=True)
    cases["source_case"] = cases.source_case.str.split("/").str[0]
    yield cases
    for seed in range(count):
        moves = np.random.default_rng(seed).integers(-1, 2, len(cases)) * (cases.Z == 0)
        yield cases.assign(onset_date=cases.onset_date + pd.to_timedelta(moves, "D"))


def peer_data(cases):
    def days(column):
        return (column - pd.Timestamp(FIRST_KNOT)).dt.days.to_numpy(float)

    onset, start = days(cases.onset_date), days(cases.exposure_lower)[1:]
    weeks = np.clip(onset / 7, 0, KNOTS - 1)
    week = np.minimum(weeks.astype(int), KNOTS - 2)
    arrays = {
        "onset_day": onset,
        "exposure_start": start,
        "exposure_width": days(cases.exposure_upper)[1:] + 1 - start,
        "source": pd.Index(cases.patient_id).get_indexer(cases.source_case[1:]) + 1,
        "offspring": cases.Z.to_numpy(),
        "week": week + 1,
        "along_week": weeks - week,
        "slope": ((onset >= 0) & (onset < 7 * (KNOTS - 1))) / 7,
    }
    return {"cases": len(cases), "knots": KNOTS} | {k: v.tolist() for k, v in arrays.items()}


def timed(function, *arguments, **options):
    began = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - began


def run(*command):
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def ours(file, seed, cores):
    model = ei.LineListModel(priors="andes", knots=f"{FIRST_KNOT}:{LAST_KNOT}")
    cases = ei.read_linelist(file, complete=True)
    fit, seconds = timed(ei.fit, model, cases, seed=seed, threads=cores, progress=False)
    draws = np.stack([fit.posterior[name] for name in NAMES], -1)
    return draws, seconds, fit.sample_stats["diverging"].sum()


def build_stan(cmdstan, folder, name="linelist"):
    shutil.copy(HERE / f"peers/{name}.stan", folder)
    return timed(run, "make", "-C", cmdstan, "STANCFLAGS=--O1", folder / name)[1]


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


def numpyro(bench, files, warmup):
    """The fits, and the seconds from the process's start to the end of the first."""
    script = HERE / "peers/linelist_numpyro.py"
    done = bench.process(bench.peer("numpyro"), script, bench.cores, warmup, *files)
    draws = [np.load(file.with_suffix(".numpyro.npy")) for file in files]
    fits = list(zip(draws, done.result["seconds"], done.result["divergences"], strict=True))
    return fits, done.seconds - sum(done.result["seconds"][1:])


def measure(bench, source):
    """For each tool, its name, its fits and the seconds of its first."""
    lists, files, cores = [], [], bench.cores
    for i, cases in enumerate(variants(source, bench.size(3, 1))):
        lists.append(bench.work / f"{i}.csv")
        files.append(bench.work / f"{i}.json")
        cases.to_csv(lists[i], index=False)
        files[i].write_text(json.dumps(peer_data(cases)))
    first = bench.python(FIRST_FIT, lists[0], cores, cache=bench.folder()).seconds
    yield "epinfer", [ours(file, seed, cores) for seed, file in enumerate(lists)], first
    compiling = build_stan(bench.peer("cmdstan"), bench.work)
    for warmup in bench.size((DEFAULT_WARMUP, SHORT_WARMUP), (SHORT_WARMUP,)):
        fits = [stan(file, seed, cores, warmup) for seed, file in enumerate(files)]
        yield f"Stan, warm-up of {warmup:,}", fits, compiling + fits[0][1]
        yield f"NumPyro, warm-up of {warmup:,}", *numpyro(bench, files, warmup)


def peers(bench):
    source = bench.input("data/epuyen/linelist.csv")
    bench.peer("cmdstan"), bench.peer("numpyro")
    speeds, moments = [], []
    for name, fits, first in measure(bench, source):
        sizes = np.array([convergence(draws).ess_bulk.min() for draws, _, _ in fits[1:]])
        seconds = np.array([fit[1] for fit in fits[1:]])
        medians = (float(np.median(x)) for x in (seconds, sizes, sizes / seconds))
        speeds.append((name, first, *medians, int(sum(fit[2] for fit in fits))))
        pooled = np.concatenate([fit[0] for fit in fits]).reshape(-1, len(NAMES)).T
        moments.append((name, *(f"{x.mean():.2f} ({x.std():.2f})" for x in pooled)))
    best = max(row[4] for row in speeds[1:])
    return markdown(
        f"""Each tool draws 4 chains of 1,000 on the Epuyén outbreak, of 34 cases. A first fit runs
        from a new process to the draws, with nothing compiled. A refit is to the list with onsets
        moved, and counts warm-up; the table gives medians of three. Effective draws are the least
        bulk effective size of the seven parameters. Both peers default to a warm-up of 1,000.
        epinfer's refits give {speeds[0][4] / best:.1f} times the best peer's rate.""",
        table(
            ("Tool", "First fit, s", "Refit, s", "Effective draws", "A second", "Divergences"),
            speeds,
        ),
        "The posterior means (and sds), over all the fits:",
        table(("Tool", *(f"`{name}`" for name in NAMES)), moments),
    )
