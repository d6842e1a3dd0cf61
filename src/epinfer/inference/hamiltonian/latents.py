"""The latent values that a fit keeps, from which its hidden paths are replayed."""

from typing import TYPE_CHECKING

import numpy as np

from epinfer.distributions.prior import Columns
from epinfer.engine.compile.layout import filter_layout
from epinfer.inference.replay import Latents
from epinfer.model.graph.nodes import DRAWS, Node, ancestry
from epinfer.results import Fit
from epinfer.series import Problem

if TYPE_CHECKING:
    import xarray as xr

GROUP = "latent"
"""Their name among a fit's `datasets`."""
FEWEST_KEPT, MOST_KEPT, MOST_VALUES = 250, 2000, 1_000_000


def kept_rows(total: int, size: int) -> np.ndarray:
    """Choose the draws, evenly over the chains, whose `size` latent values a fit keeps."""
    n = min(int(np.clip(MOST_VALUES // size, FEWEST_KEPT, MOST_KEPT)), total)
    return (2 * np.arange(n) + 1) * total // (2 * n)


def stored(problem: Problem, rows: np.ndarray, latents: Latents) -> "xr.Dataset":
    """Tabulate each draw's values, at the ticks at which it is made."""
    import xarray as xr

    arrays, coords = {}, {"sample": rows}
    for j, draw in enumerate(_draws(problem)):
        values = latents[draw].reshape(*latents[draw].shape[:2], -1)
        coords[f"tick_{j}"] = ticks = np.flatnonzero(~np.isnan(values[0, :, 0]))
        arrays[f"draw_{j}"] = ("sample", f"tick_{j}", f"level_{j}"), values[:, ticks]
    return xr.Dataset(arrays, coords)


def holds_paths(fit: Fit) -> bool:
    """Test whether a count model's fit fixes its own hidden paths, with no need of a filter."""
    return fit.method == "nuts"


class KeptDraws:
    """n of a fit's draws, spread evenly, with their latent values. Some repeat if few are kept."""

    def __init__(self, fit: Fit, problem: Problem, n: int, offset: float = 0.5) -> None:
        self.problem, self._group = problem, fit.datasets.get(GROUP)
        rows = (
            np.arange(np.prod(fit.shape)) if self._group is None else self._group["sample"].values
        )
        self._chosen = ((np.arange(n) + offset) * len(rows) / n).astype(int)
        self.fitted: Columns = {
            name: fit.scalars[name].ravel()[rows[self._chosen]]
            for name in problem.parameters.prior.names
        }

    def thetas(self, part: slice = slice(None)) -> np.ndarray:
        """Return every parameter, for some of the draws."""
        fitted = {name: x[part] for name, x in self.fitted.items()}
        return self.problem.parameters.complete(fitted, len(self._chosen[part]))

    def latents(self, part: slice = slice(None)) -> Latents:
        """Return the latent values of some of the draws, which are NaN where none is made."""
        found, chosen, group = {}, self._chosen[part], self._group
        for j, draw in enumerate(_draws(self.problem)):
            assert group is not None
            values = group[f"draw_{j}"].values[chosen]
            whole = np.full((len(chosen), len(self.problem.clock), values.shape[2]), np.nan)
            whole[:, group[f"tick_{j}"].values] = values
            found[draw] = whole.reshape(*whole.shape[:2], *draw.graph.dimensions.shape(draw.dims))
        return found


def _draws(problem: Problem) -> list[Node]:
    """List the draws that can change the likelihood, in the order in which they were read."""
    programs = filter_layout(problem.model.dynamics).programs
    nodes = ancestry(node for program in programs for node in program.values())
    return sorted((node for node in nodes if node.op in DRAWS), key=lambda node: node.index)
