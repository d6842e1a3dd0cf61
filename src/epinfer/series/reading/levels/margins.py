"""A quantity in a table that has a dimension which it lacks, such as the deaths of all ages."""

from dataclasses import replace

import numpy as np
import pandas as pd

from epinfer.series.reading.cells import TOTAL, UNLABELLED, Cells

FEWEST_AGREEMENTS = 4
"""So many cells that repeat another level's value, other than 0, are no coincidence."""


class Margin:
    """The ways in which cells may give one value for all the levels of a dimension."""

    def __init__(self, cells: Cells, dimension: str, size: int) -> None:
        self.cells, self.dimension, self.size = cells, dimension, size
        self.codes, self.groups = cells.levels[dimension], cells.without(dimension).groups()

    def chosen(self, level: int | None) -> Cells:
        """Return the cells of one level; or with None, of the totals."""
        if level is not None:
            return self._kept(self.codes == level)
        named = self.codes <= TOTAL
        labelled = (named & self.cells.filled).any()
        return self._first_of(self.codes, named if labelled else self.codes < 0)

    def totals(self) -> Cells | None:
        """Return the rows of totals. Those with no label count if the levels do not gainsay it."""
        filled, bare = self.cells.filled, self.codes == UNLABELLED
        if (filled & (self.codes <= TOTAL)).any():
            return self.chosen(None)
        if not (filled & bare).any():
            return None
        sums = [self._sums(filled & part) for part in (bare, ~bare)]
        return None if np.any(np.abs(sums[0] - sums[1]) > 1e-9) else self.chosen(None)

    def single(self) -> Cells | None:
        """Return each time's one filled cell, if none has more, or all are 0."""
        several = np.bincount(self.groups, self.cells.filled).max(initial=0) > 1
        if several and np.nan_to_num(self.cells.values).any():
            return None
        return self._first_of(np.arange(len(self.cells)), np.ones(len(self.cells), bool))

    def repeated(self) -> Cells | None:
        """Return one copy of each value, if all the levels that have one have the same."""
        filled = self.cells.filled
        # Rows may also differ in something that the model has not, such as sex.
        for units in (np.arange(len(self.cells)), self.codes):
            keys = [self.groups[filled], units[filled]]
            sums = pd.Series(self.cells.values[filled]).groupby(keys).sum()
            if (sums.groupby(level=0).nunique() == 1).all():
                return self._first_of(units, np.ones_like(filled))
        return None

    def surely_repeated(self) -> bool:
        """Test whether equal values are no coincidence, as a few 1s among blanks may be."""
        counted = self.cells.filled & (self.cells.values != 0)
        sizes = self._levels_among(counted)
        whole = np.sum(sizes >= self.size)
        return bool(whole * (self.size - 1) >= FEWEST_AGREEMENTS and whole > np.sum(sizes > 0) / 2)

    def nearly_one_value(self) -> bool:
        """Test whether most times have one value, or one repeated, as if the rest were slips."""
        values = pd.Series(self.cells.values).groupby(self.groups).agg(["min", "max", "count"])
        values = values[values["max"] > 2]  # Smaller counts agree by chance.
        return bool(len(values) and (values["min"] == values["max"]).mean() > 0.5)

    def parts(self) -> Cells:
        """Return the cells to add up, marking those of times at which a level has none."""
        real = (self.codes >= 0) & (self.codes < self.size)
        short = self.cells.short | (self._levels_among(real) < self.size)[self.groups]
        return replace(self.cells, short=short).take(real | self.cells.filled)

    def _levels_among(self, which: np.ndarray) -> np.ndarray:
        """Count the levels that have one of these cells, at each time."""
        which = which & (self.codes >= 0) & (self.codes < self.size)
        pairs = np.unique(self.groups[which] * self.size + self.codes[which])
        return np.bincount(pairs // self.size, minlength=self.groups.max(initial=0) + 1)

    def _sums(self, which: np.ndarray) -> np.ndarray:
        sums = np.bincount(self.groups, np.where(which, self.cells.values, 0))
        return np.where(np.bincount(self.groups, which) > 0, sums, np.nan)

    def _first_of(self, units: np.ndarray, among: np.ndarray) -> Cells:
        """Keep each time's cells of one unit: the first that is filled, if any is."""
        order = np.lexsort((~self.cells.filled, ~among, self.groups))
        first = order[np.unique(self.groups[order], return_index=True)[1]]
        return self._kept(among & (units == units[first][self.groups]))

    def _kept(self, which: np.ndarray) -> Cells:
        return self.cells.take(which).without(self.dimension)
