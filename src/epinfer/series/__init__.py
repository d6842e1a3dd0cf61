"""Tables of counts, and how their rows line up with a model's time steps."""

from epinfer.series.checking import DataCheck, check
from epinfer.series.problem import Problem, prepare, restore
from epinfer.series.reading.counts import read_count_groups, read_counts
from epinfer.series.reading.table import Counts

__all__ = [
    "Counts",
    "DataCheck",
    "Problem",
    "check",
    "prepare",
    "read_count_groups",
    "read_counts",
    "restore",
]
