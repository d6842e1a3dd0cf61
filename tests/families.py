"""Our distributions beside SciPy's, and a test that draws follow one."""

import numpy as np
from scipy import stats

import epinfer as ei


def rounded_normal(mean, sd):
    counts = np.arange(int(mean + 12 * sd))
    edges = np.append(-np.inf, counts + 0.5)
    upper = -np.diff(stats.norm.sf(edges, mean, sd))
    mass = np.where(counts > mean, upper, np.diff(stats.norm.cdf(edges, mean, sd)))
    return stats.rv_discrete(values=(counts, mass))


def negative_binomial(mean, k):
    return stats.nbinom(k, k / (k + mean))


CASES = [
    (ei.Uniform(-1, 3), stats.uniform(-1, 4)),
    (ei.Normal(2, 3), stats.norm(2, 3)),
    (ei.HalfNormal(2), stats.halfnorm(scale=2)),
    (ei.LogNormal(1, 0.5), stats.lognorm(0.5, scale=np.e)),
    (ei.Beta(2, 5), stats.beta(2, 5)),
    (ei.Beta(0.5, 0.8), stats.beta(0.5, 0.8)),
    (ei.Gamma(shape=3, scale=2), stats.gamma(3, scale=2)),
    (ei.Gamma(shape=0.4, rate=2), stats.gamma(0.4, scale=0.5)),
    (ei.Exponential(mean=3), stats.expon(scale=3)),
    (ei.Exponential(rate=3), stats.expon(scale=1 / 3)),
    (ei.Weibull(shape=1.7, scale=4), stats.weibull_min(1.7, scale=4)),
    (ei.StudentT(3.5, 1, 2), stats.t(3.5, 1, 2)),
    (ei.Cauchy(1, 2), stats.cauchy(1, 2)),
    (ei.HalfCauchy(2), stats.halfcauchy(scale=2)),
    (ei.Binomial(20, 0.3), stats.binom(20, 0.3)),
    (ei.BetaBinomial(15, 2, 0.7), stats.betabinom(15, 2, 0.7)),
    (ei.Poisson(4), stats.poisson(4)),
    (ei.NegBinomial(6, 1.5), negative_binomial(6, 1.5)),
    (ei.RoundedNormal(3, 4), rounded_normal(3, 4)),
]


def label(case):
    """A test's id, which must be the same in every process."""
    return "scipy" if hasattr(case, "ppf") else str(case)


def scipy_log_density(theirs, x):
    with np.errstate(divide="ignore"):
        density = theirs.logpmf(x) if hasattr(theirs, "logpmf") else theirs.logpdf(x)
    if isinstance(theirs, stats.rv_discrete):  # Its table stops, and the rounded normal does not.
        density = np.where(x > theirs.b, stats.norm.logsf(x - 0.5, 3, 4), density)
    return density


def goodness_of_fit(draws, theirs):
    """The p-value of a chi-squared test whose bins reach well into both tails."""
    tail = np.geomspace(20 / len(draws), 0.02, 6)
    edges = np.unique(theirs.ppf([*tail, *np.linspace(0.04, 0.96, 47), *(1 - tail)]))
    edges = edges[theirs.sf(edges) * len(draws) > 5]
    expected = np.diff(theirs.cdf(edges), prepend=0, append=1) * len(draws)
    observed = np.bincount(np.searchsorted(edges, draws), minlength=len(expected))
    return stats.chisquare(observed, expected).pvalue
