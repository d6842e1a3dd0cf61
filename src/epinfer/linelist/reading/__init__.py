"""From a user's table to checked cases."""

from epinfer.linelist.reading.lists import dates_by_case, read_linelist
from epinfer.linelist.reading.placing import placeable

__all__ = ["dates_by_case", "placeable", "read_linelist"]
