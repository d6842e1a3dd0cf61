"""Tables of counts, and how their rows line up with a model's time steps."""

from epinfer.counts.problem import Problem, prepare, restore
from epinfer.counts.reading import Counts, read_count_groups, read_counts

__all__ = ["Counts", "Problem", "prepare", "read_count_groups", "read_counts", "restore"]
