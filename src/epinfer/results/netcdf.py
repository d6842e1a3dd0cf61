"""The layout of a result's netCDF file, which docs/results.md describes."""

import io
import json
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from epinfer.distributions.packing import SCALARS, Packer
from epinfer.results.frozen import frozen_json
from epinfer.results.records import check_format

Groups = dict[str, Any]
"""A `Dataset` or a `DataFrame` for each path in a file."""
MISSING = "\ufffe"
"""A missing cell of text, for which netCDF has no fill value. Unicode keeps it out of use."""


def dataset(
    arrays: Mapping[str, np.ndarray], leading: Mapping[str, ArrayLike], packer: Packer = SCALARS
) -> xr.Dataset:
    """Label arrays whose first axes have the coordinates `leading`, and whose last the packer's."""
    variables, coords = {}, {}
    for name, values in arrays.items():
        axes = [*leading.items(), *((dim, packer.coords[dim]) for dim in packer.dims.get(name, ()))]
        axes += [(f"{name}_dim_{i}", range(n)) for i, n in enumerate(values.shape[len(axes) :])]
        dims: list[str] = []
        for dim, levels in axes:
            while dim in arrays or _escaped(dim) in dims:
                dim += "_"
            dims.append(_escaped(dim))
            coords[dims[-1]] = np.array(levels)
        variables[_escaped(name)] = dims, values.copy()
    return xr.Dataset(variables, coords, {"inference_library": "epinfer"})


def arrays_of(group: xr.Dataset | None) -> dict[str, np.ndarray]:
    """Return the arrays that `dataset` was given."""
    return {unquote(str(name)): x.values for name, x in (group or {}).items()}


def coords_of(group: xr.Dataset, dims: Mapping[str, list[str]]) -> dict[str, np.ndarray]:
    """Return the levels of the named dimensions that `dataset` was given."""
    return {
        dim: group[stored].values
        for name, named in dims.items()
        for dim, stored in zip(named, group[_escaped(name)].dims[-len(named) :], strict=True)
    }


def write(file: Path, header: Mapping[str, Any], record: Mapping[str, Any], groups: Groups) -> None:
    """Store arrays and tables, with the format in `header` and every other field in `record`."""
    tables = {path: x for path, x in groups.items() if isinstance(x, pd.DataFrame)}
    contents = {path: list(group) for path, group in groups.items() if path not in tables}
    dtypes = {path: dict(frame.dtypes.astype(str)) for path, frame in tables.items()}
    text = json.dumps({**record, "contents": contents, "dtypes": dtypes})
    tree = xr.DataTree.from_dict(groups | {path: _rows(frame) for path, frame in tables.items()})
    tree.attrs = {**header, "record": text, "crc32": zlib.crc32(text.encode())}
    for variable in (x for node in tree.subtree for x in node.variables.values() if x.size):
        # HDF5 checks each array as it reads it, but text only if that is stored as characters.
        variable.encoding = {"dtype": "S1"} if variable.dtype.kind in "OU" else {}
        shrinks = variable.dtype.kind == "i"  # Counts do, and other numbers hardly.
        variable.encoding |= {"fletcher32": True, "zlib": shrinks, "complevel": int(shrinks)}
    # HDF5 works in memory. Given a path, it would need locks, which network drives may lack.
    file.write_bytes(tree.to_netcdf(engine="h5netcdf"))


def read(content: bytes, file: Path, kind: str, newest: int) -> tuple[dict[str, Any], Groups]:
    """Return the record and the groups in a file of the format `kind`, up to version `newest`."""
    times = xr.coders.CFDatetimeCoder(time_unit="s")
    source = io.BytesIO(content)
    with xr.open_datatree(source, engine="h5netcdf", decode_times=times) as tree:
        check_format(frozen_json(tree.attrs), file, kind, newest)
        (record,) = _unsealed([tree.attrs["record"]], tree.attrs)
        contents = record.pop("contents")
        if tree.attrs["format_version"] == 1:
            paths = [f"{x}/{name}" for x in ("tables", "outputs") for name in contents.pop(x)]
            groups: Groups = {path: _frame_v1(tree[path]) for path in paths}
            contents = {path: list(map(_escaped, x)) for path, x in contents.items() if x}
        else:
            groups = {path: _frame(tree[path], x) for path, x in record.pop("dtypes").items()}
        return record, groups | {path: tree[path].dataset[x].load() for path, x in contents.items()}


def _escaped(name: str) -> str:
    """Escape a user's name as in a URL, where HDF5 would read it as a path."""
    return re.sub(r"[%/\0]|^\.$", lambda mark: f"%{ord(mark[0]):02X}", name) or "%"


def _rows(frame: pd.DataFrame) -> xr.Dataset:
    return xr.Dataset({_escaped(str(name)): ("row", _cells(x)) for name, x in frame.items()})


def _cells(column: pd.Series) -> np.ndarray:
    """Return a column in a type that netCDF has, which is text for want of any other."""
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return column.to_numpy()
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    return column.astype("string").to_numpy(object, na_value=MISSING).astype(str)


def _frame(node: Any, dtypes: Mapping[str, str]) -> pd.DataFrame:
    columns = {name: pd.Series(node[_escaped(name)].values) for name in dtypes}
    return pd.DataFrame({name: _typed(x, dtypes[name]) for name, x in columns.items()})


def _typed(cells: pd.Series, dtype: str) -> pd.Series:
    if cells.dtype.kind != "O":
        return cells.astype(dtype)
    # Before pandas 3, "str" would turn a missing cell into the text "None".
    present = cells.notna() & (cells != MISSING)
    return cells.where(present, None).astype(dtype).where(present, None)


def _unsealed(texts: list[str], attrs: Mapping[Any, Any]) -> list[Any]:
    """Parse JSON texts that carry their own checksum."""
    if zlib.crc32("".join(texts).encode()) != attrs["crc32"]:
        raise ValueError("text does not match its checksum")
    return [json.loads(text) for text in texts]


def _frame_v1(node: Any) -> pd.DataFrame:
    """Read a table of version 1: columns by position, times as integers, other cells as JSON."""
    (names,), columns = _unsealed([node.attrs["columns"]], node.attrs), []
    for column in (node[f"column_{i}"] for i in range(len(names))):
        cells, dtype = column.values, column.attrs["pandas_dtype"]
        if column.attrs["stored_as"] == "json":
            cells = np.array(_unsealed(cells.tolist(), column.attrs), object)
        columns.append(_typed(pd.Series(cells, dtype=cells.dtype), dtype))
    return pd.DataFrame(dict(zip(names, columns, strict=True)))
