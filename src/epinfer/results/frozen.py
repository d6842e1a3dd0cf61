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
    """A read-only dict, which `json` still takes. Its copies are ordinary dicts."""

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple:
        return dict, (dict(self),)


class FrozenList(list):
    """A read-only list, to go with `FrozenDict`."""

    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple:
        return list, (list(self),)


class Copies(Mapping[str, Any]):
    """Named DataFrames or Datasets. They cannot be locked, so each look-up gives a copy."""

    def __init__(self, items: Mapping[str, Any]) -> None:
        self._items = {name: item.copy(deep=True) for name, item in items.items()}

    def __getitem__(self, name: str) -> Any:
        return self._items[name].copy(deep=True)

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self)})"


class Frames(Copies):
    """Named tables, as they will be once saved."""

    def __init__(self, frames: Mapping[str, pd.DataFrame]) -> None:
        self._items = {name: _storable(frame) for name, frame in frames.items()}


def _storable(frame: pd.DataFrame) -> pd.DataFrame:
    """Copy a table, with a named index as columns, headings as text and dates as datetime64."""
    frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str).infer_objects()
    if frame.columns.has_duplicates:
        raise ValueError(f"A table's columns must differ in name: {list(frame.columns)}.")
    for name, column in frame.items():
        if column.dtype == object and pd.api.types.infer_dtype(column) in ("date", "datetime"):
            frame[name] = pd.to_datetime(column)
    return frame.copy()


def frozen_array(values: Any) -> np.ndarray:
    """Return a private, read-only copy of an array."""
    copy = np.array(values)
    copy.flags.writeable = False
    return copy


def frozen_arrays(arrays: Mapping[str, Any]) -> Mapping[str, np.ndarray]:
    """Return private, read-only copies of named arrays."""
    return FrozenDict({name: frozen_array(values) for name, values in arrays.items()})


def frozen_json(value: Any) -> Any:
    """Return a read-only copy in JSON's types, which reads the same after saving and loading."""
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
