"""How often 90% state bands and forecast intervals hold the truth, on simulated SIR outbreaks.

Parameters come from the prior. Each fit sees 4 weeks. Ties between counts are split at random.
"""

import argparse
from importlib.resources import files

import numpy as np
from common import print_row

import epinfer as ei

SEEN, AHEAD, DRAWS = 4, 3, 199


def covered(samples, truth, rng):
    rank = np.sum(samples + rng.random(len(samples)) < truth + rng.random())
    return 0.05 <= (rank + 0.5) / (len(samples) + 1) <= 0.95


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("outbreaks", type=int, nargs="?", default=400)
    n, rng = options.parse_args().outbreaks, np.random.default_rng(0)
    model = ei.Model.from_file(files("epinfer") / "examples/sir.toml")
    hits = {}
    for seed, run in ei.simulate(model, range(1, SEEN + AHEAD + 1), n=n, seed=1).groupby(
        "replicate"
    ):
        effort = {"seed": seed, "threads": 1}
        fit = ei.fit(model, run[:SEEN], target_ess=300, target_r_hat=1.05, progress=False, **effort)
        past = ei.states(fit, draws=DRAWS, **effort).values
        ahead = ei.forecast(fit, AHEAD, draws=DRAWS, **effort).values
        for name, paths, week, first in (
            ("I", past, 2, 1),
            ("I", past, SEEN, 1),
            ("infection", past, 3, 1),
            ("reports", ahead, SEEN + 1, SEEN + 1),
            ("reports", ahead, SEEN + AHEAD, SEEN + 1),
            ("I", ahead, SEEN + AHEAD, SEEN + 1),
        ):
            hit = covered(paths[name][:, week - first], run[name].iloc[week - 1], rng)
            hits.setdefault(("State" if paths is past else "Forecast", name, week), []).append(hit)
    print_row("Kind", "Quantity", "Week", f"Covered, of {n} (se {np.sqrt(0.09 / n):.1%})")
    for key, outcomes in hits.items():
        print_row(*key, f"{np.mean(outcomes):.1%}")


if __name__ == "__main__":
    main()
