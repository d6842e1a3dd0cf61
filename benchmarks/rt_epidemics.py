"""Simulated epidemics with a known R(t), and Cori's estimate of it. Neither uses epinfer."""

import numpy as np
import pandas as pd
from scipy import stats

GENERATION, INCUBATION, REPORTING = (5.0, 2.5), (5.0, 2.2), (2.0, 1.2)
"""The mean and sd, in days, of a gamma, a lognormal and a gamma distribution."""
DAYS, BEFORE = 90, 25
KINDS = ("sudden", "gradual")


def gamma(mean, sd):
    return stats.gamma((mean / sd) ** 2, scale=sd**2 / mean)


def lognormal(mean, sd):
    variance = np.log1p((sd / mean) ** 2)
    return stats.lognorm(np.sqrt(variance), scale=mean * np.exp(-variance / 2))


def course(kind, rng):
    """R on each day. It may change at any time, up to the last day."""
    days = np.arange(BEFORE + DAYS)
    if kind == "gradual":
        periods, phases = rng.uniform(35, 100, (2, 1)), rng.uniform(0, 2 * np.pi, (2, 1))
        return np.exp(0.03 + 0.2 * np.sin(2 * np.pi * days / periods + phases).sum(axis=0))
    spell = np.searchsorted(np.cumsum(rng.uniform(12, 40, 12)), days)
    signs = (-1) ** (np.arange(12) + rng.integers(2))
    return np.exp(0.03 + signs * rng.uniform(0.05, 0.4, 12))[spell]


def infection_times(R, rng):
    """A branching process in continuous time, or None if it grows past 300,000 cases."""
    latest = rng.uniform(-5, 0, int(np.exp(rng.uniform(np.log(100), np.log(1500)))))
    found = [latest]
    while len(latest):
        # Contacts come at the highest R, and are thinned to that of their own day.
        parents = np.repeat(latest, rng.poisson(R.max(), len(latest)))
        times = parents + gamma(*GENERATION).rvs(len(parents), rng)
        times = times[(times >= 0) & (times < len(R))]
        found.append(latest := times[rng.random(len(times)) < R[times.astype(int)] / R.max()])
        if sum(map(len, found)) > 300_000:
            return None
    return np.concatenate(found)


def epidemic(kind, seed):
    """Daily reports with delays, weekday effects and noise, beside each day's true R."""
    rng = np.random.default_rng([KINDS.index(kind), seed])
    while True:
        R = course(kind, rng)
        if (times := infection_times(R, rng)) is None:
            continue
        times = times + lognormal(*INCUBATION).rvs(len(times), rng)
        times = times + gamma(*REPORTING).rvs(len(times), rng)
        due = np.histogram(times, np.arange(BEFORE, BEFORE + DAYS + 1))[0]
        if due.reshape(-1, 10).mean(axis=1).min() >= 10:
            return reported(due, R[BEFORE:], rng)


def reported(due, R, rng):
    """About half of the cases are counted, by weekday and with a noise of 10%."""
    dates = pd.date_range("2031-03-03", periods=len(R)) + pd.Timedelta(days=int(rng.integers(7)))
    weekdays = np.array([1.3, 1.2, 1.1, 1.05, 1.0, 0.75, 0.6])[dates.day_of_week]
    shares = np.minimum(0.5 * weekdays * rng.gamma(100, 0.01, len(R)), 1)
    return pd.DataFrame({"date": dates, "cases": rng.binomial(due, shares), "R": R})


def year(seed):
    """A year of daily reports, in waves of tens to thousands a day, by the renewal equation."""
    rng, days = np.random.default_rng(seed), np.arange(BEFORE + 365)
    R = np.exp(0.22 * np.sin(2 * np.pi * days / 150) + 0.1 * np.sign(np.sin(2 * np.pi * days / 50)))
    weights, infections = serial_weights(), [200] * 30
    for today in R:
        infections.append(rng.poisson(today * weights[1:] @ infections[:-30:-1]))
    times = np.repeat(days, infections[30:]) + 0.5
    times += lognormal(*INCUBATION).rvs(len(times), rng) + gamma(*REPORTING).rvs(len(times), rng)
    return reported(np.histogram(times, np.arange(BEFORE, len(days) + 1))[0], R[BEFORE:], rng)


def serial_weights(days=30):
    """The chance that a generation spans each whole number of days, from 0."""
    starts = (np.arange(200) + 0.5) / 200
    below = gamma(*GENERATION).cdf(np.arange(days + 1)[:, None] - starts).mean(axis=1)
    weights = np.diff(below) * (np.arange(days) > 0)
    return weights / weights.sum()


def cori(cases, window=7):
    """The 5%, 50% and 95% points of R over the window that ends on each day, as in EpiEstim."""
    pressure = np.convolve(cases, serial_weights())[: len(cases)]
    sums = (pd.Series(x).rolling(window).sum().to_numpy() for x in (cases, pressure))
    posterior = stats.gamma(1 + next(sums), scale=1 / (0.2 + next(sums)))
    found = posterior.ppf([[0.05], [0.5], [0.95]])
    found[:, :window] = np.nan
    return found


def by_infection(estimates, window=7):
    """Move Cori's estimates back by the mean delay and half the window. The last is carried on."""
    shift = round(INCUBATION[0] + REPORTING[0]) + window // 2
    return np.hstack([estimates[:, shift:], np.repeat(estimates[:, -1:], shift, axis=1)])
