"""From a user's table to checked cases."""

from epinfer.linelist.reading.date_checks import placeable
from epinfer.linelist.reading.lists import dates_by_case, read_linelist

__all__ = ["dates_by_case", "placeable", "read_linelist"]
