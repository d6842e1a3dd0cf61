import openpyxl
import pytest

from epinfer.tables import read_table


@pytest.fixture
def table(tmp_path):
    """Read text, or bytes, as the file cases.csv."""

    def read(content, **options):
        path = tmp_path / "cases.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


@pytest.fixture
def column(table):
    """Read cells as the column x of a two-column file."""

    def read(*cells, separator=";", heading="x", **options):
        lines = [f'row{i}{separator}"{cell}"' for i, cell in enumerate(cells)]
        return table("\n".join([f"id{separator}{heading}", *lines]), **options)

    return read


@pytest.fixture
def workbook(tmp_path):
    """Save named sheets of rows as cases.xlsx."""

    def save(merge=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
            for cells in merge:
                sheet.merge_cells(cells)
        book.save(tmp_path / "cases.xlsx")
        return tmp_path / "cases.xlsx"

    return save
