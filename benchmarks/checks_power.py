"""How often `sbc` flags a posterior with a known fault, at 200 replicates.

The model is a normal mean with four observations. A study of it has two quantities. The other
columns apply the stricter threshold of a larger study in which only this parameter is wrong.
"""

import argparse

import numpy as np
from scipy import stats

import epinfer as ei
from epinfer.checks.experiment import closeness

SD = 5**-0.5
SIZES = (2, 4, 16)


class NormalMean(ei.Experiment):
    independent_draws = True

    def __init__(self, stretch=1.0, shift=0.0, blind=False):
        self.stretch, self.shift, self.blind = stretch, shift, blind

    def draw(self, n, rng):
        return {"a": rng.normal(size=n)}

    def simulate(self, values, rng):
        return rng.normal(values["a"], 1, 4)

    def fit(self, data, rng):
        noise = rng.normal(size=1000)
        return noise if self.blind else data.sum() / 5 + SD * (self.shift + self.stretch * noise)

    def score(self, values, data, rng):
        """The default score, which has no likelihood to go by, for all draws at once."""
        simulated = rng.normal(values["a"][:, None], 1, (len(values["a"]), 4))
        return closeness(data, simulated)


CASES = {
    "exact": (NormalMean(), 0),
    "sd times 0.7": (NormalMean(stretch=0.7), 20_000),
    "sd times 1.5": (NormalMean(stretch=1.5), 30_000),
    "shifted by half an sd": (NormalMean(shift=0.5), 40_000),
    "the prior": (NormalMean(blind=True), 50_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=300)
    options = parser.parse_args()
    print("| Posterior | Flagged | " + " | ".join(f"Among {m}" for m in SIZES[1:]) + " | By KS |")
    for name, (experiment, first_seed) in CASES.items():
        least, by_ks = np.empty((2, options.studies))
        for i in range(options.studies):
            study = ei.sbc(experiment, seed=first_seed + i, progress=False, threads=1)
            least[i] = study.summary()["p_uncorrected"].min()
            ranks = map(study.positions, study.quantities)
            by_ks[i] = min(stats.kstest(x, "uniform").pvalue for x in ranks)
        shares = [np.mean(least * m < 0.05) for m in SIZES] + [np.mean(by_ks * 2 < 0.05)]
        print(f"| {name} | " + " | ".join(f"{share:.1%}" for share in shares) + " |", flush=True)


if __name__ == "__main__":
    main()
