"""Neural posteriors beside sbi's, each trained in a new process and scored as sbibm does."""

import json
import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import HERE, markdown, table, verdict
from joblib import Parallel, delayed
from neural_tasks import TASKS

import epinfer as ei

DRAWS = 10_000
GOALS = {"two_moons": 0.56, "gaussian_linear": 0.53, "sir": 0.60, "slcp": 0.87}


def c2st(reference, draws):
    """sbibm's classifier and split, tested on the first of its five folds."""
    from sklearn.model_selection import KFold
    from sklearn.neural_network import MLPClassifier

    rows = (np.concatenate([reference, draws]) - reference.mean(0)) / reference.std(0, ddof=1)
    rows, labels = rows.astype("f4"), np.repeat([0, 1], [len(reference), len(draws)])
    seen, unseen = next(KFold(5, shuffle=True, random_state=1).split(rows))
    network = MLPClassifier((10 * rows.shape[1],) * 2, max_iter=10_000, random_state=1)
    return network.fit(rows[seen], labels[seen]).score(rows[unseen], labels[unseen])


def scores(bench, references, samples):
    n, pairs = bench.size(DRAWS, 100), zip(references, samples, strict=True)
    return np.array(Parallel(bench.cores)(delayed(c2st)(a[:n], b[:n]) for a, b in pairs))


def source(task, folder=Path()):
    if task not in TASKS:
        return ei.Model.from_file(folder / "sir.toml")
    function, priors = TASKS[task]
    return ei.Simulator(function, {k: getattr(ei, f)(a, b) for k, (f, a, b) in priors.items()})


def train(settings):
    """What epinfer's process does. Like sbi's, it reads job.npz and writes result.npz."""
    import jax

    import epinfer.inference.neural.training.trainer  # noqa: F401 - imports are not timed for either tool

    jax.config.update("jax_enable_compilation_cache", False)
    options, observations = json.loads(settings), np.load("job.npz")["observations"]
    if isinstance(model := source(options.pop("task")), ei.Model):
        ei.simulate(model, [1, 2], n=1)
        options["like"] = ei.read_counts("sir_reports.csv")
    began = time.perf_counter()
    network = ei.train(model, progress=False, **options)
    draws = [network.sample(x, DRAWS, seed=1) for x in observations]
    np.savez("result.npz", draws=np.stack(draws), seconds=time.perf_counter() - began)


def result(bench):
    with np.load(bench.work / "result.npz") as saved:
        return saved["draws"], float(saved["seconds"])


def ours(bench, observations, **settings):
    np.savez(bench.work / "job.npz", observations=observations)
    code = "import sys, neural; neural.train(sys.argv[1])"
    bench.python(code, json.dumps(settings))
    return result(bench)


def theirs(bench, observations, priors, **job):
    np.savez(bench.work / "job.npz", observations=observations, priors=json.dumps(priors), **job)
    bench.process(bench.peer("sbi"), HERE / "peers/sbi_npe.py", "job.npz", "result.npz")
    return result(bench)


def sir_by_sbi(bench, seen, n, seed):
    priors = [("Uniform", 0.5, 5), ("Uniform", 0.2, 3)]
    runs = ei.simulate(ei.Model.from_file(bench.work / "sir.toml"), range(1, 21), n=n, seed=seed)
    theta = runs.groupby("replicate")[["beta", "gamma"]].first().to_numpy()
    x = runs["reports"].to_numpy(float).reshape(n, -1)
    return theirs(bench, seen, priors, theta=theta, x=x, estimator="maf", seed=seed)


def sir(bench):
    bench.peer("sbi")
    shutil.copy(bench.input("models/sir.toml"), bench.work)  # The reference posterior's model.
    exact = pd.read_csv(bench.input("data/sir/reference_posterior.csv"))[["beta", "gamma"]]
    seen = pd.read_csv(bench.work / "sir_reports.csv")["reports"].to_numpy()[None]
    n, seeds = bench.size(8000, 200), range(1, bench.size(5, 1) + 1)
    ours(bench, seen, task="model", simulations=200, seed=0)  # Compiles the model.
    budgets = {
        ("epinfer", n): [ours(bench, seen, task="model", simulations=n, seed=s) for s in seeds],
        ("sbi", n): [sir_by_sbi(bench, seen, n, seed) for seed in seeds],
        ("epinfer", "the default"): [
            ours(bench, seen, task="model", simulations=bench.size(None, n), seed=1)
        ],
    }
    rows = []
    for label, runs in budgets.items():
        draws, seconds = zip(*runs, strict=True)
        found = scores(bench, [exact.to_numpy()] * len(runs), np.concatenate(draws))
        rows.append((*label, len(runs), found.mean(), found.max(), np.mean(seconds)))
    (small, *_, large), share = (row[3] for row in rows), rows[0][5] / rows[1][5]
    return markdown(
        f"""The SIR outbreak among 1,000, beside sbi's default estimator, a masked autoregressive
        flow. epinfer's seconds cover simulating, compiling the network with an empty cache,
        training, and {DRAWS:,} draws. sbi's cover training and drawing only, on one thread,
        which is its fastest. Imports and the compiling of the model itself are left out.""",
        f"""C2ST is the accuracy of sbibm's classifier between those draws and {DRAWS:,} exact ones,
        so 0.5 is perfect. It is tested on one of sbibm's five folds, which estimates the same
        figure for a fifth of the work, with a standard error of about
        {(0.25 / (2 * DRAWS / 5)) ** 0.5:.3f} for one score.""",
        table(("Tool", "Simulations", "Seeds", "Mean C2ST", "Worst", "Mean seconds"), rows),
        f"""At {n:,} simulations the targets are a C2ST of 0.55 ({verdict(small <= 0.55)}) and a
        quarter of sbi's time ({share:.0%}: {verdict(share <= 0.25)}). At the default budget they
        are 0.53 ({verdict(large <= 0.53)}) and a minute ({verdict(rows[2][5] < 60)}).""",
    )


def black_box(bench, task, n):
    """epinfer's mean C2ST and seconds, then sbi's."""
    folders = sorted(bench.input(f"data/sbibm/{task}").iterdir())
    seen, references = (
        np.stack([pd.read_csv(folder / name) for folder in folders])
        for name in ("observation.csv", "reference_posterior_samples.csv.bz2")
    )
    (function, priors), rng = TASKS[task], np.random.default_rng(1)
    prior = source(task).prior
    theta = prior.constrain(prior.draw(n, rng))
    job = {"theta": np.column_stack(list(theta.values())), "x": function(theta, rng)}
    runs = (
        ours(bench, seen[:, 0], task=task, simulations=n, seed=1),
        theirs(bench, seen[:, 0], list(priors.values()), estimator="nsf", seed=1, **job),
    )
    found = scores(bench, [*references] * 2, np.concatenate([draws for draws, _ in runs]))
    return *found.reshape(2, -1).mean(axis=1), *(seconds for _, seconds in runs)


def black_boxes(bench):
    bench.peer("sbi")
    n, rows = bench.size(10_000, 200), []
    for task, goal in GOALS.items():
        score, peer_score, seconds, peer_seconds = black_box(bench, task, n)
        accurate = f"{goal:.2f}: {verdict(score <= min(goal, peer_score))}"
        fast = f"{seconds / peer_seconds:.0%}: {verdict(seconds <= peer_seconds / 2)}"
        rows.append((f"`{task}`", score, peer_score, accurate, seconds, peer_seconds, fast))
    head = "Task", "C2ST", "sbi's", "Target", "Seconds", "sbi's", "Share of sbi's"
    return markdown(
        f"""Four tasks of the sbibm benchmark (Lueckmann et al. 2021), with {n:,} simulations and
        one training run each. sbi uses its spline flow. Times and scores are taken as above, and
        C2ST is the mean over five observations. The targets are a C2ST no higher than sbi's or the
        figure shown, in at most half of sbi's time.""",
        table(head, rows),
    )
