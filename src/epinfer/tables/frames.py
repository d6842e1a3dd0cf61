"""DataFrames and Parquet files as tables."""

import io
from collections.abc import Sequence
from dataclasses import replace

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
