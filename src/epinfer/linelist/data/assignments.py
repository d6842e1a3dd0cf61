"""Every way of giving a source to the cases that have several candidates.

The density has one row for each pair of case and candidate. An assignment's log density is a sum
of entries from one list of terms, and this module says which entries.
"""

import itertools
import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from epinfer.errors import InputError, listed
from epinfer.linelist.data.cases import Cases

MOST_IN_A_GROUP = 4096
MOST_IN_ALL = 50_000
OWN, PER_OFFSPRING, RISING, ORDERED = range(4)
"""The kinds of term: a row's own; a row's gain from one more offspring; the negative binomial's
gain from a given count; and whether a pair of rows is in order."""


class Assignments(NamedTuple):
    """The terms of every assignment, and the group of cases that each is for."""

    terms: list[list[tuple[int, int]]]
    """For each assignment, the kind and position of each of its terms."""
    group: list[int]
    pairs: list[tuple[int, int]]
    """Rows of a source and its case, where both have several candidates."""


def groups(cases: Cases) -> list[list[int]]:
    """Group the cases whose sources must be chosen together."""
    unsure = np.flatnonzero(cases.candidates > 1).tolist()
    joined = DisjointSet(range(len(cases)) if unsure else ())
    for case in unsure:
        for source in cases.sources[case]:
            joined.merge(case, source)
    found: dict[int, list[int]] = {}
    for case in unsure:
        found.setdefault(joined[case], []).append(case)
    total = 0
    for group in found.values():
        total += (count := math.prod(len(cases.sources[case]) for case in group))
        if count > MOST_IN_A_GROUP or total > MOST_IN_ALL:
            raise InputError(
                f"{cases.name}: the candidate sources of {listed(cases.ids[c] for c in group)} "
                f"can be assigned in too many ways to sum (the limit is {MOST_IN_A_GROUP:,} for "
                f"cases that share candidates, and {MOST_IN_ALL:,} in all). Narrow the "
                "candidates, or use --sources first."
            )
    return list(found.values())


def enumerate_assignments(cases: Cases, rows: list[list[int]], counted: np.ndarray) -> Assignments:
    """List the assignments, given each case's `rows` and whose links are `counted`."""
    found, pairs = Assignments([], [], []), dict[tuple[int, int], int]()
    for number, group in enumerate(groups(cases)):
        for choice in itertools.product(*(range(len(rows[case])) for case in group)):
            chosen = {case: rows[case][c] for case, c in zip(group, choice, strict=True)}
            terms, extra = [], Counter[int]()
            for case, c in zip(group, choice, strict=True):
                source = cases.sources[case][c]
                source_row = chosen.get(source, source)
                terms += [(OWN, chosen[case]), (PER_OFFSPRING, source_row)]
                if counted[source]:
                    terms.append((RISING, cases.links[source] + extra[source]))
                    extra[source] += 1
                if source in chosen:
                    terms.append(
                        (ORDERED, pairs.setdefault((source_row, chosen[case]), len(pairs)))
                    )
            found.terms.append(terms)
            found.group.append(number)
    return found._replace(pairs=list(pairs))
