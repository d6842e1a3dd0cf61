import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from linelist.skewed import Skewed
from scipy import integrate, stats

import epinfer as ei
from epinfer.linelist.model import delays
from epinfer.linelist.model.derived import share_behind
from epinfer.linelist.model.knots import spaced


@pytest.mark.parametrize("family", delays.FAMILIES.values(), ids=str)
@pytest.mark.parametrize("sigma", [0.05, 0.45, 1.5])
def test_mu_and_sigma_are_the_mean_and_sd_of_the_log(family, sigma):
    x = np.linspace(1.6 - 25 * sigma, 1.6 + 8 * sigma, 20_001)
    density = np.exp(family.log_density(delays.NUMPY, x, 1.6, sigma))
    moments = [np.trapezoid(density * (x - 1.6) ** power, x) for power in range(3)]
    assert moments == pytest.approx([1, 0, sigma**2], abs=1e-6)
    below = family.below(delays.NUMPY, x, 1.6, sigma)
    assert below[1:] == pytest.approx(integrate.cumulative_trapezoid(density, x), abs=1e-5)
    assert family.above(delays.NUMPY, x, 1.6, sigma) == pytest.approx(1 - below, abs=1e-12)
    assert family.quantile(below[15_000], 1.6, sigma) == pytest.approx(np.exp(x[15_000]))


@given(st.floats(0.3, 200), st.floats(0.1, 10))
def test_a_known_gamma_delay_keeps_its_quantiles(shape, scale):
    family, mu, sigma = delays.known_delay(ei.Gamma(shape=shape, scale=scale))
    expected = stats.gamma(shape, scale=scale).ppf([0.1, 0.9])
    assert family.quantile(np.array([0.1, 0.9]), mu, sigma) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("skew", [0, 0.6])
def test_derived_values_match_rejection_sampling(skew):
    rng, n = np.random.default_rng(1), 400_000
    incubation, timing = Skewed(1.0, 0.6, -skew, of_log=True), Skewed(-0.5, 2.5, skew)
    source, secondary = incubation.ppf(rng.random((2, n)))
    delta = timing.ppf(rng.random(n))
    while (early := delta < -source).any():
        delta[early] = timing.ppf(rng.random(early.sum()))
    values = {"mu_inc": 1.0, "sigma_inc": 0.6, "mu_delta": -0.5, "sigma_delta": 2.5}
    values |= {"skew_inc": -skew, "skew_delta": skew}
    derived = ei.LineListModel().derived(values | {"phi_inv_sqrt": 0.5})
    assert derived["k"] == 4
    for name, draws in {
        "incubation_mean": source,
        "serial_mean": delta + secondary,
        "generation_mean": delta + source,
        "presymptomatic_share": delta < 0,
    }.items():
        assert derived[name] == pytest.approx(draws.mean(), abs=4 * draws.std() / math.sqrt(n))
    assert derived["serial_sd"] == pytest.approx((delta + secondary).std(), rel=0.01)
    assert derived["incubation_q95"] == pytest.approx(incubation.ppf(0.95))


@pytest.mark.parametrize(("r", "k"), [(2.5, 0.1), (0.6, 0.02), (1.5, 50.0)])
def test_share_behind_most_spread_matches_sorted_counts(r, k):
    counts = np.sort(np.random.default_rng(2).negative_binomial(k, k / (k + r), 1_000_000))[::-1]
    expected = np.searchsorted(counts.cumsum(), 0.8 * counts.sum()) / len(counts)
    assert share_behind(r, k) == pytest.approx(expected, rel=0.03)


def test_knots_cover_the_end_or_stop_on_it():
    assert spaced(0, 15, 7, cover=True).tolist() == [0, 7, 14, 21]
    assert spaced(0, 15, 7, cover=False).tolist() == [0, 7, 14, 15]
    assert spaced(0, 14, 7, cover=False).tolist() == [0, 7, 14]


def test_log_r_is_linear_between_knots_and_flat_outside():
    model = ei.LineListModel(rt="drop:1970-01-11")
    values = {"log_R_init": [1.0], "log_R_drop": [-2.0], "walk": [[0, 0.7, 0]]}
    log_r = model.log_r(values, np.array([0.0, 7, 14]), np.array([-5, 1, 7, 10, 30]), 0)
    assert log_r == pytest.approx([1, 1.1, 1.7, -0.6, -1])


def test_a_toml_file_gives_the_same_model_as_python(tmp_path):
    file = tmp_path / "model.toml"
    file.write_text(
        'incubation = "gamma"\nrt = "step:2020-03-01"\n[priors]\npreset = "andes"\n'
        'mu_delta = "log(1)"\nlog_R_step = "Normal(-log(2), 1)"'
    )
    priors = {"preset": "andes", "mu_delta": 0, "log_R_step": ei.Normal(-math.log(2), 1)}
    model = ei.LineListModel(incubation="gamma", rt="step:2020-03-01", priors=priors)
    assert ei.LineListModel.from_file(file) == ei.LineListModel(priors=file) == model
    assert ei.LineListModel(**model.description()) == model == pickle.loads(pickle.dumps(model))
    assert "mu_delta" not in model.prior.names


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"priors": {"mu_ink": 1}}, "Did you mean 'mu_inc'"),
        ({"priors": {"sigma_inc": "Normal(0, 1)"}}, "cannot be negative"),
        ({"priors": {"mu_inc": "Poisson(3)"}}, "continuous prior"),
        ({"priors": "andez"}, "Did you mean 'andes'"),
        ({"incubation": "gama"}, "Did you mean 'gamma'"),
        ({"rt": "step"}, "step:DATE"),
        ({"knots": "2020-03-01:2020-01-01"}, "before it starts"),
        ({"knots": "2020-01-01:2020-03-01:0"}, "whole days between"),
        ({"priors": {"sigma_rep_rw": -1}}, "cannot be negative"),
        ({"report_delay": "Normal(2, 1)"}, "LogNormal, Gamma or Exponential"),
    ],
)
def test_wrong_parts_are_explained(parts, message):
    with pytest.raises(ei.InputError, match=message):
        ei.LineListModel(**parts)
