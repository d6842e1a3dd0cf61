"""DataFrames, xarray objects and Parquet files as tables."""

import io
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from epinfer.errors import InputError
from epinfer.tables.cells import Cell, as_text
from epinfer.tables.files import check_size
from epinfer.tables.layout import assemble
from epinfer.tables.table import Table


def parquet_table(name: str, data: bytes) -> Table:
    """Return a Parquet file's cells. Its size is checked before it is unpacked."""
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(io.BytesIO(data))
        rows, columns = file.metadata.num_rows, len(file.schema_arrow)
        check_size(name, rows, columns, rows * columns)
        frame = file.read().to_pandas()
    except InputError:
        raise
    except Exception as error:  # Damage raises many kinds.
        raise InputError(f"Cannot read {name} as Parquet: {str(error)[:200]!r}.") from error
    table = frame_table(frame, name)
    return replace(table, _labels=range(1, len(table) + 1), _row_word="row")


def is_array(source: object) -> bool:
    """Test for a DataArray or Dataset, without the cost of importing xarray."""
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(source, xarray.DataArray | xarray.Dataset)


def array_table(array: Any) -> Table:
    """Return a DataArray or Dataset as a long table, with a column for each dimension."""
    name = f"the {type(array).__name__}"
    if bare := [dim for dim in array.dims if dim not in array.coords]:
        raise InputError(f"{name} has no labels for its dimension '{bare[0]}'. Give it coords.")
    if hasattr(array, "data_vars"):
        frame = array.reset_coords(drop=True).to_dataframe()
    else:  # Its own `to_dataframe` refuses a matrix that has one dimension twice.
        index = pd.MultiIndex.from_product([array.indexes[dim] for dim in array.dims])
        frame = pd.DataFrame({array.name or "value": array.to_numpy().ravel()}, index)
    table = frame_table(frame.reset_index(allow_duplicates=True), name)
    labels = frame.index.to_frame(allow_duplicates=True).astype(str).to_numpy()
    return replace(table, _labels=[" ".join(row) for row in labels], _row_word="at")


def frame_table(frame: pd.DataFrame, name: str = "the DataFrame") -> Table:
    """Return a frame's cells, led by its index where that is data and not just row numbers."""
    check_size(name, len(frame), len(frame.columns), frame.size)
    named = [*_index_columns(frame), *frame.items()]
    filled = frame.notna().any(axis="columns").to_numpy() | (len(named) > frame.shape[1])
    header = [_heading(heading) for heading, _ in named]
    columns = [_cells(pd.Series(column)[filled]) for _, column in named]
    return assemble(name, header, columns, frame.index[filled].tolist(), "index", english=False)


def _heading(name: object) -> str:
    return " ".join(map(as_text, name)).strip() if isinstance(name, tuple) else as_text(name)


def _index_columns(frame: pd.DataFrame) -> list[tuple[object, pd.Index]]:
    index = frame.index
    if index.name is None and index.dtype.kind in "iu":
        # Filtering leaves such an index behind. Only beside one column can it be the time.
        untouched = index.equals(pd.RangeIndex(len(index)))
        if untouched or frame.shape[1] > 1:
            return []
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    return [
        ("index" if level.name is None else level.name, level)
        for level in levels
        if level.name not in frame.columns
        and not (level.name is None and any(level.equals(pd.Index(c)) for _, c in frame.items()))
    ]


def _cells(column: pd.Series) -> Sequence[Cell]:
    missing = column.isna()
    if isinstance(column.dtype, pd.PeriodDtype):
        form = {"M": "%Y-%m", "W-SUN": "%G-W%V"}.get(column.array.freqstr, "%Y-%m-%d")
        column = column.dt.end_time.dt.strftime(form)
    return column.astype(object).where(~missing, None).tolist()
