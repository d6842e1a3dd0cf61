"""Outbreaks that the line-list model does not describe. They share no code with its simulator."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from linelist_lists import widened
from scipy import integrate, stats

START, HORIZON = pd.Timestamp("2020-01-01"), 7
FEATURES = ("Reporting speeds up", "Control starts", "Mixed windows", "Untraced cases")
DELAYS = {
    "Gamma delays": (stats.gamma(5, scale=1.1), stats.gamma(2.5, scale=2.4)),
    "Weibull delays": (stats.weibull_min(2.5, scale=6.2), stats.weibull_min(1.7, scale=6.7)),
}
"""The incubation period and the first reporting delay."""
TIMING = stats.gamma(3, loc=-2, scale=1.2)
"""From a source's onset to an infection."""
SPEED_UP, CONTROLLED, UNTRACED, K, IMPORTS = 5, 0.6, 0.35, 0.5, 3


class Broken(NamedTuple):
    """A list that runs on past its cut-off, and the truth behind it."""

    table: pd.DataFrame
    as_of: pd.Timestamp
    features: tuple
    recognised: pd.Timestamp
    first_r: float

    def r_on(self, day):
        controlled = "Control starts" in self.features and pd.Timestamp(day) >= self.recognised
        return CONTROLLED if controlled else self.first_r

    def delays(self):
        incubation, reporting = DELAYS[self.features[0]]
        power = SPEED_UP if "Reporting speeds up" in self.features else 1
        return {
            "incubation_mean": incubation.mean(),
            "incubation_q95": incubation.ppf(0.95),
            "serial_mean": incubation.mean() + TIMING.mean(),
            "report_mean": integrate.quad(lambda x: reporting.sf(x) ** power, 0, 100)[0],
        }


def _dates(days):
    return START + pd.to_timedelta(np.floor(days), "D")


def _outbreak(rng, features, recognised, cutoff, first_r):
    incubation, reporting = DELAYS[features[0]]
    onset = rng.uniform(0, 3, IMPORTS)
    infection, source = onset - incubation.rvs(IMPORTS, rng), np.full(IMPORTS, -1)
    new = np.arange(IMPORTS)
    while len(new) and len(onset) < 20_000:
        new = new[onset[new] < cutoff + HORIZON + 2]
        controlled = (onset[new] >= recognised) & ("Control starts" in features)
        r = np.where(controlled, CONTROLLED, first_r)
        parents = np.repeat(new, rng.negative_binomial(K, K / (K + r)))
        infected = np.maximum(onset[parents] + TIMING.rvs(len(parents), rng), infection[parents])
        new = len(onset) + np.arange(len(parents))
        onset = np.append(onset, infected + incubation.rvs(len(parents), rng))
        infection, source = np.append(infection, infected), np.append(source, parents)
    report = onset + reporting.rvs(len(onset), rng)
    if "Reporting speeds up" in features:  # The hazard of being reported is multiplied.
        waited = np.maximum(recognised - onset, 0)
        left = reporting.sf(waited) * rng.random(len(onset)) ** (1 / SPEED_UP)
        report = np.where(report > recognised, onset + reporting.isf(left), report)
    return pd.DataFrame(
        {
            "id": np.arange(len(onset)).astype(str),
            "onset": _dates(onset),
            "report": _dates(report),
            "exposure_lower": _dates(np.where(source < 0, np.nan, infection)),
            "exposure_upper": _dates(np.where(source < 0, np.nan, infection)),
            "source": np.where(source < 0, "imported", source.astype(str)),
        }
    )


def broken(seed, sizes, days):
    """An outbreak with a list of some size at its cut-off, which is soon after it is recognised.

    The seed's binary digits choose its features, so that 32 seeds in a row hold every mixture.
    """
    rng = np.random.default_rng(seed)
    features = list(DELAYS)[seed % 2], *(x for i, x in enumerate(FEATURES, 1) if seed >> i & 1)
    while True:
        recognised, first_r = int(rng.integers(*days)), rng.uniform(1.5, 3.5)
        cutoff = recognised + int(rng.integers(3, 15))
        table = _outbreak(rng, features, recognised, cutoff, first_r)
        as_of = _dates(cutoff - 1)
        if sizes[0] <= (table.report <= as_of).sum() <= sizes[1]:
            break
    if "Mixed windows" in features:
        table = widened(table, rng)
    if "Untraced cases" in features:
        lost = (table.source != "imported") & (rng.random(len(table)) < UNTRACED)
        table.loc[lost, "source"] = "unknown"
    return Broken(table, as_of, features, _dates(recognised), first_r)
