"""A count model's posterior, as a target for NUTS."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from epinfer.distributions.prior import NEGLIGIBLE, TRIAL_DRAWS, Columns
from epinfer.engine.gradient.posterior import Posterior
from epinfer.inference.hamiltonian.target import SmoothTarget
from epinfer.inference.modes import MOST_SCOUTS
from epinfer.inference.replay import Replay
from epinfer.model.graph.evaluation import evaluate, spread
from epinfer.model.graph.nodes import Node, ancestry, inputs_of
from epinfer.model.noise import noise_terms
from epinfer.series import Problem

SCOUTING_WORK, FEWEST_SCOUTS = 400_000, 300
"""In the units of `Problem.particle_work`."""
SCOUTED_LATENTS = 0.3
"""Scouts shrink their latent values by this, or those would hide the parameters' merits."""


def smooth_target(posterior: Posterior, rng: np.random.Generator) -> SmoothTarget:
    """Return the posterior in non-centred coordinates, which the sampler centres as it needs."""
    problem, head = posterior.problem, posterior.head
    posterior.centring = np.zeros(head)
    affordable = min(SCOUTING_WORK / problem.particle_work, MOST_SCOUTS / 2 ** max(head - 3, 0))
    scouts = from_prior(posterior, int(max(affordable, FEWEST_SCOUTS)), rng)
    scouts[:, head:] *= SCOUTED_LATENTS
    pooled, latent = [*_pooled_groups(posterior)], [*_latent_groups(posterior)]
    groups = [*pooled, *(group for group, _, _ in latent)]
    log_scales = partial(_log_scales, posterior, [x[0] for x in pooled], [x[1:] for x in latent])
    parameters = problem.parameters
    noisy = parameters.sources(noise_terms(problem.model) & parameters.arrays.keys())
    if posterior.passes.latents[1:]:
        noisy = set()  # Two walks can offset each other, and then the noise does not set their sds.
    noise = (j for j, name in enumerate(parameters.prior.names) if name.partition("[")[0] in noisy)
    return SmoothTarget(posterior.evaluator, head, scouts, groups, log_scales, [*noise])


def from_prior(posterior: Posterior, n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw positions from the prior."""
    with np.errstate(all="ignore"):
        heads = posterior.from_prior(posterior.problem.parameters.prior.draw(n, rng))
    latents = rng.standard_normal((n, posterior.size - posterior.head))
    return np.hstack([np.nan_to_num(heads, posinf=0, neginf=0), latents])


def fitted_values(posterior: Posterior, positions: np.ndarray) -> Columns:
    """Return the fitted parameters at positions in any shape."""
    z = posterior.to_prior(positions[..., : posterior.head])
    return posterior.problem.parameters.prior.constrain(z)


def check_prior_mass(posterior: Posterior) -> None:
    """Raise the model's error, unless it is met only far in the prior's tails.

    The seed is fixed, so that every run judges a model alike.
    """
    rng, density = np.random.default_rng(0), posterior.evaluator()
    positions = from_prior(posterior, TRIAL_DRAWS, rng)
    failed = positions[density.batch(positions)[0] == -np.inf]
    if len(failed) > (spared := int(NEGLIGIBLE * TRIAL_DRAWS)):
        thetas = posterior.problem.parameters.complete(
            fitted_values(posterior, failed), len(failed)
        )
        replay = Replay(posterior.problem, posterior.draws(failed), weighing=True)
        replay.run(thetas, [], rng, spared=spared)


def _pooled_groups(posterior: Posterior) -> Iterator[np.ndarray]:
    """Group the pooled parameters that have one scale, as judged at two points."""
    prior = posterior.problem.parameters.prior
    with np.errstate(all="ignore"):
        scales = posterior.location_and_scale(prior.draw(2, np.random.default_rng(0)))[1]
    groups: dict[tuple, list[int]] = {}
    for j in np.flatnonzero(posterior.pooled & (scales[0] != scales[1])):
        groups.setdefault((prior.names[j].partition("[")[0], *scales[:, j]), []).append(int(j))
    return map(np.array, groups.values())


def _latent_groups(posterior: Posterior) -> Iterator[tuple[np.ndarray, Node, int]]:
    """Group each level of each draw over time, with its scale and its level's number.

    A level's groups are side by side, and shared ones come last, so that the precision is sparse.
    """
    found, numbers = [], np.arange(float(posterior.size))[None]
    for draw, (places,) in posterior.draws(numbers).items():
        scale, columns = _scale(posterior.problem, draw), places.reshape(len(places), -1).T
        for level, own in enumerate(columns):
            if (made := ~np.isnan(own)).any():
                found.append((-len(columns), level, (own[made].astype(int), scale, level)))
    return (group for *_, group in sorted(found, key=lambda x: x[:2]))


def _scale(problem: Problem, draw: Node) -> Node:
    """Return the product of the factors of a draw that depend on parameters, in its dimensions."""
    dynamics, graph = problem.model.dynamics, draw.graph
    programs = dynamics.start, dynamics.before, dynamics.step
    product, scale = draw, graph.constant(1)
    for node in ancestry(x for program in programs for x in program.values()):
        if node.op == "multiply" and product in node.args and node.dims == draw.dims:
            product = node
    factors = [product]
    while factors:
        if (factor := factors.pop()).op == "multiply":
            factors += factor.args
        elif not factor.random and any(key[0] == "parameter" for key in inputs_of([factor])):
            scale = scale * factor
    return sum((0 * graph.position(dim) for dim in draw.dims), scale)


def _log_scales(
    posterior: Posterior, pooled: list[int], latent: list[tuple[Node, int]], heads: np.ndarray
) -> np.ndarray:
    """Return each group's log scale. Any state or time in a scale is taken as 1."""
    parameters, n = posterior.problem.parameters, len(heads)
    z, nodes = posterior.to_prior(heads), [*{scale: None for scale, _ in latent}]
    found = [*posterior.location_and_scale(z)[1][:, pooled].T] if pooled else []
    if nodes:
        graph, keys = nodes[0].graph, inputs_of(nodes)
        inputs = {key: np.ones((n, *graph.dimensions.shape(graph.dims(key)))) for key in keys}
        names = [key[1] for key in keys if key[0] == "parameter"]
        values = parameters.by_name(parameters.prior.constrain(z), n, names)
        inputs |= {("parameter", name): x for name, x in values.items()}
        scales = dict(zip(nodes, evaluate(nodes, inputs), strict=True))
        for node, level in latent:
            size = graph.dimensions.size(node.dims)
            levels = spread(node, scales[node], node.dims).reshape(-1, size)
            found.append(np.broadcast_to(levels[:, level], n))
    return np.log(np.abs(np.transpose(found)))
