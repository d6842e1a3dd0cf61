"""Random valid models, and their comparison with the slow interpreter."""

import interpreter
import numpy as np
import pandas as pd
from scipy import stats

import epinfer as ei

ROWS = 3
POSITIVE = [
    "abs({})",
    "({} > {})",
    "exp(sin({}))",
    "sqrt(abs({}))",
    "(abs({}) % 3)",
    "log(1 + {}**2)",
    "min(abs({} - {}), 4)",
    "(1 + cos({} * pi))",
    "max(0, round({} / 7))",
    "(abs({}) + 1)**-0.7",
    "(not {} <= 2 or {} == 1)",
    "(abs({}) if {} > 3 else 0.5)",
]
RANDOM = [
    "Gamma(shape=0.3 + {}, scale=0.5)",
    "Poisson({})",
    "Uniform(0, 1 + {})",
    "Binomial(3, 0.4) * {}",
]


def positive(rng, names, depth=2, random=False):
    """An expression that is never negative or very large."""
    parts = [
        positive(rng, names, depth - 1) if depth and rng.random() < 0.6 else rng.choice(names)
        for _ in "ab"
    ]
    text = f"min({rng.choice(POSITIVE).format(*parts)}, 3.5)"
    return rng.choice(RANDOM).format(text) if random and rng.random() < 0.5 else text


def random_model(seed):
    rng = np.random.default_rng(seed)
    boxes = list("ABCD"[: rng.integers(2, 5)])
    sizes = rng.choice(["0", "4", "Poisson(30)", "300", "10**6"], len(boxes)).tolist()
    names = ["a", "b", "t", "x", *boxes]
    define = {}
    for k in range(rng.integers(3)):
        define[f"d{k}"] = positive(rng, [*names, *define], random=True)
    flows = {}
    for k in range(rng.integers(1, 7)):
        kind = rng.choice(["per_capita", "per_capita", "total", "count"])
        origin, target = rng.permutation(boxes)[:2].tolist()
        ends = {"from": origin, "to": target}
        if kind == "total" or rng.random() < 0.3:
            ends.pop("from" if kind == "total" or (kind == "count" and k % 2) else "to")
        amount = positive(rng, [*names, *define, *(flows if kind == "count" else ())], random=True)
        scale = rng.choice([0.05, 1, 20]) if kind == "total" else rng.choice([0.05, 1])
        flows[f"f{k}"] = ends | {
            str(kind): f"floor(2 * {amount})" if kind == "count" else f"{scale} * {amount}"
        }
    step = [*names, *define, *flows]
    return {
        "dt": rng.choice([1, 0.5, 0.3]),
        "t0": 0,
        "parameters": {"a": rng.uniform(0, 3), "b": int(rng.integers(4))},
        "initial": dict(zip(boxes, sizes, strict=True)) | {"x": "Normal(a, 1)"},
        "define": define,
        "flows": flows,
        "update": {"x": f"Normal(0.5 * x + {positive(rng, step)}, dt)"},
        "totals": {"sum": f"floor(3 * {positive(rng, step, random=True)})"},
        "observe": {
            "y": f"NegBinomial(0.1 + {positive(rng, [*names, 'sum', *flows])}, 2)",
            "z": "Binomial(f0 + lag(sum, 1), 0.3)",
        },
    }


def least_p_value(seed, runs=600):
    """Of tests that the engine and the interpreter give each quantity the same distribution, and
    that the filter's likelihood of a first row is its frequency among the engine's runs."""
    keys, rng = random_model(seed), np.random.default_rng(seed)
    model = ei.Model(**keys)
    ours = ei.simulate(model, range(1, ROWS + 1), n=20_000, seed=seed)
    theirs = pd.DataFrame([interpreter.run(keys, ROWS, rng)[-1] for _ in range(runs)])
    last, first = ours[ours.time == ROWS], ours[ours.time == 1]
    tests = [stats.ks_2samp(last[name], theirs[name], method="asymp") for name in theirs]
    seen = first[:1][["time", "y", "z"]]
    chance = np.exp(ei.pfilter(model, seen, particles=400_000, seed=seed).log_likelihood)
    matches = ((first.y == seen.y.item()) & (first.z == seen.z.item()))[1:]
    tests.append(stats.binomtest(int(matches.sum()), len(matches), min(chance, 1)))
    return min(test.pvalue for test in tests)
