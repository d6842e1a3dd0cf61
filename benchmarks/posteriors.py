"""Exact posteriors for count models: particle MCMC beside pomp's, and `npe-is` beside that."""

import time
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from filters import reference
from harness import figure, markdown, table, verdict

import epinfer as ei
from epinfer.results import convergence

NAMES = ["beta", "gamma"]
ANSWERS = Path(__file__).parents[1] / "tests/reference/answers.toml"
SIR_LOG_EVIDENCE = tomllib.loads(ANSWERS.read_text())["sir"]["log_evidence"]
POMP_PARTICLES = 100


def errors(bench, fits):
    """The furthest that any fit is from the SIR reference, in a mean and in an sd."""
    exact = pd.read_csv(bench.input("data/sir/reference_posterior.csv"))[NAMES]
    draws = [fit.draws[NAMES] for fit in fits]
    means = max((each.mean() - exact.mean()).abs().max() for each in draws)
    return means, max((each.std() / exact.std() - 1).abs().max() for each in draws)


def speed(draws, seconds):
    chains = np.stack([chain[NAMES] for _, chain in draws.groupby("chain")])
    effective = convergence(chains).ess_bulk.min()
    return seconds, effective, effective / seconds


def pmcmc(bench):
    model, data, _ = reference(bench, "sir")
    iterations, out = bench.size(4000, 100), bench.work / "chains.csv"
    job = "pmcmc", "sir", bench.input("data"), POMP_PARTICLES, iterations, bench.cores, out
    seconds = bench.peer_job("pomp", "pomp_models.R", *job)["seconds"]
    theirs = speed(pd.read_csv(out), seconds)
    fits = [ei.fit(model, data, seed=seed, progress=False) for seed in range(bench.size(10, 2))]
    ours = np.median([speed(fit.draws, fit.seconds["inference"]) for fit in fits], axis=0)
    ratio, (means, sds) = ours[2] / theirs[2], errors(bench, fits)
    return markdown(
        f"""The SIR outbreak among 1,000, without compiling. epinfer starts from the prior, its
        tuning counts, and its figures are medians of {len(fits)} seeds. pomp is given a start at
        the posterior mean and a proposal from the posterior's covariance, and runs a chain of
        {iterations:,} steps with {POMP_PARTICLES} particles on each core. Effective draws are the
        lesser bulk effective size of `beta` and `gamma`.""",
        table(
            ("Tool", "Seconds", "Effective draws", "Each second"),
            [("epinfer", *ours), ("pomp", *theirs)],
        ),
        f"""That is {ratio:.0f} times pomp's rate (target 50: {verdict(ratio >= 50)}). In the worst
        seed, a mean is {means:.3f} from the exact posterior's and an sd {sds:.1%} from it (targets
        0.03 and 10%: {verdict(means <= 0.03 and sds <= 0.1)}).""",
    )


def each_method(bench, name, seeds):
    """A network, and fits by the two exact methods for each seed."""
    model, data, _ = reference(bench, name)
    network = ei.train(model, data, simulations=bench.size(None, 2000), seed=1, progress=False)
    methods = {"npe-is": {"network": network}, "pmcmc": {}}
    return network, {
        method: [
            ei.fit(model, data, method=method, seed=seed, progress=False, **options)
            for seed in range(bench.size(seeds, 1))
        ]
        for method, options in methods.items()
    }


def rates(label, fits):
    for method, runs in fits.items():
        seconds = np.array([fit.seconds["inference"] for fit in runs])
        effective = np.array([fit.summary().ess_bulk.min() for fit in runs])
        medians = np.median([seconds, effective, effective / seconds], axis=1)
        evidence = np.mean([fit.log_evidence for fit in runs])
        yield label, f"`{method}`", len(runs), *medians, f"{evidence:.2f}"


def moments(fits):
    rows = []
    for method, runs in fits.items():
        found = runs[0].summary().set_index("parameter").loc[["beta", "eta", "rho"], ["mean", "sd"]]
        cells = (f"{figure(mean)} ({figure(sd)})" for mean, sd in found.to_numpy())
        rows.append((f"`{method}`", *cells, ei.c2st(runs[0], fits["pmcmc"][-1])))
    return table(("Method", "beta", "eta", "rho", "`c2st` against another `pmcmc` run"), rows)


def many_data_sets(bench, network):
    runs = ei.simulate(reference(bench, "sir")[0], range(1, 21), n=1000, seed=1)
    seconds = []
    for call in (network.sample, network.fit):
        began = time.perf_counter()
        call(runs["reports"].to_numpy().reshape(1000, 20), 1000, seed=1)
        seconds.append(time.perf_counter() - began)
    return f"""Without the correction, 1,000 draws for each of 1,000 SIR data sets take
        {figure(seconds[0])} s by `sample` and {figure(seconds[1])} s by `fit` (target 2 s:
        {verdict(max(seconds) < 2)})."""


def correction(bench):
    network, sir = each_method(bench, "sir", 10)
    consett_network, consett = each_method(bench, "consett", 3)
    rows = [*rates("SIR", sir), *rates("Consett measles", consett)]
    ratio, (means, sds) = rows[0][5] / rows[1][5], errors(bench, sir["npe-is"])
    evidence = max(abs(fit.log_evidence - SIR_LOG_EVIDENCE) for fit in sir["npe-is"])
    routes = ", ".join(sorted({f"`{fit.diagnostics['route']}`" for fit in consett["npe-is"]}))
    plain = consett_network.fit(reference(bench, "consett")[1], seed=1)
    head = "Data", "Method", "Seeds", "Seconds", "Effective draws", "Each second", "Log evidence"
    return markdown(
        """`npe-is` beside particle MCMC. The times are medians, without compiling or training the
        network. Effective draws are the least bulk effective size of any reported value.""",
        table(head, rows),
        f"""On SIR, `npe-is` has {ratio:.1f} times the rate of `pmcmc` (target 3:
        {verdict(ratio >= 3)}). Its worst seed is off the exact posterior by {means:.3f} in a mean,
        {sds:.1%} in an sd and {evidence:.3f} in the log evidence (targets 0.02, 7% and 0.1:
        {verdict(means <= 0.02 and sds <= 0.07 and evidence <= 0.1)}).""",
        f"""Few simulations from the prior resemble the Consett data, which is hard on the plain
        network, `npe`. The route that `npe-is` took was {routes}. Means, with sds in brackets:""",
        moments(consett | {"npe": [plain]}),
        many_data_sets(bench, network),
    )
