"""A slow, obvious interpreter of models: one run at a time, with Python's own arithmetic."""

import math
import re
from functools import cache

import numpy as np

FUNCTIONS = {
    name: getattr(math, name) for name in ("exp", "log", "sqrt", "sin", "cos", "floor", "pi")
}


def draws(rng):
    return {
        "Normal": rng.normal,
        "Uniform": rng.uniform,
        "Poisson": rng.poisson,
        "Binomial": lambda n, p: rng.binomial(int(n), p),
        "Gamma": lambda shape, scale: rng.gamma(shape, scale),
        "NegBinomial": lambda mean, k: rng.negative_binomial(k, k / (k + mean)),
    }


def run(keys, rows, rng):
    """Every state, flow, total and observed column at times 1, 2, ..., from t0 = 0."""
    library = FUNCTIONS | draws(rng)

    def value(text, names):
        return eval(_compiled(text), library, names)

    fixed, state, history = dict(keys["parameters"]), {}, []
    for name, text in keys["initial"].items():
        state[name] = value(text, fixed | state)
    steps = math.ceil(1 / keys["dt"])
    for row in range(rows):
        sums = dict.fromkeys([*keys["flows"], *keys["totals"]], 0)
        for k in range(steps):
            now = fixed | state | {"t": row + k / steps, "dt": 1 / steps}
            for name, text in keys["define"].items():
                now[name] = value(text, now)
            counts = move(keys["flows"], state, now, value, rng)
            state |= {name: value(text, now | counts) for name, text in keys["update"].items()}
            counts |= {name: value(text, now | counts) for name, text in keys["totals"].items()}
            sums = {name: sums[name] + counts[name] for name in sums}
        earlier = {f"{name}_before": history[-1][name] if history else 0 for name in sums}
        now = fixed | state | sums | earlier | {"t": row + 1}
        seen = {name: value(text, now) for name, text in keys["observe"].items()}
        history.append(state | sums | seen)
    return history


@cache
def _compiled(text):
    return compile(re.sub(r"lag\((\w+), 1\)", r"\1_before", text), "model", "eval")


def move(flows, state, now, value, rng):
    counts = {}
    for origin in state:
        exits = [name for name, f in flows.items() if "per_capita" in f and f["from"] == origin]
        rates = np.array([value(flows[name]["per_capita"], now) for name in exits], float)
        if exits:
            shares = -np.expm1(-rates.sum() * now["dt"]) * rates / (rates.sum() or 1)
            counts |= dict(zip(exits, rng.multinomial(now[origin], [*shares, 0]), strict=False))
    for name, flow in sorted(flows.items(), key=lambda item: "count" in item[1]):
        if "total" in flow:
            counts[name] = rng.poisson(value(flow["total"], now) * now["dt"])
        elif "count" in flow:
            counts[name] = min(
                value(flow["count"], now | counts), state.get(flow.get("from"), math.inf)
            )
        for end, sign in (("from", -1), ("to", 1)):
            if end in flow:
                state[flow[end]] += sign * counts[name]
    return counts
