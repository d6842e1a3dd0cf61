"""Every distribution at random and extreme arguments, in the compiled engine against SciPy."""

import numpy as np
import pandas as pd
from scipy import stats

import epinfer as ei


class RoundedNormal:
    def __init__(self, mean, sd):
        self.normal = stats.norm(mean, sd)

    def cdf(self, x):
        return np.where(x < 0, 0, self.normal.cdf(x + 0.5))

    def logpmf(self, x):
        return np.log(self.cdf(x) - self.cdf(x - 1))


SCIPY = {
    "Uniform": lambda low, high: stats.uniform(low, high - low),
    "Normal": lambda mean, sd: stats.norm(mean, sd),
    "HalfNormal": lambda sd: stats.halfnorm(scale=sd),
    "LogNormal": lambda meanlog, sdlog: stats.lognorm(sdlog, scale=np.exp(meanlog)),
    "Beta": stats.beta,
    "Gamma": lambda shape, scale=1, rate=1: stats.gamma(shape, scale=scale / rate),
    "Exponential": lambda mean=1, rate=1: stats.expon(scale=mean / rate),
    "Binomial": stats.binom,
    "BetaBinomial": stats.betabinom,
    "Poisson": lambda mean: stats.poisson(mean),
    "NegBinomial": lambda mean, k: stats.nbinom(k, k / (k + mean)),
    "RoundedNormal": RoundedNormal,
}
RANGES = {
    "Uniform": {"low": (-6, 0), "high": (0.1, 9)},
    "Normal": {"mean": (-6, 6), "sd": (-3, 9)},
    "HalfNormal": {"sd": (-9, 9)},
    "LogNormal": {"meanlog": (-3, 2), "sdlog": (-4, 1)},
    "Beta": {"a": (-1, 6), "b": (0, 6)},
    "Gamma": {"shape": (-1.3, 9), "rate": (-6, 6)},
    "Exponential": {"mean": (-9, 9)},
    "Binomial": {"n": (0, 12), "p": (-10, 0)},
    "BetaBinomial": {"n": (0, 1.7), "a": (-2, 5), "b": (-2, 5)},
    "Poisson": {"mean": (-3, 5)},
    "NegBinomial": {"mean": (-3, 9), "k": (-2, 6)},
    "RoundedNormal": {"mean": (-2, 9), "sd": (-1, 6)},
}
"""Powers of ten, as far as floats tell draws apart and SciPy's own functions hold."""


def log_density(family, x, *args, **named):
    theirs = SCIPY[family](*args, **named)
    with np.errstate(divide="ignore"):
        return theirs.logpmf(x) if hasattr(theirs, "logpmf") else theirs.logpdf(x)


def _model():
    """A column for each family. Its arguments are parameters, so it is compiled only once."""
    parameters, observe = {"mirrored": "Binomial(1, 0.3)"}, {}
    for family, ranges in RANGES.items():
        for name in ranges:
            parameters[f"{family}_{name}_log"] = "Uniform(0, 1)"
            size = f"10**{family}_{name}_log"
            forms = {"n": f"floor({size})", "p": f"1 - {size} if mirrored else {size}"}
            parameters[f"{family}_{name}"] = forms.get(name, size)
        observe[family] = f"{family}({', '.join(f'{n}={family}_{n}' for n in ranges)})"
    return ei.Model(parameters=parameters, observe=observe, t0=0)


def _runs(seed, n):
    """Each lane has arguments of its own, from a random part of their ranges."""
    rng, priors = np.random.default_rng(seed), {}
    for family, ranges in RANGES.items():
        for name, whole in ranges.items():
            ends = whole if seed % 3 == 0 else np.sort(rng.uniform(*whole, 2))
            priors[f"{family}_{name}_log"] = ei.Uniform(*ends)
    return ei.simulate(_model(), [1], priors, n=n, seed=seed)


def p_values(seed, n=20_000):
    """Of tests that draws are uniform once put through SciPy's distribution functions."""
    runs, rng, found = _runs(seed, n), np.random.default_rng([seed, 1]), {}
    tail = np.array([5 / n, 1e-3, 1e-2])
    edges = np.unique([*tail, *np.linspace(0, 1, 21), *(1 - tail)])
    for family in RANGES:
        theirs, x = SCIPY[family](**_arguments(runs, family)), runs[family].to_numpy()
        shares = theirs.cdf(x)
        if hasattr(theirs, "logpmf"):
            shares -= rng.random(n) * (shares - theirs.cdf(x - 1))
        counts = np.histogram(shares.clip(0, 1), edges)[0]
        found[family] = stats.chisquare(counts, n * np.diff(edges)).pvalue
    return found


def _arguments(runs, family):
    return {name: np.asarray(runs[f"{family}_{name}"], float) for name in RANGES[family]}


def density_faults(seed, n=5):
    """Where the filter's log density of a draw is not SciPy's."""
    runs, model, faults = _runs(seed, n), _model(), []
    # Row i holds only the ith family's draw.
    draws = runs[list(RANGES)].to_numpy(float)
    for i, values in enumerate(runs[list(model.fitted)].to_dict("records")):
        table = pd.DataFrame(np.where(np.eye(len(RANGES)), draws[i], np.nan), columns=list(RANGES))
        table.insert(0, "t", table.index + 1)
        counts = ei.read_counts(table, gaps="missing")
        ours = ei.pfilter(model, counts, values, particles=1, seed=1).by_time.log_likelihood
        for family, x, density in zip(RANGES, draws[i], ours, strict=True):
            args = _arguments(runs.iloc[i], family)
            wanted = log_density(family, x, **args)
            # Both subtract log-gammas, which are some 30 times their arguments.
            if not abs(density - wanted) < 1e-8 + 3e-14 * max(x, *args.values()):
                faults.append(f"{family}{args} at {x}: {density}, not {wanted}")
    return faults
