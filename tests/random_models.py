"""Random valid models with their tables, and their comparison with the slow interpreter."""

import random
from datetime import date

import numpy as np
import pandas as pd
from interpreter import Design, Interpreter
from random_families import log_density
from scipy import stats

import epinfer as ei

POSITIVE = [
    "abs({})",
    "({} > {})",
    "(0 <= {} < {} + 0.1)",
    "exp(sin({}))",
    "sqrt(abs({}))",
    "(({} + 0.01) % 3)",
    "log(1 + {}**2)",
    "abs({} - {})",
    "(1 + cos({} + pi))",
    "max(0, round({} / 7), -{})",
    "(abs({}) + 1)**-0.7",
    "1.5**-abs({})",
    "abs({}) / (1 + abs({}))",
    "(not {} <= 2 or {} == 1)",
    "({} != 0 and {} >= 1.1)",
    "abs(floor({} / 1.7))",
    "(abs({}) if {} > 3 else 0.5)",
    "(log({0}) + 1 if {0} >= 1 else 1 / (1 - {0}))",
]
CONTINUOUS = [
    "Uniform(0, 4 + {})",
    "HalfNormal(0.5 + {})",
    "LogNormal({} / 3, 0.6)",
    "Beta(1 + {}, 1 + {})",
    "Gamma(shape=0.6 + {}, scale=0.5)",
    "Gamma(shape=2, rate=0.5 + {})",
    "Exponential(mean=0.5 + {})",
    "Exponential(rate=0.5 + {})",
]
DISCRETE = [
    "Binomial(5, (0.2 + {}) / 4)",
    "BetaBinomial(6, 0.5 + {}, 2)",
    "Poisson(0.1 + {})",
    "NegBinomial(0.1 + {}, 0.5 + {})",
    "RoundedNormal({}, 0.7 + {})",
]
SIZES = ["0", "1", "4", "Poisson(30)", "Binomial(300, 0.9)", "10**6", "3e8", "2**40"]
SCALES = {"per_capita": [1e-9, 1e-6, 0.05, 0.05, 1, 1, 30], "total": [1e-3, 1, 20, 3e3, 1e8]}


def positive(rng, names, depth=2):
    """An expression between 0 and 3.5."""
    parts = [
        positive(rng, names, depth - 1) if depth and rng.random() < 0.4 else rng.choice(names)
        for _ in "ab"
    ]
    return f"min({rng.choice(POSITIVE).format(*parts)}, 3.5)"


def stated(rng, names, families):
    return rng.choice(families).format(positive(rng, names, 1), positive(rng, names, 1))


def amount(rng, names):
    """An expression that is never negative, and may be random."""
    if rng.random() < 0.5:
        return positive(rng, names)
    drawn = stated(rng, names, CONTINUOUS + DISCRETE)
    return drawn if rng.random() < 0.7 else f"({drawn} if {rng.choice(names)} > 1 else 0.2)"


def random_flow(rng, boxes, names, earlier):
    kind = rng.choice(["per_capita", "per_capita", "per_capita", "total", "count"])
    ends = dict(zip(("from", "to"), rng.sample(boxes, 2), strict=True))
    if kind == "total" or (kind == "count" and rng.random() < 0.2):
        del ends["from"]
    elif rng.random() < 0.3:
        del ends["to"]
    if kind == "count":
        return ends | {kind: f"floor(2.13 * {amount(rng, [*names, *earlier])})"}
    return ends | {kind: f"{rng.choice(SCALES[kind])} * {amount(rng, names)}"}


def random_stay(rng, boxes, names):
    """Up to three flows that end one stay, of which the first takes the share that is left."""
    origin, *others = rng.sample(boxes, len(boxes))
    stay = {"from": origin, "mean": f"1 + {amount(rng, names)}"}
    ends = [stay | {"to": rng.choice(others)}]
    ends += [stay | {"share": f"{positive(rng, names)} / 8"} for _ in range(2)]
    return {f"e{k}": flow for k, flow in enumerate(ends[: rng.randint(0, 3)])}


def random_design(rng):
    """Four rows, which may skip an interval or leave cells empty."""
    interval = rng.choice([1, 1, 2])
    table = pd.DataFrame({"t": interval * np.array([1, 2, 3, rng.choice([4, 5])])})
    for column in "yzw":
        table[column] = [0, 0, rng.choice([0, np.nan]), 0]
    gaps = {column: rng.choice(["missing", "accumulated"]) for column in "yzw"}
    knots = np.arange(-5.25, 13, 1.5)
    covariates = pd.DataFrame({"t": knots, **{c: [rng.uniform(0, 4) for _ in knots] for c in "uv"}})
    return Design(table, interval, gaps, covariates)


def random_model(seed):
    """The keys of a model, and a design for it."""
    rng = random.Random(seed)
    design, boxes = random_design(rng), list("ABCD"[: rng.randint(2, 4)])
    start = rng.choice([{}, {"t0": 0}, {"t0": -1.5 * design.interval}, {"t0": date(2024, 3, 1)}])
    outside = ["a", "b", "c", "t", "u", "v", *["weekday"] * isinstance(start.get("t0"), date)]
    initial = {box: rng.choice(SIZES) for box in boxes}
    initial |= {"x": "Normal(a, 1)", "q": amount(rng, [*outside, *boxes])}
    known, define = [*outside, *initial], {}
    for k in range(rng.randint(0, 2)):
        define[f"d{k}"] = positive(rng, [*known, *define])
    known += define
    define |= {f"r{k}": amount(rng, known) for k in range(rng.randint(0, 2))}
    step, flows = [*known, *define, "dt"], {}
    for k in range(rng.randint(1, 7)):
        flows[f"f{k}"] = random_flow(rng, boxes, step, list(flows))
    flows |= random_stay(rng, boxes, step)
    step += flows
    lags = [f"lag({name}, {rng.randint(1, 2)})" for name in ("f0", "sum", *known[len(outside) :])]
    seen = [*known, *flows, "sum", *lags]
    switch = [stated(rng, seen, DISCRETE) for _ in "ab"]
    keys = start | {
        "dt": rng.choice([1, 0.5, 0.3]),
        "time_unit": "day",
        "covariates": {"u": "linear", "v": "constant"},
        "require": rng.choice([[], [], ["x > -0.7"], ["x < 3 + t", "q < 2.9 or u > 1"]]),
        "parameters": {"a": rng.uniform(0, 3), "b": rng.randint(0, 3), "c": "a * b / 2"},
        "initial": initial,
        "define": define,
        "flows": flows,
        "update": {"x": f"Normal(0.5 * x + {positive(rng, step)}, dt)", "q": amount(rng, step)},
        "totals": {"sum": f"floor(1.37 * {amount(rng, step)})"},
        "observe": {
            "y": f"{switch[0]} if {positive(rng, seen)} > 0.93 else {switch[1]}",
            "z": "Poisson(0.1 + log(1 + f0 + lag(sum, 1)))",
            "w": stated(rng, seen, [*CONTINUOUS, "Normal(x + {}, 2)"]),
        },
    }
    return keys, design


def p_values(seed, runs=1000):
    """Of tests that the engine and the interpreter agree: on each quantity's distribution in the
    first and last rows, on the share lost to `require`, and on the likelihood of one run."""
    keys, design = random_model(seed)
    model, interpreter = ei.Model(**keys), Interpreter(keys, design, np.random.default_rng(seed))
    reading = {"interval": design.interval, "gaps": design.gaps, "covariates": design.covariates}
    ours = ei.simulate(model, ei.read_counts(design.table, **reading), n=20_000, seed=seed)
    theirs, times = [interpreter.run() for _ in range(runs)], design.table.t.tolist()
    found = {}
    for row in (0, len(times) - 1):
        our_row = ours[ours.t == times[row]].dropna(subset="x")
        their_row = pd.DataFrame(_drawn(interpreter, *run[row]) for run in theirs if run[row:])
        counts = [[len(our_row), 20_000 - len(our_row)], [len(their_row), runs - len(their_row)]]
        found[f"lost by row {row}"] = stats.fisher_exact(counts).pvalue
        for name in their_row:
            samples = (frame[name].to_numpy(float).round(7) for frame in (our_row, their_row))
            found[f"{name} in row {row}"] = stats.ks_2samp(*samples, method="asymp").pvalue
    if len(our_row):
        data = ours[ours.replicate == our_row.replicate.iloc[0]][list(design.table)]
        filtered = ei.pfilter(model, ei.read_counts(data, **reading), particles=100_000, seed=seed)
        found |= _likelihoods(filtered.by_time.log_likelihood.cumsum(), data, theirs)
    return found


def _drawn(interpreter, values, columns):
    return values | {
        name: interpreter.drawing[family](*args, **named)
        for name, (family, args, named) in columns.items()
    }


def _likelihoods(ours, data, runs):
    """The data's mean density over the interpreter's runs, for as long as enough runs count."""
    found, weights = {}, np.ones(len(runs))
    for row, cells in enumerate(data.to_dict("records")):
        alive = np.array([len(run) > row for run in runs])
        weights *= alive
        stated_in_runs = [run[row][1] for run in runs if len(run) > row]
        for column in stated_in_runs[0] if stated_in_runs else ():
            weights[alive] *= _densities([each[column] for each in stated_in_runs], cells[column])
        if weights.sum() ** 2 <= 60 * np.sum(weights**2):
            break
        # The filter's own error is a tenth of this, and where all runs agree there is rounding.
        error = 1.05 * stats.sem(weights) / weights.mean() + 1e-9
        found[f"likelihood to row {row}"] = 2 * stats.norm.sf(
            abs(np.log(weights.mean()) - ours.iloc[row]) / error
        )
    return found


def _densities(distributions, datum):
    densities = np.empty(len(distributions))
    for family in {each.family for each in distributions}:
        rows = [i for i, each in enumerate(distributions) if each.family == family]
        args = np.array([distributions[i].args for i in rows], float).T
        named = pd.DataFrame([distributions[i].named for i in rows])
        densities[rows] = np.exp(log_density(family, datum, *args, **named))
    return densities
