"""The layout of `fit.nc`. docs/results.md describes it; every earlier version must still open."""

import io
import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from epinfer.results.frozen import frozen_json
from epinfer.results.records import check_format

if TYPE_CHECKING:
    from epinfer.results.fit import Fit

FORMAT, VERSION = "epinfer-fit", 2
_DRAW_GROUPS = ("posterior", "sample_stats")
_TABLE_GROUPS = ("tables", "outputs")


def draws_tree(fit: "Fit") -> xr.DataTree:
    """The groups that ArviZ knows."""
    groups = {name: getattr(fit, name) for name in _DRAW_GROUPS}
    return xr.DataTree.from_dict({name: _dataset(g) for name, g in groups.items() if g})


def write(fit: "Fit", record: Mapping[str, Any], file: Path) -> None:
    """Store a fit, with `record` holding each field that is neither arrays nor tables."""
    tree = draws_tree(fit)
    for group in _TABLE_GROUPS:
        for name, frame in getattr(fit, group).items():
            tree[f"{group}/{name}"] = xr.DataTree(_table_dataset(frame))
    contents = {group: list(getattr(fit, group)) for group in _DRAW_GROUPS + _TABLE_GROUPS}
    text = json.dumps({**record, "contents": contents})
    tree.attrs = {"format": FORMAT, "format_version": VERSION, "record": text, **_sealed([text])}
    # HDF5 then checks each array as it reads it, so damage cannot pass for other numbers.
    for node in tree.subtree:
        for variable in node.variables.values():
            if variable.dtype.kind in "biuf" and variable.size:
                variable.encoding["fletcher32"] = True
    # HDF5 works in memory. Given a path, it would need locks, which network drives may lack.
    file.write_bytes(tree.to_netcdf(engine="h5netcdf"))


def read(content: bytes, file: Path) -> dict[str, Any]:
    """The fields of the fit in a file's content."""
    with xr.open_datatree(io.BytesIO(content), engine="h5netcdf") as tree:
        check_format(frozen_json(tree.attrs), file, FORMAT, VERSION)
        (fields,) = _unsealed([tree.attrs["record"]], tree.attrs)
        contents = fields.pop("contents")
        for group in _DRAW_GROUPS:
            fields[group] = {name: tree[group][_key(name)].values for name in contents[group]}
        for group in _TABLE_GROUPS:
            fields[group] = {name: _frame(tree[group][name]) for name in contents[group]}
    return fields


def _sealed(texts: Sequence[str]) -> dict[str, Any]:
    """A checksum for text, which HDF5 does not check as it does numbers."""
    return {"crc32": zlib.crc32("".join(texts).encode())}


def _unsealed(texts: Sequence[str], attrs: Mapping[Any, Any]) -> list[Any]:
    if _sealed(texts)["crc32"] != attrs["crc32"]:
        raise ValueError("text does not match its checksum")
    return [json.loads(text) for text in texts]


def _key(name: str) -> str:
    """A slash would start a new group."""
    return name.replace("%", "%25").replace("/", "%2F")


def _dataset(arrays: Mapping[str, np.ndarray]) -> xr.Dataset:
    variables = {}
    for name, values in arrays.items():
        extra = [f"{_key(name)}_dim_{axis}" for axis in range(values.ndim - 2)]
        variables[_key(name)] = (["chain", "draw", *extra], values.copy())
    dataset = xr.Dataset(variables, attrs={"inference_library": "epinfer"})
    return dataset.assign_coords({dim: np.arange(size) for dim, size in dataset.sizes.items()})


def _table_dataset(frame: pd.DataFrame) -> xr.Dataset:
    """Columns go by position, since their names are users' text."""
    variables = {
        f"column_{position}": ("row", *_encoded(column))
        for position, (_, column) in enumerate(frame.items())
    }
    names = json.dumps(list(frame.columns), default=_plain)
    return xr.Dataset(variables, attrs={"columns": names, **_sealed([names])})


def _encoded(column: pd.Series) -> tuple[np.ndarray, dict[str, Any]]:
    """Numbers as they are, times as integers, and any other cell as JSON."""
    kind = column.dtype.kind if isinstance(column.dtype, np.dtype) else "O"
    attrs = {"pandas_dtype": str(column.dtype)}
    if kind in "biuf":
        return column.to_numpy(), attrs | {"stored_as": "numbers"}
    if kind in "mM":
        return column.to_numpy().view(np.int64), attrs | {"stored_as": "ticks"}
    cells = column.astype(object).where(column.notna(), None)
    texts = [json.dumps(cell, default=_plain) for cell in cells]
    return np.array(texts, dtype=object if texts else str), attrs | {
        "stored_as": "json",
        **_sealed(texts),
    }


def _plain(cell: object) -> object:
    return cell.item() if isinstance(cell, np.number | np.bool) else str(cell)


def _frame(node: Any) -> pd.DataFrame:
    (names,) = _unsealed([node.attrs["columns"]], node.attrs)
    frame = pd.DataFrame({i: _decoded(node[f"column_{i}"]) for i in range(len(names))})
    return frame.set_axis(names, axis="columns")


def _decoded(variable: xr.DataArray) -> pd.Series:
    values, dtype = variable.values, variable.attrs["pandas_dtype"]
    match variable.attrs["stored_as"]:
        case "numbers":
            return pd.Series(values)
        case "ticks" if np.dtype(dtype).kind in "mM":
            return pd.Series(values.view(dtype))
        case "json":
            cells = pd.Series(_unsealed(values.tolist(), variable.attrs), dtype=object)
            # Before pandas 3, "str" would turn a missing cell into the text "None".
            return cells.astype(dtype).where(cells.notna(), None)
    raise ValueError("a table's column is stored in an unknown way")
