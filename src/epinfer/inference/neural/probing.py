"""Whether a function that accepts arrays of parameters really makes one simulation of each row."""

from collections.abc import Callable
from typing import Any

import numpy as np

from epinfer.distributions.prior import Columns

Run = Callable[[Columns, np.random.Generator], np.ndarray]


def rows_stay_apart(run: Run, values: Columns, others: Columns) -> bool:
    """Test whether each half of the rows is independent of the other half.

    It must come out the same when the other half's parameters and random numbers are replaced. If
    that cannot be shown, the answer is no.
    """
    n = len(next(iter(values.values())))
    try:
        first = _Recording.new(0)
        data = run(values, first)
        for kept in (np.arange(n) < n // 2, np.arange(n) >= n // 2):
            mixed = {name: np.where(kept, x, others[name]) for name, x in values.items()}
            if not _equal(run(mixed, _Splicing.of(first, kept))[kept], data[kept]).all():
                return False
    except Exception:  # Also whatever the function makes of spliced draws.
        return False
    return True


class _Recording(np.random.Generator):
    """A generator that notes the arguments and the result of each of its draws."""

    _draws: list[tuple[list[Any], Any]]

    @classmethod
    def new(cls, seed: int) -> Any:
        made = cls(np.random.PCG64(seed))
        made._draws = []
        return made

    def __getattribute__(self, name: str) -> Any:
        found = super().__getattribute__(name)
        if name.startswith("_") or not callable(found):
            return found

        def draw(*args: Any, **keywords: Any) -> Any:
            return self._noted(
                [np.array(x) for x in (*args, *keywords.values())], found(*args, **keywords)
            )

        return draw

    def _noted(self, arguments: list[Any], result: Any) -> Any:
        self._draws.append((arguments, np.array(result)))
        return result


class _Splicing(_Recording):
    """A generator that repeats a recording in the kept rows, whose arguments must not change."""

    _kept: np.ndarray

    @classmethod
    def of(cls, recording: _Recording, kept: np.ndarray) -> "_Splicing":
        made = cls.new(1)
        made._draws, made._kept = recording._draws[::-1], kept
        return made

    def _noted(self, arguments: list[Any], result: Any) -> Any:
        if not self._draws:  # A loop may go on longer for the rows that were replaced.
            return result
        (earlier, recorded), n = self._draws.pop(), len(self._kept)
        for now, before in zip(arguments, earlier, strict=True):
            if now.dtype.kind in "biuf" and _equal(now, before).mean() < self._kept.mean():
                raise ValueError("A draw's arguments mix the rows.")
        if recorded.size % n:
            raise ValueError("The rows share a draw.")
        rows = (
            (*[slice(None)] * recorded.shape.index(n), self._kept) if n in recorded.shape else ...
        )
        result[rows] = recorded[rows]
        return result


def _equal(now: np.ndarray, before: np.ndarray) -> np.ndarray:
    return np.isclose(now, before, rtol=1e-9, atol=0, equal_nan=True)
