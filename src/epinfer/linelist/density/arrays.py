"""The arrays that the density reads, as JAX trees. A part that a list does not need is None.

An array has an entry for each slot, which is a case or padding, or for each row. Row i is slot i
under its first candidate source, and further candidates get rows after those. Times are in days
from the problem's origin.
"""

from typing import NamedTuple

from epinfer.distributions.maths import Value


class OnsetWindows(NamedTuple):
    """The bounds of each onset, and a normal approximation to it."""

    low: Value
    high: Value
    guess: Value
    spread: Value


class OnsetHints(NamedTuple):
    """What the narrow exposure windows of each case's offspring say of when it transmitted."""

    middle: Value
    """Of the windows' overlap."""
    lean: Value
    """From that middle to the mean of the windows."""
    plateau: Value
    """The length of the overlap."""
    erosion: Value
    """What the overlap loses for each day of sigma_delta."""
    sharpness: Value
    """The precision of the hint, in units of sigma_delta."""


class CandidateRows(NamedTuple):
    """Each row's source, whether it has one, and whether that is the case's only candidate."""

    source: Value
    linked: Value
    sure: Value
    case: Value
    """Each row's slot; None if there are no more rows than slots."""


class OffspringCounts(NamedTuple):
    """The offspring that each case has whichever sources are chosen."""

    links: Value
    """Those in the list."""
    total: Value
    """The same, or the count that the list states."""
    counted: Value
    """Whether a further link adds to the total."""
    exceeding: Value
    """For each j from 0, how many cases have a total above j."""
    traced: Value
    """How many cases were traced to a source, and how many were not."""


class UntracedCounts(NamedTuple):
    """The untraced cases in each period of onset, and who could have infected them."""

    counts: Value
    shares: Value
    """By (period, slot), the share of a case's listed offspring who fall ill in the period."""
    traced: Value
    """Each case's traced offspring, with those that have several candidates shared out."""
    lift: Value
    """The factor that allows for sources who are not yet in the list."""


class OrderConstraints(NamedTuple):
    """The orders among infections and onsets that the fixed bounds do not already secure."""

    binding: Value
    """For each slot, the sources whose infections bound its own."""
    needed: Value
    """Whether a case's infection bounds another's."""
    chain: Value
    """Those cases by generation, in `chain_blocks` blocks that begin at `chain_starts`."""
    chain_starts: Value
    chain_blocks: Value
    caps: Value
    """Pairs of a case and a descendant whose onset may bound the case's infection."""
    unsure: Value | None
    """Whether a case has several candidates."""
    below: Value | None
    """Pairs of such a case and an offspring whose infection may bound its own."""


class SourceChoices(NamedTuple):
    """The ways of assigning candidate sources, in groups that are independent."""

    terms: Value
    """For each assignment, the indices of the log terms that it sums."""
    group: Value
    used: Value
    """Whether each group is real, and not padding."""
    pairs: Value
    """Rows whose infections an assignment puts in order."""


class ExposureWindows(NamedTuple):
    """The distinct windows of cases with no source, by the days that they leave to the cut-off."""

    shortest: Value
    longest: Value
    width: Value
    cases: Value


class Ascertainment(NamedTuple):
    """What decides whether a case is observed: the report dates and the cut-off."""

    report: Value = None
    reported: Value = None
    """Whether a case's report window counts."""
    cutoff: Value = None
    unexposed: Value = None
    """Whether a case has neither a source nor an exposure window."""
    windows: ExposureWindows | None = None


class WalkGeometry(NamedTuple):
    """The rotated steps of a walk."""

    information: Value
    pull: Value
    level: Value
    """How far each step moves the walk's mean over the cases."""
    to_knots: Value


class KnotGrid(NamedTuple):
    """Where a walk's knots lie."""

    first: Value
    last: Value
    spacing: Value
    lengths: Value
    real: Value
    """Whether a step is one of the walk's, and not padding."""


class Stretch(NamedTuple):
    """A map to a delay's mu whose slope rises from 1 to 1 + `gain`, over `width` around `knee`."""

    knee: Value
    width: Value
    gain: Value


class Parameterisation(NamedTuple):
    """What takes the sampler's coordinates to the parameters, and those to R."""

    fixed: dict[str, Value]
    scales: Value
    stretches: dict[str, Stretch]
    shear: Value
    """Whether mu_delta is sampled as its sum with the typical incubation period."""
    walk: WalkGeometry | None
    report_walk: WalkGeometry | None
    knots: KnotGrid
    report_knots: KnotGrid | None
    shift_origin: Value


class LineListData(NamedTuple):
    """Everything that the density reads besides the position."""

    real: Value
    """Whether a slot is a case."""
    onset: OnsetWindows
    hints: OnsetHints
    infection_low: Value
    infection_high: Value
    rows: CandidateRows
    offspring: OffspringCounts
    untraced: UntracedCounts | None
    order: OrderConstraints
    choices: SourceChoices | None
    ascertainment: Ascertainment
    parameters: Parameterisation
    tuning: Value
    """Whether to leave out the jumps in the density, as warm-up does."""
