"""Small models and tables that several tests share."""

import tomllib
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

import epinfer as ei

REFERENCE = Path(__file__).parent / "reference"
ANSWERS = {
    name: SimpleNamespace(**values)
    for name, values in tomllib.loads((REFERENCE / "answers.toml").read_text()).items()
}
EXACT = ANSWERS["sir"]
SIR_FILE = str(REFERENCE / "sir.toml")
"""The model of the reference answers. Unlike the starter, it ends infections at a rate."""
REPORTS_FILE = str(files("epinfer") / "examples" / "sir_reports.csv")
SIR = ei.Model.from_file(SIR_FILE)
TRUTH = EXACT.at

LINEAR = ei.Model(
    t0=0,
    parameters={"a": 0.8, "q": 0.7, "r": 0.9},
    initial={"x": "Normal(1, 2)"},
    update={"x": "Normal(a * x, q)"},
    observe={"y": "Normal(x, r)"},
)
LINEAR_DATA = pd.DataFrame({"t": range(1, 9), "y": [0.3, 1.9, np.nan, -0.8, -2.1, 0.2, 1.1, 0.4]})


def reference(request, name):
    """A reference model, with counts and parameters. Without the data, the test is skipped."""
    bundled = {"sir": REPORTS_FILE, "sir_large": REFERENCE / "sir_large.csv"}
    model, covariates = ei.Model.from_file(REFERENCE / f"{name}.toml"), None
    if not (data := bundled.get(name)):
        folder = request.getfixturevalue("shared") / "data" / name.removesuffix("_measles")
        data = folder / "cases.csv"
        covariates = folder / "covariates.csv" if model.structure.covariates else None
    return model, ei.read_counts(data, covariates=covariates), ANSWERS[name].at


def kalman(y, a=0.8, q=0.7, r=0.9):
    """`LINEAR`'s log-likelihood terms, and its filtered means and variances."""
    mean, variance, rows = 1.0, 4.0, []
    for datum in y:
        mean, variance, term = a * mean, a * a * variance + q * q, 0.0
        if not np.isnan(datum):
            spread = variance + r * r
            term = -0.5 * (np.log(2 * np.pi * spread) + (datum - mean) ** 2 / spread)
            mean, variance = mean + variance / spread * (datum - mean), variance * r * r / spread
        rows.append((term, mean, variance))
    return np.array(rows).T


def arrivals(**keys):
    """Exactly ten arrivals a day, seen with Poisson error, so that likelihoods are known."""
    return ei.Model(
        **{
            "dt": 1,
            "time_unit": "day",
            "initial": {"X": 0},
            "flows": {"arrive": {"to": "X", "count": 10}},
            "observe": {"y": "Poisson(arrive)"},
        }
        | keys
    )


def table(times, **columns):
    return pd.DataFrame({"time": times, **columns})
