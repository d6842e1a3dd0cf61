"""What is read back from a count model's fit: its problem, and draws of its parameters."""

import json
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd

from epinfer.distributions.prior import Columns
from epinfer.errors import InputError
from epinfer.results import Fit
from epinfer.series import Problem, restore


@dataclass(frozen=True)
class _Saved:
    """A fit, which is equal to any other of the same model and data."""

    content: tuple[object, ...]
    fit: Fit = field(compare=False)


def problem_of(fit: Fit) -> Problem:
    """Rebuild the model and data of a count model's fit: once, for its checks, states and page."""
    if not isinstance(fit, Fit) or fit.model.get("kind") != "counts" or "data" not in fit.tables:
        raise InputError("This needs the fit of a count model, as `epinfer fit` makes.")
    tables = (fit.tables[name] for name in fit.model["periods"])
    cells = ((*x, pd.util.hash_pandas_object(x).to_numpy().tobytes()) for x in tables)
    return _restored(_Saved((json.dumps(fit.model), *cells), fit))


@lru_cache(maxsize=1)
def _restored(saved: _Saved) -> Problem:
    return restore(saved.fit.model, saved.fit.tables)


def spread_draws(fit: Fit, n: int, offset: float = 0.5) -> Columns:
    """Return n draws of the fitted parameters, spread evenly over the chains."""
    rows = ((np.arange(n) + offset) * np.prod(fit.shape) / n).astype(int)
    return {x: fit.scalars[x].ravel()[rows] for x in problem_of(fit).parameters.prior.names}
