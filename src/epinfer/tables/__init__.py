"""Reading users' tables as they really save them, and writing tables back."""

from epinfer.tables.dates import Dates
from epinfer.tables.days import parse_date
from epinfer.tables.questions import Question
from epinfer.tables.reading import TableSource, read_table
from epinfer.tables.table import Table
from epinfer.tables.writing import check_file_destination, whole_file, write_csv

__all__ = [
    "Dates",
    "Question",
    "Table",
    "TableSource",
    "check_file_destination",
    "parse_date",
    "read_table",
    "whole_file",
    "write_csv",
]
