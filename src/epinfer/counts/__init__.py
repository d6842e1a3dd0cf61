"""Tables of counts, and how their rows line up with a model's time steps."""

from epinfer.counts.checking import DataCheck, check
from epinfer.counts.problem import Problem, prepare, restore
from epinfer.counts.reading import read_count_groups, read_counts
from epinfer.counts.table import Counts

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
