"""The log posterior density of the line-list model, in JAX."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from epinfer.distributions.continuous import LOG_ROOT_TWO_PI
from epinfer.distributions.maths import JAX, Value
from epinfer.inference.nuts.target import DifferentiableTarget
from epinfer.linelist.density import truncation, untraced
from epinfer.linelist.density.arrays import Ascertainment, LineListData, SourceChoices
from epinfer.linelist.density.coordinates import parameters
from epinfer.linelist.density.latent import NO_ROOM, LatentTimes, by_row, place_times, take
from epinfer.linelist.density.observation import ObservationDelay, observation_delay
from epinfer.linelist.density.problem import DensityStructure, LineListProblem
from epinfer.linelist.density.reporting import Clock, elapsed, locate
from epinfer.linelist.model.delays import DelayLaw, law, timing

Values = dict[str, Any]


class CaseState(NamedTuple):
    """What one point says about the cases."""

    log_density: Value
    onset: Value
    infection: Value
    share_seen: Value
    assignments: Value
    """The probability of each way of assigning sources, within its group."""


class LineListDensity(NamedTuple):
    """The log posterior as NUTS takes it. Lists of one structure share its compiled code."""

    structure: DensityStructure

    def __call__(self, position: Array, data: LineListData, tuning: Value = False) -> Array:
        return evaluate(self.structure, position, data._replace(tuning=tuning)).log_density


def posterior_target(problem: LineListProblem) -> DifferentiableTarget:
    """Return a problem's posterior, for NUTS."""
    fitted, scales = len(problem.structure.priors), np.ones(problem.head)
    scales[:fitted] = 2 / np.sqrt(problem.data.real.sum() + 8)
    density = LineListDensity(problem.structure)
    return DifferentiableTarget(density, problem.start, scales, problem.data)


def evaluate(structure: DensityStructure, position: Array, data: LineListData) -> CaseState:
    """Return the log posterior at a position, with the cases' times there.

    `position` holds the parameters and the walks, then the onsets, then the infections.
    """
    head = len(position) - 2 * len(data.real)
    values, total = parameters(
        JAX, structure.priors, structure.damped, position[:head], data.parameters
    )
    z = position[head:].reshape(2, -1)
    times = place_times(z, values, data)
    incubation = law(structure.incubation, values, "inc")
    report = law(structure.report, values, "rep") if structure.report else None
    clock, delay = Clock.of(values, data.parameters.report_knots), None
    if (cutoff := data.ascertainment.cutoff) is not None:
        delay = observation_delay(incubation, report, clock and clock.since(cutoff))

    own = times.log_jacobian + incubation[0].log_density(JAX, times.log_incubation, *incubation[1:])
    per_offspring, share = jnp.zeros_like(own), jnp.ones_like(own)
    if "mu_delta" in values:
        link, per_offspring, share = _timing(structure, values, times, delay, data)
        own += link
    own += by_row(data.offspring.links, data) * per_offspring
    rising = jnp.zeros_like(data.offspring.exceeding)
    if structure.rt is not None:
        log_seen = by_row(_log_r(structure, values, times.onset, data), data) + jnp.log(share)
        counts, gain, rising = _offspring(values, log_seen, data)
        own, per_offspring = own + counts, per_offspring + gain
        total += (data.offspring.exceeding * rising).sum() + _tracing(values, log_seen, data)

    padding = (data.real - 1) * (0.5 * (z * z).sum(axis=0) + 2 * LOG_ROOT_TWO_PI)
    total += jnp.where(data.rows.sure > 0, own, 0).sum() + padding.sum()
    total += _observation(report, clock, delay, times.onset, data.ascertainment)
    shares = jnp.zeros(0)
    if data.choices:
        terms = own, per_offspring, rising
        summed, shares = _sum_over_sources(terms, times.infection, data.choices, data.tuning)
        total += summed
    return CaseState(total, times.onset, times.infection, share, shares)


def _timing(
    structure: DensityStructure,
    values: Values,
    times: LatentTimes,
    delay: ObservationDelay | None,
    data: LineListData,
) -> tuple[Array, Array, Array]:
    """Return each row's link to its source, its factor per offspring, and their observed share."""
    delta, days = timing(JAX, values), jnp.exp(times.log_incubation)
    gap = times.infection - take(times.onset, data.rows.source)
    link, log_kept = (
        data.rows.linked * delta.log_density(JAX, gap),
        truncation.log_kept(delta, days),
    )
    if delay is None:
        return link, -log_kept, jnp.ones_like(link)
    left = data.ascertainment.cutoff - by_row(times.onset, data)
    if structure.by_grid:
        share = truncation.observed_share_by_grid(delay, left, days, delta)
    else:
        share = truncation.observed_share(delay, left, days, delta, log_kept)
    return link, -log_kept - jnp.log(share), share


def _log_r(structure: DensityStructure, values: Values, onset: Array, data: LineListData) -> Array:
    # A step in R is a jump in the density, which would mislead the tuning of the step size.
    when = jnp.where(data.tuning, data.onset.guess, onset) - data.parameters.shift_origin
    log_r = values["log_R_init"] + structure.rt.shift(JAX, values, when)
    if "walk" not in values:
        return log_r
    grid, walk = data.parameters.knots, values["walk"]
    knot, past = locate(grid, onset, len(walk) - 1)
    slopes = jnp.append(jnp.diff(walk) / grid.lengths, 0)
    return log_r + take(walk, knot) + take(slopes, knot) * jnp.maximum(past, 0)


def _offspring(values: Values, log_seen: Array, data: LineListData) -> tuple[Array, Array, Array]:
    """Return three parts of Z! NegBinomial(Z), for Z offspring.

    They are its log by row, less its rising product; the gain from one more; and that product.
    With phi = 1 / k, the product is that of 1 + j phi over j < Z. One short table serves every
    case, needs no log-gamma, and tends to the Poisson density without loss as k grows.
    """
    phi = values["phi_inv_sqrt"] ** 2 + 1e-100
    log_mean = log_seen + jnp.log(values["q"]) if "q" in values else log_seen
    excess = jnp.log1p(phi * jnp.exp(log_mean))
    counts = by_row(data.offspring.total, data) * (log_mean - excess) - excess / phi
    rising = jnp.log1p(phi * jnp.arange(len(data.offspring.exceeding)))
    return counts, by_row(data.offspring.counted, data) * (log_mean - excess), rising


def _tracing(values: Values, log_seen: Array, data: LineListData) -> Array | float:
    """Return the log-likelihood of the untraced cases: by period, or else as a share of all."""
    if "q" not in values:
        return 0.0
    if data.untraced:
        seen, phi = jnp.exp(log_seen[: len(data.real)]), values["phi_inv_sqrt"] ** 2
        return untraced.log_likelihood(data.untraced, seen, values["q"], phi)
    traced = data.offspring.traced
    return traced[0] * jnp.log(values["q"]) + traced[1] * jnp.log1p(-values["q"])


def _observation(
    report: DelayLaw | None,
    clock: Clock | None,
    delay: ObservationDelay | None,
    onset: Array,
    data: Ascertainment,
) -> Array | float:
    """Return the log-likelihood of the report dates, given that unsourced cases were observed."""
    total: Array | float = 0.0
    if report:
        ends = [*data.report.T, *([jnp.full_like(onset, data.cutoff)] if delay else [])]
        runs = elapsed(clock, onset, jnp.stack(ends))
        total += (data.reported * truncation.delay_between(report, runs[0], runs[1])).sum()
    if report and delay:
        by_now = report[0].below(JAX, jnp.log(jnp.maximum(runs[2], 1e-30)), *report[1:])
        total -= (data.unexposed * jnp.log(by_now + 1e-150)).sum()
    if delay and (windows := data.windows):
        mass = truncation.observed_from_window(delay, windows.shortest, windows.longest)
        total -= (windows.cases * jnp.log(mass / windows.width)).sum()
    return total


def _sum_over_sources(
    parts: tuple[Array, Array, Array], infection: Array, choices: SourceChoices, tuning: Value
) -> tuple[Array, Array]:
    """Return the log of the sum over assignments, and the share of each in its group."""
    own, per_offspring, rising = parts
    first, second = take(infection, choices.pairs).T
    ordered = jnp.where((first < second) | tuning, 0, NO_ROOM)
    terms = jnp.concatenate([jnp.zeros(1), own, per_offspring, ordered, rising])
    logs, group = take(terms, choices.terms).sum(axis=1), choices.group
    peak = jax.ops.segment_max(lax.stop_gradient(logs), group, len(group))
    weights = jnp.exp(logs - take(peak, group))
    sums = jax.ops.segment_sum(weights, group, len(group))
    used = choices.used > 0
    total = jnp.where(used, peak + jnp.log(jnp.where(used, sums, 1)), 0).sum()
    return total, weights / take(sums, group)
