"""Models with dimensions and delays: their compiling, their filters, and the peers'."""

import json
import time

import numpy as np
from filters import FILTERS, TARGET, timed_filters
from harness import HERE, figure, markdown, table, verdict

import epinfer as ei
from epinfer.engine.filter.bootstrap import Filters
from epinfer.series import prepare

AGES_TRUTH = {"q": 0.04, "seeds": 1e-4, "k": 20, "rho": np.linspace(0.1, 0.4, 16).tolist()}
PEER_SCRIPTS = {"dust2": "dust2_ages.R", "pypomp": "pypomp_ages.py"}
WEEKS, PARTICLES, MOST_EXPONENT = 8, 1024, 1.1
FIRST_FILTER = """
import json, sys
import epinfer as ei
with open(sys.argv[1]) as file:
    ei.pfilter(ei.Model(**json.load(file)), sys.argv[2], particles=32, threads=1)
"""


def large(regions):
    """16 ages and 3 vaccine states in some regions, of which each has the same people."""
    ages = np.arange(16)
    contacts = 0.3 + np.exp(-np.abs(np.subtract.outer(ages, ages)))
    return ei.Model(
        dt=0.5,
        dimensions={"age": ages, "dose": ["none", "one", "two"], "region": range(regions)},
        parameters={
            "contacts": {"values": contacts / contacts.sum(axis=1).mean(), "by": ["age", "age"]},
            "travel": {"values": 0.9 * np.eye(regions) + 0.1 / regions, "by": ["region", "region"]},
            "N": {"values": 60_000, "by": ["age", "region"]},
            "protection": {"values": [0, 0.4, 0.7], "by": "dose"},
        },
        initial={
            "I": {"values": 20, "by": ["age", "dose", "region"]},
            "E": "I",
            "S": "N / 3 - E - I",
            "R": 0,
        },
        define={"force": "0.6 * (travel @ (contacts @ (sum(I, dose) / N)))"},
        flows={
            "infection": {"from": "S", "to": "E", "per_capita": "force * (1 - protection)"},
            "vaccination": {"from": "S", "along": "dose", "per_capita": 0.005},
            "onset": {"from": "E", "to": "I", "mean": 3, "stages": 2},
            "recovery": {"from": "I", "to": "R", "mean": 4},
            "waning": {"from": "R", "to": "S", "mean": 200},
        },
        observe={"cases": "NegBinomial(0.2 * mean(sum(onset, dose), region) + 0.1, 20)"},
    )


def large_counts(folder):
    model = large(1)
    run = ei.simulate(model, range(7, 7 * WEEKS + 1, 7), seed=1)
    run[["time", *model.dynamics.columns]].to_csv(file := folder / "large.csv", index=False)
    return file


def compiling(bench, jobs):
    rows = []
    for label, (model, counts, most) in jobs.items():
        (file := bench.work / "model.json").write_text(json.dumps(model.to_dict()))
        cache = bench.folder()
        cold, warm = (bench.python(FIRST_FILTER, file, counts, cache=cache).seconds for _ in "ab")
        rows.append((label, cold, warm, f"{most} s: {verdict(cold < most)}"))
    return table(("Model", "Cold, s", "Warm, s", "Target"), rows)


def filter_seconds(model, counts, clock=time.perf_counter):
    """The least of three filters on one core."""
    problem, times = prepare(model, counts), []
    filters, theta = Filters(problem, threads=1), problem.parameters.complete({}, 1)
    for key in range(3):
        began = clock()
        filters.run(theta, PARTICLES, np.array([key], np.uint64))
        times.append(clock() - began)
    return min(times)


def scaling(bench, counts):
    rows = []
    for regions in bench.size((1, 3, 10, 30), (1, 2)):
        structure = (model := large(regions)).structure
        flows, seconds = structure.size(*structure.flows), filter_seconds(model, counts)
        rows.append((regions, flows, seconds, 1e9 * seconds / (flows * PARTICLES * 14 * WEEKS)))
    exponent = np.polyfit(*np.log([row[1:3] for row in rows]).T, 1)[0]
    met = verdict(exponent <= MOST_EXPONENT)
    return (
        f"""The larger model's filter, with {PARTICLES:,} particles for {WEEKS} weeks on one core,
        and its two matrix products included. Its time goes as the flows to the power
        {exponent:.2f}; the target is at most {MOST_EXPONENT}: {met}.""",
        table(("Regions", "Flows", "Seconds", "Nanoseconds a flow, particle and step"), rows),
    )


def race(bench, model, counts):
    sizes, folder = (bench.size(1_000, 50), FILTERS, bench.cores), bench.input("data")
    runs = {"epinfer": timed_filters((model, ei.read_counts(counts)), *sizes)}
    for name, script in PEER_SCRIPTS.items():
        runs[name] = bench.peer_job(name, script, "filter", "ages", folder, *sizes)
    ours, *peers = (run["seconds"] for run in runs.values())
    rows = [
        (name, run["seconds"], f"{run['seconds'] / ours:.1f}", _mean(run["replicates"]))
        for name, run in runs.items()
    ]
    met = verdict(min(peers) >= TARGET * ours)
    return (
        f"""{FILTERS} filters of {sizes[0]:,} particles on `ages.toml`, shared among all the cores.
        dust2's model is C++, compiled for this processor with `-O3 -ffast-math`. pypomp's is
        vectorised, in float32 with its approximate samplers. A plain NumPy filter gives
        -2436.19 ± 0.03. The target is {TARGET}x the faster peer: {met}.""",
        table(("Tool", "Seconds", "Times epinfer's", "Log-likelihood"), rows),
    )


def wave(bench):
    truth = json.loads(bench.input("data/wave/truth.json").read_text())
    days = [name for name in truth if name.startswith("w_")]
    short = {x: truth[x] for x in truth if x not in days} | {"w": [1, *map(truth.get, days)]}
    counts, rows = ei.read_counts(bench.input("data/wave/counts.csv")), []
    for name, values in ("wave.toml", truth), ("wave_short.toml", short):
        file = HERE.parent / "tests" / "reference" / name
        model, lines = ei.Model.from_file(file), len(file.read_text().splitlines())
        run = timed_filters((model, counts, values), bench.size(5_000, 100), FILTERS, bench.cores)
        rows.append(
            (f"`{name}`", lines, len(model.fitted), _mean(run["replicates"]), run["seconds"])
        )
    return (
        f"""One wave, written with chains of compartments and then with delays and a weekday effect.
        The data come from the first. The second takes {figure(rows[1][-1] / rows[0][-1])} times as
        long to filter, as each particle carries a value for every step of its longest delay.""",
        table(("Model", "Lines", "Parameters", "Log-likelihood at the truth", "Seconds"), rows),
    )


def section(bench):
    for name in PEER_SCRIPTS:
        bench.peer(name)
    ages = ei.Model.from_file(bench.input("models/ages.toml")).with_parameters(AGES_TRUTH)
    cases, counts = bench.input("data/ages/cases.csv"), large_counts(bench.work)
    jobs = {
        "`ages.toml`: 16 ages": (ages, cases, 10),
        "16 ages, 3 vaccine states and 10 regions": (large(10), counts, 30),
    }
    return markdown(
        "From the start of Python to the end of a first, tiny filter:",
        compiling(bench, jobs),
        *race(bench, ages, cases),
        *scaling(bench, counts),
        *wave(bench),
    )


def _mean(logs):
    """The log of the filters' mean likelihood, with its standard error."""
    ratios = np.exp(np.subtract(logs, max(logs)))
    error = ratios.std(ddof=1) / ratios.mean() / len(logs) ** 0.5
    return f"{max(logs) + np.log(ratios.mean()):.2f} ± {error:.2f}"
