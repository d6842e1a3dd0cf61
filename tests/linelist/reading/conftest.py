from pathlib import Path

import pytest

from epinfer import read_linelist


@pytest.fixture
def lists():
    """Invented lists, each of a kind that users bring."""
    return Path(__file__).with_name("lists")


@pytest.fixture
def read(tmp_path):
    def read(*rows, header="id,onset,exposure_lower,exposure_upper,source", **options):
        file = tmp_path / "cases.csv"
        file.write_text("\n".join([header, *rows]))
        return read_linelist(file, **({} if "as_of" in options else {"complete": True}), **options)

    return read
