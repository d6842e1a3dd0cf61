"""A trained network: the posterior of any data set of its design, at once."""

import os
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from epinfer.distributions.packing import in_brief
from epinfer.errors import InputError
from epinfer.inference.neural.designs import CountDesign, Design
from epinfer.inference.neural.estimators.coordinates import Coordinates
from epinfer.inference.neural.estimators.ensemble import Ensemble
from epinfer.inference.neural.estimators.features import Features
from epinfer.inference.neural.novelty import Novelty
from epinfer.inference.neural.posterior import NetworkPosterior
from epinfer.inference.neural.saving import read_network, save_network
from epinfer.inference.neural.training.sources import parameter_columns
from epinfer.results import Fit
from epinfer.series import Counts, Problem
from epinfer.series.reading.table import TableSource
from epinfer.system.runtime import choose_seed, whole_number

Data: TypeAlias = TableSource | Counts | Sequence[TableSource | Counts] | ArrayLike
ParameterRows: TypeAlias = Mapping[str, ArrayLike] | pd.DataFrame | pd.Series | ArrayLike
DRAWS = 10_000
MOST_VALUES = 200_000_000


class UnlikeSimulationsWarning(UserWarning):
    """A network was asked about data unlike any that it was trained on."""


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A trained network, which gives the posterior of any data set of its design.

    `train` and `load` make one. Its methods take one data set or several. For a `Model`, a data set
    is a table or an array of its values, and several are a list of tables or a stack of arrays. NaN
    is a missing cell.

    Example:
        >>> network.names
        ('beta', 'gamma')
    """

    design: Design
    features: Features
    coordinates: Coordinates
    ensemble: Ensemble
    novelty: Novelty
    training: Mapping[str, Any]
    """How it was trained: `seed`, `settings`, `seconds`, `diagnostics` and `warnings`."""

    def __post_init__(self) -> None:
        parts = self.features, self.coordinates, self.novelty
        for arrays in (*map(vars, parts), *self.ensemble.members):
            for array in arrays.values():
                array.flags.writeable = False

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters, in order."""
        return self.design.prior.names

    @property
    def warnings(self) -> tuple[str, ...]:
        """What to know about the simulations, such as how many failed and where."""
        return tuple(self.training["warnings"])

    def __repr__(self) -> str:
        settings = self.training["settings"]
        return (
            f"Network({', '.join(in_brief(self.names))} given data of shape {self.design.shape}: "
            f"{settings['members']} of {settings['estimator']}, "
            f"{settings['simulations']:,} simulations)"
        )

    def sample(self, x: Data, n: int = DRAWS, *, seed: int | None = None) -> pd.DataFrame:
        """Draw from the posterior.

        Args:
            x: One data set, or several.
            n: Draws for each data set.
            seed: For a repeatable result.

        Returns:
            A column for each parameter. Several data sets give a (dataset, draw) index.

        Example:
            >>> network.sample(data, 100, seed=1).shape
            (100, 2)
        """
        cells = self._trusted_cells(x)
        values = self._draw(cells, n, choose_seed(seed))
        labels = range(len(cells)), range(n)
        several = len(cells) > 1
        index = pd.MultiIndex.from_product(labels, names=["dataset", "draw"]) if several else None
        return pd.DataFrame({name: column.ravel() for name, column in values.items()}, index)

    def log_prob(self, theta: ParameterRows, x: Data) -> np.ndarray:
        """Evaluate the log posterior density, in the parameters' own units.

        Args:
            theta: Parameters by name, or an array with a column for each in order.
            x: One data set for all the rows, several for one row, or one for each row.

        Returns:
            A value for each row, which is -inf outside the prior.

        Example:
            >>> np.isfinite(network.log_prob({"beta": [2, -1], "gamma": 1}, data))
            array([ True, False])
        """
        prior, cells = self.design.prior, self._trusted_cells(x)
        values = parameter_columns(theta, self.names)
        if np.isnan(list(values.values())).any():
            raise InputError("The parameters hold NaN.")
        rows = len(values[self.names[0]])
        if len({rows, len(cells)} - {1}) > 1:
            raise InputError(f"There are {rows:,} rows of parameters for {len(cells):,} data sets.")
        return self._posterior(cells).log_density_of_values(prior, values)

    def mode(self, x: Data, *, seed: int = 0) -> pd.Series | pd.DataFrame:
        """Find the most probable point, in the parameters' own units.

        Args:
            x: One data set, or several.
            seed: For the draws that the search starts from.

        Returns:
            A value for each parameter, or a row of them for each of several data sets.

        Example:
            >>> list(network.mode(data).index)
            ['beta', 'gamma']
        """
        prior, rng = self.design.prior, np.random.default_rng(choose_seed(seed))
        z = [self._posterior(one[None]).mode(prior, rng) for one in self._trusted_cells(x)]
        found = pd.DataFrame(prior.constrain(np.array(z))).rename_axis("dataset")
        return found if len(found) > 1 else found.iloc[0].rename("mode")

    def check(self, x: Data) -> list[str | None]:
        """Test whether data are like the simulations that the network was trained on.

        Args:
            x: One data set, or several.

        Returns:
            For each data set, why it is unlike them, or None.

        Example:
            >>> network.check(data)
            [None]
        """
        return self._problems(self._cells(x))

    def fit(self, data: Data, draws: int = DRAWS, *, seed: int | None = None) -> Fit | list[Fit]:
        """Fit data by the network alone, with no check against the exact posterior.

        Args:
            data: One data set, or several.
            draws: How many for each data set.
            seed: For a repeatable result.

        Returns:
            A `Fit` with derived values, or a list of them for several data sets.

        Example:
            >>> network.fit(data, 100, seed=1).method
            'npe'
        """
        fits = self.fit_each(data, draws, seed=seed)
        return fits if len(fits) > 1 else fits[0]

    def fit_each(self, data: Data, draws: int = DRAWS, *, seed: int | None = None) -> list[Fit]:
        """Fit as `fit` does, but always return a list.

        Args:
            data: One data set, or several.
            draws: How many for each data set.
            seed: For a repeatable result.

        Returns:
            A `Fit` for each data set.

        Example:
            >>> len(network.fit_each([data, data], 100, seed=1))
            2
        """
        began, seed = time.monotonic(), choose_seed(seed)
        designs, cells = zip(*self.design.split(data), strict=True)
        stack = self._checked(np.stack(cells))
        reported = self.design.reported(self._draw(stack, draws, seed))
        problems = self._problems(stack)
        seconds = {"compile": 0.0, "inference": (time.monotonic() - began) / len(stack)}
        return [
            Fit(
                **self.design.prior.packer.fields({k: x[i, None] for k, x in reported.items()}),
                method="npe",
                seed=seed,
                settings={**self.training["settings"], "network_seed": self.training["seed"]},
                seconds=seconds,
                diagnostics={"ess": draws, "r_hat": None, **self.training["diagnostics"]},
                warnings=(*design.warnings, *self.warnings),
                failures=(problem,) if problem else (),
                **design.provenance(cells[i]),
            )
            for i, (design, problem) in enumerate(zip(designs, problems, strict=True))
        ]

    def posterior(self, x: Data) -> NetworkPosterior:
        """Return one data set's posterior as a proposal for importance sampling.

        Args:
            x: One data set.

        Returns:
            A distribution over the prior's unconstrained coordinates.

        Example:
            >>> network.posterior(data).sample(5, np.random.default_rng(1)).shape
            (5, 2)
        """
        if len(cells := self._cells(x)) > 1:
            raise InputError(f"This takes one data set, and was given {len(cells):,}.")
        return self._posterior(cells)

    def for_problem(self, problem: Problem) -> "Network":
        """Adopt the derived values and dates of a problem that matches the network's design.

        Args:
            problem: A model with its data.

        Returns:
            The same network, reporting as that problem does.

        Example:
            >>> network.for_problem(ei.series.prepare(model, data)).names
            ('beta', 'gamma')
        """
        if not isinstance(self.design, CountDesign):
            raise InputError("This network was trained on a black box, so it cannot fit a Model.")
        self.design.check(problem)
        return replace(self, design=CountDesign(problem))

    def save(self, path: str | os.PathLike, overwrite: bool = False) -> None:
        """Write a folder that `load` reopens. If anything fails, nothing changes.

        Args:
            path: The folder.
            overwrite: Whether to replace a network that is already there.

        Example:
            >>> network.save("network")
            >>> ei.load("network").names
            ('beta', 'gamma')
        """
        save_network(self, path, overwrite)

    def _posterior(self, cells: np.ndarray) -> NetworkPosterior:
        return NetworkPosterior(self.ensemble, self.coordinates, self.features(cells))

    def _draw(self, cells: np.ndarray, n: int, seed: int) -> dict[str, np.ndarray]:
        most = MOST_VALUES // (len(cells) * len(self.names))
        whole_number("the number of draws", n, most=most)
        z = self._posterior(cells).draws(n, np.random.default_rng(seed))
        return self.design.prior.constrain(z)

    def _cells(self, data: Any) -> np.ndarray:
        return self._checked(np.stack([cells for _, cells in self.design.split(data)]))

    def _checked(self, cells: np.ndarray) -> np.ndarray:
        """Reshape cells to (data sets, times, channels), and refuse gaps unlike training's."""
        cells = cells.reshape(len(cells), *self.novelty.sometimes_missing.shape)
        empty, never_filled = np.isnan(cells), np.isnan(self.novelty.extremes[0])
        for wrong, state, trained in (
            (empty & ~self.novelty.sometimes_missing, "is empty", "a value"),
            (~empty & never_filled, "has a value", "none"),
        ):
            if wrong.any():
                dataset, cell = divmod(int(wrong.argmax()), wrong[0].size)
                where = f"In data set {dataset}" if len(cells) > 1 else "In these data"
                raise InputError(
                    f"{where}, {self.design.describe_cell(cell)} {state}, but the network was "
                    f"trained with {trained} there. Train on data like these, or on full data "
                    "with --missing 0.3 to allow for gaps anywhere."
                )
        return cells

    def _problems(self, cells: np.ndarray) -> list[str | None]:
        return self.novelty.problems(cells, self.features, self.design.describe_cell)

    def _trusted_cells(self, data: Any) -> np.ndarray:
        """Return the cells, with a warning for results that have no place for a failure."""
        cells = self._cells(data)
        if found := [(i, text) for i, text in enumerate(self._problems(cells)) if text]:
            which = f"{len(found):,} of {len(cells):,} data sets fail; first, {found[0][0]}. "
            text = (which if len(cells) > 1 else "") + found[0][1]
            warnings.warn(text, UnlikeSimulationsWarning, stacklevel=3)
        return cells


def load_network(path: str | os.PathLike) -> Network:
    """Reopen a saved network from its folder."""
    return read_network(path, Network)
