"""The latent values that a fit keeps, from which its hidden paths are replayed."""

import math
from typing import TYPE_CHECKING, Self

import numpy as np

from epinfer.distributions.prior import Columns
from epinfer.engine.compile.layout import filter_layout
from epinfer.engine.gradient.posterior import Posterior
from epinfer.inference.replay import Replay
from epinfer.model.graph.nodes import DRAWS, Node, ancestry
from epinfer.results import Fit
from epinfer.series import Problem

if TYPE_CHECKING:
    import xarray as xr

GROUP = "latent"
"""Their name among a fit's `datasets`."""
FEWEST_KEPT, MOST_KEPT, MOST_VALUES = 250, 10_000, 1_000_000


def stored(posterior: Posterior, positions: np.ndarray) -> "xr.Dataset":
    """Tabulate the latent values of evenly spaced draws, at the ticks at which each is drawn."""
    import xarray as xr

    chains, draws, size = positions.shape
    n = min(math.ceil(np.clip(MOST_VALUES / size, FEWEST_KEPT, MOST_KEPT) / chains), draws)
    kept, places = np.arange(n) * draws // n, posterior.draws(np.arange(float(size))[None])
    arrays, coords = {}, {"chain": np.arange(chains), "draw": kept}
    for j, draw in enumerate(_draws(posterior.problem)):
        own = places[draw].reshape(len(posterior.problem.clock), -1)
        coords[f"tick_{j}"] = ticks = np.flatnonzero(~np.isnan(own[:, 0]))
        values = positions[:, kept][..., own[ticks].astype(int)]
        arrays[f"latent_{j}"] = ("chain", "draw", f"tick_{j}", f"level_{j}"), values
    return xr.Dataset(arrays, coords)


def holds_paths(fit: Fit) -> bool:
    """Test whether a count model's fit fixes its own hidden paths, with no need of a filter."""
    return fit.method == "nuts"


def whole_draws(fit: Fit) -> np.ndarray:
    """Return the draws of each chain that have their latent values, or all if there are none."""
    return fit.datasets[GROUP]["draw"].values if GROUP in fit.datasets else np.arange(fit.shape[1])


class KeptDraws:
    """Some of a fit's draws, with their latent values."""

    def __init__(self, fit: Fit, problem: Problem, rows: np.ndarray) -> None:
        """Take rows of the pooled draws, which must be among `whole_draws`."""
        self.problem, self._group = problem, fit.datasets.get(GROUP)
        self._chains, draws = np.divmod(rows, fit.shape[1])
        self._draws = np.searchsorted(whole_draws(fit), draws)
        names = problem.parameters.prior.names
        self.fitted: Columns = {name: fit.scalars[name].ravel()[rows] for name in names}

    @classmethod
    def evenly(cls, fit: Fit, problem: Problem, n: int, offset: float = 0.5) -> Self:
        """Spread n draws over the chains. Some repeat, if the fit has fewer."""
        rows = np.ravel(fit.shape[1] * np.arange(fit.shape[0])[:, None] + whole_draws(fit))
        return cls(fit, problem, rows[((np.arange(n) + offset) * len(rows) / n).astype(int)])

    def thetas(self, part: slice = slice(None)) -> np.ndarray:
        """Return every parameter, for some of the draws."""
        fitted = {name: x[part] for name, x in self.fitted.items()}
        return self.problem.parameters.complete(fitted, len(self._draws[part]))

    def replay(self, part: slice = slice(None)) -> Replay:
        """Return the runs that have the latent values of some of the draws."""
        found, group, ticks = {}, self._group, len(self.problem.clock)
        for j, draw in enumerate(_draws(self.problem)):
            assert group is not None
            values = group[f"latent_{j}"].values[self._chains[part], self._draws[part]]
            whole = np.full((len(values), ticks, values.shape[2]), np.nan)
            whole[:, group[f"tick_{j}"].values] = values
            found[draw] = whole.reshape(len(values), ticks, *draw.graph.dimensions.shape(draw.dims))
        return Replay(self.problem, found)


def _draws(problem: Problem) -> list[Node]:
    """List the draws that can change the likelihood, in the order in which they were read."""
    programs = filter_layout(problem.model.dynamics).programs
    nodes = ancestry(node for program in programs for node in program.values())
    return sorted((node for node in nodes if node.op in DRAWS), key=lambda node: node.index)
