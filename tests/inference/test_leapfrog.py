"""The splitting leapfrog on a funnel, whose neck is far too narrow for the step."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from blackjax.mcmc import nuts
from scipy import stats

from epinfer.inference.nuts import leapfrog
from epinfer.results import convergence


def funnel(x):
    return -0.5 * (x[0] / 1.2) ** 2 - 0.5 * (x[1] * jnp.exp(-x[0])) ** 2 - x[0]


@jax.jit
def chain(splits, keys):
    kernel = nuts.build_kernel(leapfrog.splitting(splits), leapfrog.DIVERGENCE)

    def step(state, key):
        state, info = kernel(key, state, funnel, 0.7, jnp.ones(2))
        return state, (state.position[0] / 1.2, leapfrog.diverged(info))

    return jax.lax.scan(step, nuts.init(jnp.zeros(2), funnel), keys)[1]


def test_split_steps_reach_the_neck_where_plain_ones_diverge():
    keys = jax.random.split(jax.random.key(1), 40_000)
    with jax.enable_x64(True):
        (_, plain), (z, split) = (map(np.asarray, chain(jnp.int32(n), keys)) for n in (0, 12))
    assert plain.sum() > 100
    assert not split.any()
    for level in (-2, -1, 0, 1):
        below, share = (z < level).reshape(4, -1, 1).astype(float), stats.norm.cdf(level)
        error = np.sqrt(share * (1 - share) / convergence(below).ess_bulk[0])
        assert error < 0.01
        assert below.mean() == pytest.approx(share, abs=4 * error)
