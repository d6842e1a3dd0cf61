"""The particle filter beside pomp and pypomp, and on a cluster."""

import time

import numpy as np
from harness import figure, markdown, table, verdict
from scipy.special import logsumexp
from shapes import SHAPES

import epinfer as ei

# A reference model's data, covariates, parameters and particles.
CASES = {
    "sir": ("sir/reports.csv", None, {"beta": 2, "gamma": 1}, 10_000),
    "sir_large": ("sir/reports_large.csv", None, {"beta": 2, "gamma": 1}, 10_000),
    "london_measles": ("london/cases.csv", "london/covariates.csv", {}, 5_000),
    "consett": (
        "consett/cases.csv",
        None,
        {"beta": 3.629251, "eta": 0.6125641, "rho": 0.0556942},
        10_000,
    ),
}
HEADLINE = {
    "sir": "SIR among 1,000",
    "sir_large": "SIR among a million",
    "london_measles": "London measles",
}
OTHERS = {
    "erlang": ("Erlang SEIR, 365 rows of 3 columns", 2_000),
    "ages": ("8 age groups, 48 flows, 100 rows", 2_000),
    "nation": ("SIR among 300 million, 30 rows", 10_000),
    "ricker": ("Ricker, 50 rows", 10_000),
    "linear_5000": ("Linear Gaussian, 5,000 rows", 1_000),
}
FILTERS, TARGET, TARGET_ON_ONE_CORE = 8, 4, 10
TOOLS = "epinfer", "pypomp", "pomp"


def reference(bench, name):
    """A reference model, with its counts and parameters."""
    data, covariates, values, _ = CASES[name]
    covariates = covariates and bench.input(f"data/{covariates}")
    counts = ei.read_counts(bench.input(f"data/{data}"), covariates=covariates)
    return ei.Model.from_file(bench.input(f"models/{name}.toml")), counts, values


def timed_filters(job, particles, replicates, threads, **options):
    """As the peers time themselves: after a first call, the median of seven, or of 2 s of them."""
    options |= {"particles": particles, "replicates": replicates, "threads": threads}
    ei.pfilter(*job, seed=0, **options)
    seconds = []
    while len(seconds) < 7 and sum(seconds) < 2:
        began = time.perf_counter()
        result = ei.pfilter(*job, seed=1, **options)
        seconds.append(time.perf_counter() - began)
    return {"seconds": np.median(seconds), "replicates": result.replicates}


def race(bench, name, job, folder, particles, script):
    sizes = bench.size(particles, particles // 20), FILTERS, bench.cores
    return {
        "epinfer": timed_filters(job, *sizes),
        "pypomp": bench.peer_job("pypomp", script, "filter", name, folder, *sizes),
        "pomp": bench.peer_job("pomp", "pomp_models.R", "filter", name, folder, *sizes),
    }


def speed_table(races):
    rows = []
    for (label, particles), runs in races.items():
        ours, *peers = (runs[tool]["seconds"] for tool in TOOLS)
        cells = (f"{figure(seconds)} ({seconds / ours:.1f}x)" for seconds in peers)
        rows.append((label, particles, ours, *cells, verdict(min(peers) >= TARGET * ours)))
    target = f"{TARGET}x the faster peer"
    return table(("Model", "Particles", *(f"{tool}, s" for tool in TOOLS), target), rows)


def accuracy_table(races):
    rows = []
    for (label, _), runs in races.items():
        values = np.array([runs[tool]["replicates"] for tool in TOOLS])
        means, sds = values.mean(axis=1), values.std(axis=1, ddof=1)
        gaps = np.abs(means[1:] - means[0]) / np.hypot(sds[1:], sds[0]) * FILTERS**0.5
        cells = (f"{mean:.2f} ({sd:.2f})" for mean, sd in zip(means, sds, strict=True))
        rows.append((label, *cells, f"{gaps.max():.1f}"))
    return table(("Model", *TOOLS, "Largest gap from epinfer, in standard errors"), rows)


def one_core_table(bench, jobs):
    rows = []
    for name, job in jobs.items():
        particles, filters = CASES[name][3], 1 if name == "london_measles" else FILTERS
        sizes = bench.size(particles, particles // 20), filters, 1
        ours = timed_filters(job, *sizes)["seconds"]
        theirs = bench.peer_job(
            "pomp", "pomp_models.R", "filter", name, bench.input("data"), *sizes
        )
        ratio = theirs["seconds"] / ours
        cell = f"{figure(theirs['seconds'])} ({ratio:.1f}x)"
        rows.append((HEADLINE[name], filters, ours, cell, verdict(ratio >= TARGET_ON_ONE_CORE)))
    return table(("Model", "Filters", "epinfer, s", "pomp, s", f"{TARGET_ON_ONE_CORE}x pomp"), rows)


def consett(bench):
    def estimate(run):
        logs = np.array(run["replicates"])
        mean = logsumexp(logs) - np.log(len(logs))
        return f"{mean:.2f} ± {np.exp(logs - mean).std(ddof=1) / len(logs) ** 0.5:.2f}"

    sizes = CASES["consett"][3], bench.size(32, 2), bench.cores
    ours = timed_filters(reference(bench, "consett"), *sizes)
    theirs = bench.peer_job(
        "pomp", "pomp_models.R", "filter", "consett", bench.input("data"), *sizes
    )
    return f"""For measles in Consett, King and Ionides give -104.27 ± 0.03 at their estimate. From
        {sizes[1]} filters of {sizes[0]:,} particles, epinfer gives {estimate(ours)} there, and pomp
        gives {estimate(theirs)}."""


def headline(bench):
    bench.peer("pypomp"), bench.peer("pomp")
    jobs, races = {name: reference(bench, name) for name in HEADLINE}, {}
    for name, label in HEADLINE.items():
        folder, particles = bench.input("data"), CASES[name][3]
        races[label, particles] = race(
            bench, name, jobs[name], folder, particles, "pypomp_models.py"
        )
    return markdown(
        f"""{FILTERS} replicate filters, shared among all the cores. A time is the median of up to
        seven calls, without compiling or reading the data. pomp runs C snippets. pypomp runs
        vectorised steps in float32 with its approximate samplers, and epinfer's are exact. The
        London model is that of He, Ionides and King (2010).""",
        speed_table(races),
        "On one core:",
        one_core_table(bench, jobs),
        "The mean log-likelihood of those filters, with their sd in brackets:",
        accuracy_table(races),
        consett(bench),
    )


def other_shapes(bench):
    bench.peer("pypomp"), bench.peer("pomp")
    races = {}
    for name, (label, particles) in OTHERS.items():
        shape, file = SHAPES[name](), bench.work / f"{name}.csv"
        shape.data().to_csv(file, index=False)
        job = shape.model, ei.read_counts(file), shape.truth
        races[label, particles] = race(bench, name, job, bench.work, particles, "pypomp_shapes.py")
    return markdown(
        """The same method, on the models of `benchmarks/shapes.py` with data simulated from each.
        The peers' versions are written by hand for speed. Among 300 million, pypomp uses its
        cheapest sampler, and counts those who have left S, as float32 cannot hold S itself.""",
        speed_table(races),
        "The mean log-likelihood, with the sd of one filter's in brackets:",
        accuracy_table(races),
    )


def cluster(bench):
    from distributed import Client, LocalCluster

    job, cores = reference(bench, "london_measles"), bench.cores
    sizes = bench.size(12_000, 100), 4 * cores, cores
    shape = {"n_workers": cores, "threads_per_worker": 1}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0", **shape) as workers,
        Client(workers) as client,
    ):
        local, remote = (timed_filters(job, *sizes, executor=place) for place in (None, client))
    added = remote["seconds"] / local["seconds"] - 1
    same = "yes" if local["replicates"] == remote["replicates"] else "**no**"
    return markdown(
        f"""What a cluster costs: {sizes[1]} London filters of {sizes[0]:,} particles, on threads
        and then on {cores} Dask workers on the same machine. The gain from several machines has
        not been measured.""",
        table(
            ("Threads, s", "Dask, s", "Added", "Under 10%", "Same result"),
            [(local["seconds"], remote["seconds"], f"{added:.1%}", verdict(added < 0.1), same)],
        ),
    )
