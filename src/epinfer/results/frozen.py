"""Read-only copies of the containers that a result holds."""

import os
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any, NoReturn

import numpy as np
import pandas as pd


def _refuse(*_: object, **__: object) -> NoReturn:
    raise TypeError("A result cannot be changed. Work on a copy.")


class FrozenDict(dict):
    """A real dict, so that `json` takes it. Its copies are ordinary dicts."""

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple:
        return dict, (dict(self),)


class FrozenList(list):
    """The list to go with `FrozenDict`."""

    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple:
        return list, (list(self),)


class Frames(Mapping[str, pd.DataFrame]):
    """Named tables. A DataFrame cannot be locked, so each look-up gives a copy."""

    def __init__(self, frames: Mapping[str, pd.DataFrame]) -> None:
        self._frames = {name: _storable(frame) for name, frame in frames.items()}

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self._frames[name].copy()

    def __iter__(self) -> Iterator[str]:
        return iter(self._frames)

    def __len__(self) -> int:
        return len(self._frames)

    def __repr__(self) -> str:
        return f"Frames({', '.join(self)})"


def _storable(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy as it will be once saved: a named index as columns, date objects as datetime64."""
    frame = frame.reset_index(drop=not any(frame.index.names)).copy()
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype == object and pd.api.types.infer_dtype(column) in ("date", "datetime"):
            frame.isetitem(position, pd.to_datetime(column))
    return frame


def frozen_arrays(arrays: Mapping[str, Any]) -> Mapping[str, np.ndarray]:
    """Private, read-only copies of named arrays."""
    copies = {name: np.array(values) for name, values in arrays.items()}
    for values in copies.values():
        values.flags.writeable = False
    return FrozenDict(copies)


def frozen_json(value: Any) -> Any:
    """A read-only copy in JSON's types, so that it reads the same after saving and loading."""
    if isinstance(value, Mapping):
        return FrozenDict({str(key): frozen_json(item) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return FrozenList(frozen_json(item) for item in value)
    if isinstance(value, np.datetime64):
        return str(value)
    if hasattr(value, "tolist"):
        return frozen_json(value.tolist())
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"A {type(value).__name__} cannot be recorded as JSON.")
