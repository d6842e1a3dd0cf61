import numpy as np
import pandas as pd
import pytest
from checks.toys import NORMAL, QUIET, RIGHT, SD, Toy, exact, meanings, noisy
from scipy import signal, stats

import epinfer as ei


@pytest.mark.parametrize(
    ("toy", "quantity", "meaning"),
    [
        (Toy(stretch=0.7), "a", "too narrow"),
        (Toy(stretch=1.5), "a", "too wide"),
        (Toy(shift=0.5), "a", "biased high"),
        (Toy(shift=-0.5), "a", "biased low"),
        (Toy(blind=True), "closeness_to_data", "ignores data"),
    ],
)
def test_a_wrong_posterior_is_flagged_nine_times_in_ten(toy, quantity, meaning):
    studies = [ei.sbc(toy, seed=seed, **QUIET) for seed in range(10)]
    assert sum(not s.passed and meanings(s)[quantity] == meaning for s in studies) >= 9


def test_an_exact_posterior_is_flagged_about_one_time_in_twenty():
    flagged = sum(not ei.sbc(Toy(), seed=seed, **QUIET).passed for seed in range(40))
    assert flagged <= stats.binom.ppf(0.99, 40, 0.05)


def test_returning_the_prior_is_caught_without_a_likelihood():
    study = ei.sbc(NORMAL, method=lambda x, rng: rng.normal(size=400), seed=1, **RIGHT)
    assert meanings(study) == {"a": "", "closeness_to_data": "ignores data"}
    assert study.summary()["contraction"][0] == pytest.approx(0, abs=0.08)
    assert "ignores some of the data" in study.verdict


def test_coverage_and_contraction_match_the_normal_formulas():
    row = ei.sbc(Toy(stretch=0.7), replicates=2000, seed=2, **QUIET).summary().iloc[0]
    for level in (50, 90, 95):
        wanted = 2 * stats.norm.cdf(0.7 * stats.norm.ppf(0.5 + level / 200)) - 1
        assert row[f"coverage_{level}"] == pytest.approx(wanted, abs=4 * np.sqrt(0.25 / 2000))
    assert row["contraction"] == pytest.approx(1 - (0.7 * SD) ** 2, abs=0.01)


@pytest.mark.parametrize("unit", [1e-3, 1, 1e4])
def test_a_shift_near_a_thousand_fails_in_any_units(unit):
    wrong, right = (Toy(shift=shift, centre=1000, unit=unit) for shift in (2, 0))
    study = ei.sbc(wrong, seed=3, **QUIET)
    assert meanings(study)["a"] == "biased high"
    assert study.summary()["coverage_95"][0] == pytest.approx(0.484, abs=0.14)
    assert ei.sbc(right, seed=3, **RIGHT).passed
    recovered = ei.recover(wrong, truth={"a": 1000}, seed=3, **QUIET)
    assert "below 95% for a" in recovered.verdict
    rng, data = np.random.default_rng(3), np.full(4, 1000.0)
    assert ei.compare(wrong.fit(data, rng), right.fit(data, rng)).c2st > 0.75


def test_ties_are_broken_at_random():
    coin = ei.Simulator(lambda p, rng: rng.normal(p["on"], 1), {"on": ei.Binomial(1, 0.3)})

    def posterior(x, rng, prior=0.3):
        odds = prior / (1 - prior) * np.exp(x - 0.5)
        return rng.random(200) < odds / (1 + odds)

    assert ei.sbc(coin, method=posterior, replicates=400, seed=4, **RIGHT).passed
    assert not ei.sbc(coin, method=posterior, prior=0.7, seed=4, **RIGHT).passed


def test_values_that_differ_only_by_rounding_are_ties():
    class Saturating(Toy):
        def derive(self, values):
            rounding = 2e-16 if len(values["a"]) == 1 else -2e-16
            return values | {"share": np.minimum(np.exp(values["a"]), 1 + rounding)}

    assert ei.sbc(Saturating(), replicates=400, seed=4, **RIGHT).passed


def sticky(x, rng, stretch=1.0):
    """A stationary chain of 1,000 draws, worth about ten."""
    shocks = rng.normal(size=1000) * np.r_[1, np.full(999, np.sqrt(1 - 0.98**2))]
    return x.sum() * SD**2 + stretch * SD * signal.lfilter([1], [1, -0.98], shocks)


def test_autocorrelated_draws_are_thinned():
    study = ei.sbc(NORMAL, method=sticky, replicates=600, seed=5, **RIGHT)
    assert study.passed
    assert 5 < study.ranks["draws"].mean() < 20
    assert "effective draws" in study.warnings[0]
    assert not ei.sbc(NORMAL, method=sticky, stretch=0.4, seed=5, **RIGHT).passed


def test_draws_resampled_from_a_small_pool_are_thinned():
    def resampled(x, rng):
        return rng.choice(exact(x, rng, 120), 1000)

    assert ei.sbc(NORMAL, method=resampled, replicates=20, **QUIET).ranks["draws"].max() <= 35


def test_a_point_estimate_is_too_narrow():
    study = ei.sbc(NORMAL, method=lambda x: np.full(100, x.sum() * SD**2), seed=6, **QUIET)
    assert meanings(study)["a"] == "too narrow"


def test_failed_refits_are_counted_and_shown():
    def fragile(x, rng):
        if x.mean() > 1:
            raise ZeroDivisionError("too large")
        return exact(x, rng) * (np.nan if x.mean() < -1.5 else 1)

    study = ei.sbc(NORMAL, method=fragile, seed=7, **QUIET)
    errors = study.refits["error"].dropna()
    assert study.failed_refits == len(errors) == pytest.approx(200 * 0.275, abs=25)
    assert errors.str.contains("NaN").any()
    assert not study.passed
    assert f"{len(errors)} of 200 refits gave no draws" in repr(study)
    assert "ZeroDivisionError: too large (test_sbc.py" in study.failures[-1]
    ranks = study.ranks
    assert len(ranks) == 400
    assert set(ranks.loc[ranks["rank"].isna(), "replicate"]) == set(errors.index)


def test_a_method_that_never_works_is_not_passed(tmp_path):
    study = ei.sbc(NORMAL, method=lambda x: 1 / 0, replicates=5, out=tmp_path, **QUIET)
    assert (study.passed, study.failed_refits) == (False, 5)
    assert "no refit gave draws" in repr(ei.load(tmp_path))


def test_refits_that_fail_a_diagnostic_are_ranked_and_counted():
    def doubtful(x, rng, above):
        failures = ("R-hat is high.",) * bool(x.mean() > above)
        return ei.Fit(posterior={"a": exact(x, rng)[None]}, method="m", seed=0, failures=failures)

    few, many = (ei.sbc(NORMAL, method=doubtful, above=x, seed=8, **RIGHT) for x in (2, 0))
    assert few.passed
    assert "R-hat is high" in few.warnings[0]
    assert not many.passed
    assert many.ranks["rank"].notna().all()


def test_failed_simulations_are_redrawn_as_in_training():
    def brittle(values, rng):
        return np.where(values["a"][:, None] > 0.8, np.nan, noisy(values, rng))

    def given_success(x, rng):
        return (draws := exact(x, rng, 20_000))[draws <= 0.8][:300]

    simulator = ei.Simulator(brittle, {"a": ei.Normal(0, 1)})
    study = ei.sbc(simulator, method=given_success, replicates=300, seed=9, **RIGHT)
    assert study.passed
    assert study.share_rejected == pytest.approx(stats.norm.sf(0.8), abs=0.08)
    assert "gave no data" in study.warnings[-1]
    assert "a between 0.8" in study.warnings[-1]


@pytest.mark.parametrize(
    "shaped",
    [
        lambda a: a[:, None],
        lambda a: {"a": a.reshape(4, -1), "other": 1},
        lambda a: pd.DataFrame({"chain": np.arange(400) // 100, "a": a}),
        lambda a: ei.Fit(posterior={"a": a.reshape(4, -1)}, method="mine", seed=0),
    ],
)
def test_a_method_may_return_draws_in_any_usual_form(shaped):
    settings = {"truth": {"a": 0.5}, "replicates": 3, "seed": 1, **QUIET}
    plain = ei.recover(NORMAL, method=exact, **settings)
    other = ei.recover(NORMAL, method=lambda x, rng: shaped(exact(x, rng)), **settings)
    assert other.coverage.equals(plain.coverage)


def test_a_method_may_take_a_seed():
    def seeded(x, seed):
        return exact(x, np.random.RandomState(seed))

    first, second = (ei.sbc(NORMAL, method=seeded, replicates=9, seed=1, **QUIET) for _ in "12")
    assert first.ranks.equals(second.ranks)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": lambda x: {"b": np.zeros(9)}}, "no draws of 'a', only of b"),
        ({"method": lambda x: np.zeros((9, 2))}, "a column for each of a"),
        ({"method": lambda x: None}, "returned a NoneType"),
        ({"method": lambda x, y, z: 0}, "must be a function of"),
        ({"method": "pmcmc"}, "Choose from: npe. Python also takes your own function"),
        ({"method": exact, "replicates": 0}, "replicates must be"),
        ({"method": exact, "replicates": 10**7}, "limited to 100,000"),
        ({"method": exact, "level": 95}, "level must be"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(ei.InputError, match=message):
        ei.sbc(NORMAL, **settings, **QUIET)


def test_a_simulator_that_always_fails_is_refused():
    broken = ei.Simulator(lambda p, rng: p["a"] * np.nan, {"a": ei.Normal(0, 1)})
    with pytest.raises(ei.InputError, match="in a row were rejected"):
        ei.sbc(broken, method=exact, **QUIET)
