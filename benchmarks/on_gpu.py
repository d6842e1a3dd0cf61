"""Filters on one GPU, beside pypomp on the same card, and whole jobs beside the CPU."""

import os
import time

import numpy as np
from filters import HEADLINE, reference
from harness import Skip, figure, markdown, table, verdict

import epinfer as ei
from epinfer.engine.backends.devices import filters_on
from epinfer.engine.backends.gpu import machine
from epinfer.engine.filter.bootstrap import new_keys
from epinfer.series import prepare

# Filters, particles, and the least that pypomp's time over ours should be.
RACES = {"sir": (4096, 1024, 4), "sir_large": (4096, 1024, 2), "london_measles": (360, 5000, 2)}


def timed(function, *arguments, **options):
    """As for the peer: after a first call, the median of up to seven, or 2 s of them."""
    seconds = []
    while len(seconds) < 8 and sum(seconds[1:]) < 2:
        began = time.perf_counter()
        result = function(*arguments, **options)
        seconds.append(time.perf_counter() - began)
    return float(np.median(seconds[1:])), result


def race(bench, name):
    filters, particles, target = RACES[name]
    filters = bench.size(filters, 4)
    model, counts, values = job = reference(bench, name)
    whole, result = timed(ei.pfilter, *job, particles=particles, replicates=filters, device="gpu")
    problem = prepare(model.with_parameters(values), counts)
    keys = new_keys(np.random.default_rng(1), filters)
    batch = problem.parameters.complete({}, filters), particles, keys
    bare, _ = timed(filters_on("gpu", problem, None).run, *batch)
    arguments = "filter", name, bench.input("data"), particles, filters, 1, "--gpu"
    peer = bench.peer_job("pypomp", "pypomp_models.py", *arguments)
    label, means = HEADLINE[name], (np.mean(x) for x in (result.replicates, peer["replicates"]))
    size, logs = f"{filters:,} x {particles:,}", ", ".join(f"{mean:.2f}" for mean in means)
    return [
        (label, size, "Whole call", *beside(whole, peer["seconds"], target), logs),
        ("", "", "Likelihoods only", *beside(bare, peer["bare_seconds"], target), ""),
    ]


def beside(ours, theirs, target):
    ratio = theirs / ours
    return ours, f"{figure(theirs)} ({ratio:.1f}x)", f"{target}x: {verdict(ratio >= target)}"


def whole_jobs(bench):
    model, counts, values = reference(bench, "sir")
    quiet = {"progress": False}
    jobs = {
        "`pfilter`, a million particles": (ei.pfilter, {"parameters": values, "particles": 10**6}),
        "`simulate`, 100,000 runs": (ei.simulate, {"n": 100_000}),
        "`fit` by pMCMC": (ei.fit, quiet),
        "`fit` by `npe-is`, with training": (ei.fit, quiet | {"method": "npe-is"}),
    }
    return [
        (label, *(timed(run, model, counts, seed=1, device=d, **more)[0] for d in ("gpu", "cpu")))
        for label, (run, more) in jobs.items()
    ]


def section(bench):
    # The peer uses the card too, and JAX would let this process keep most of it.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    try:
        bench.used["GPU"] = machine.find_gpu().name
    except ei.InputError as error:
        raise Skip(f"it needs a GPU ({error})") from None
    rows = [row for name in RACES for row in race(bench, name)]
    head = "Model", "Filters x particles", "Timed", "epinfer, s", "pypomp, s", "Target"
    return markdown(
        """Both tools on one card, without compiling; a time is the median of up to seven calls.
        A whole call is `pfilter` against `Pomp.pfilter`, and epinfer's includes each state's mean
        and sd at each row. Likelihoods only is what a fit asks for, against
        `pypomp.functional.pfilter`. pypomp is given each filter as a parameter set, which is how it
        runs them together. It works in float32 with approximate samplers.""",
        table((*head, "Mean log-likelihoods"), rows),
        f"""Whole jobs on the SIR outbreak, with default settings, against this machine's
        {bench.cores} cores. A job this small gains little from a GPU, or loses.""",
        table(("Job", "GPU, s", "CPU, s"), whole_jobs(bench)),
    )
