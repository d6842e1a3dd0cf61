"""Simulated line lists for the benchmarks, tidy or as untidy as real ones."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd

import epinfer as ei
from epinfer import linelist

SHORT = {"mu_inc": 1.6, "sigma_inc": 0.45, "mu_delta": 0.5, "sigma_delta": 2.5}
SHORT |= {"skew_inc": 0, "skew_delta": 0}
REPORTS = {"skew_rep": 0, "sigma_rep_rw": 0}
CONSTANT = ei.LineListModel(rt="constant")
UNTIDY = SHORT | REPORTS | {"q": 0.8, "mu_rep": 0.7, "sigma_rep": 0.6}
WIDTHS = {1: 0.3, 3: 0.25, 7: 0.15, 0: 0.3}
"""The share of exposure windows of each width in days. 0 stands for none."""
HIDDEN = 0.05
"""The share of sources that are recorded as one of a pair."""


def outbreaks(model, values, least, count=None, **options):
    """The first simulated outbreaks that reach a size."""
    every = (
        linelist.simulate_outbreak(model, values, seed=s, **options) for s in itertools.count()
    )
    return itertools.islice((x for x in every if len(x.table) >= least), count)


def widened(table, rng):
    """One-day exposure windows become wider ones, placed at random around them, or are lost."""
    width = rng.choice(list(WIDTHS), len(table), p=list(WIDTHS.values()))
    before = np.where(width, np.floor(width * rng.random(len(table))), np.nan)
    lower = table.exposure_lower - pd.to_timedelta(before, "D")
    return table.assign(
        exposure_lower=lower, exposure_upper=lower + pd.to_timedelta(width - 1, "D")
    )


def paired(table, rng, share):
    """Pair the cases by onset, and record some sources as the pair that they are in.

    Either member would give the same record, so it favours neither.
    """
    table = table.set_index("id")
    partner = pd.Series(table.index[np.minimum(np.arange(len(table)) ^ 1, len(table) - 1)])
    other = table.source.map(partner.set_axis(table.index))
    infected = table.exposure_lower.fillna(pd.Timestamp.min)
    earlier = (other.map(infected) < infected) & (table.source.map(infected) < infected)
    hidden = earlier & (other != table.source) & (rng.random(len(table)) < share)
    pairs = [
        "/".join(sorted(pair)) for pair in zip(table.source[hidden], other[hidden], strict=True)
    ]
    table.loc[hidden, "source"] = pairs
    return table.reset_index()


def untidy(outbreak):
    rng = np.random.default_rng(outbreak.seed)
    return replace(outbreak, table=widened(paired(outbreak.table, rng, HIDDEN), rng))


def of_size(size):
    """A running outbreak of about this many cases."""
    values = UNTIDY | {"log_R_init": math.log(1.4), "phi_inv_sqrt": 1.0}
    found = outbreaks(CONSTANT, values, size, days=300, max_cases=size)
    return untidy(next(x for x in found if len(x.table) < 1.1 * size))


def with_superspreader(offspring=80):
    """A running outbreak in which one case has about this many recorded offspring."""
    values = UNTIDY | {"log_R_init": math.log(1.4), "phi_inv_sqrt": 4.5}
    found = outbreaks(CONSTANT, values, offspring, days=60, max_cases=200)
    return untidy(next(x for x in found if offspring <= _most_offspring(x) <= 1.1 * offspring))


def _most_offspring(outbreak):
    return outbreak.table.source.value_counts().drop("unknown", errors="ignore").max()
