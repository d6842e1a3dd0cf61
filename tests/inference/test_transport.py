"""The transport of a random walk whose start is fitted, against finite differences."""

import numpy as np
import pandas as pd
import pytest

import epinfer as ei
from epinfer.engine.gradient.posterior import Posterior
from epinfer.inference.hamiltonian.counts import smooth_target
from epinfer.inference.hamiltonian.curvature import Surveyor
from epinfer.inference.hamiltonian.summits import Search
from epinfer.inference.hamiltonian.transport import Transported
from epinfer.series import prepare


def test_a_walk_follows_its_start_whatever_the_noise():
    rng = np.random.default_rng(0)
    model = ei.Model(
        parameters={"start": "Normal(0, 1)", "sd": "HalfNormal(0.1)", "noise": "HalfNormal(0.3)"},
        initial={"x": 0},
        update={"x": "x + RandomWalk(start, sd)"},
        observe={"y": "Normal(x, noise)"},
    )
    y = rng.normal(0, 0.1, 60).cumsum().cumsum() + rng.normal(0, 0.2, 60)
    target = smooth_target(
        Posterior(prepare(model, pd.DataFrame({"t": range(1, 61), "y": y}))), rng
    )
    plain = (surveyor := Surveyor(target)).density
    summits = Search(surveyor, rng, lambda: True).run(plain.batch(target.scouts)[0])
    density = Transported(plain, transport := summits[0].transport)
    point, steps = rng.standard_normal(target.size), 1e-5 * np.eye(target.size)
    slopes = [(density(point + x)[0] - density(point - x)[0]) / 2e-5 for x in steps]
    np.testing.assert_allclose(density(point)[1], slopes, atol=1e-3)
    position = density.positions(point[None])
    back, log_jacobian = transport.inverse(position)
    np.testing.assert_allclose(back[0], point, atol=1e-8)
    jacobian = (density.positions(point + steps) - position) / 1e-5
    assert log_jacobian[0] == pytest.approx(np.linalg.slogdet(jacobian)[1], abs=0.01)
    # Were it exact, these would all be equal.
    excess = [density(x)[0] + x @ x / 2 for x in rng.standard_normal((200, target.size))]
    assert np.std(excess) < 2
