import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import epinfer as ei


def normals(seed, n=2000, mean=0.0, sd=1.0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"x": rng.normal(mean, sd, n), "y": rng.normal(size=n)})


def test_differences_match_the_distributions():
    result = ei.compare(normals(1), normals(2, mean=1), labels=("old", "new"))
    x, y = result.summary().itertuples()
    assert (x.shift, y.shift) == pytest.approx((1, 0), abs=4 * np.sqrt(2 / 2000))
    assert x.shift_se == pytest.approx(np.sqrt(2 / 2000), rel=0.15)
    assert result.c2st == pytest.approx(stats.norm.cdf(0.5), abs=4 * result.c2st_se)
    assert "In new, x is" in result.verdict
    assert "higher" in result.verdict


def test_a_wider_posterior_is_named():
    result = ei.compare(normals(3), normals(4, sd=2))
    assert result.summary()["sd_ratio"][0] == pytest.approx(2, rel=0.1)
    assert "times the sd" in result.verdict


def test_a_sticky_chain_is_like_exact_draws_and_has_a_larger_error():
    shocks = np.random.default_rng(5).normal(size=(2, 4000)) * np.sqrt(1 - 0.9**2)
    x, y = signal.lfilter([1], [1, -0.9], shocks)
    result = ei.compare({"x": x, "y": y}, normals(6, 4000))
    assert "cannot tell" in result.verdict
    assert result.summary()["shift_se"][0] == pytest.approx(np.sqrt(20 / 4000), rel=0.3)


def test_a_folder_a_csv_and_a_fit_give_one_answer(tmp_path):
    posterior = {name: x.to_numpy().reshape(4, -1) for name, x in normals(7, 400).items()}
    fit = ei.Fit(posterior=posterior, method="mine", seed=0, failures=("R-hat is high.",))
    fit.save(tmp_path / "fit", report=False)
    other = normals(8, 400).assign(note="text", **{".iteration": range(400)})
    other.to_csv(tmp_path / "other.csv", index=False)
    fit.draws.sample(frac=1).to_csv(tmp_path / "shuffled.csv", index=False)
    wanted = ei.compare(fit, other)
    assert wanted.warnings == (
        "mine failed a diagnostic: R-hat is high.",
        "Left out, as only one side has them: note.",
    )
    for name in ("fit", "shuffled.csv"):
        result = ei.compare(tmp_path / name, tmp_path / "other.csv")
        assert result.c2st == wanted.c2st
        pd.testing.assert_frame_equal(result.summary(), wanted.summary())


def test_a_constant_column_is_no_difference():
    result = ei.compare(normals(9, 300).assign(c=0.1), normals(10, 500).assign(c=0.1))
    assert result.summary()["shift"][2] == 0
    assert "cannot tell" in result.verdict


def test_mistakes_are_named(tmp_path):
    with pytest.raises(ei.InputError, match="share no parameter"):
        ei.compare(normals(1), {"z": np.zeros(100)})
    with pytest.raises(ei.InputError, match="do not share 'z'"):
        ei.compare(normals(1), normals(2), parameters=["z"])
    (tmp_path / "gap.csv").write_text("x,y\n1,2\n,3\n")
    with pytest.raises(ei.InputError, match="line 3, column 'x'"):
        ei.compare(normals(1), tmp_path / "gap.csv")


def test_the_numbers_of_saved_draws_are_no_parameters(tmp_path):
    rng = np.random.default_rng(1)
    for name, shape in {"a": (4, 100), "b": (1, 400)}.items():
        fit = ei.Fit(posterior={"x": rng.normal(size=shape)}, method="mine", seed=1)
        fit.save(tmp_path / name, report=False)
    files = [tmp_path / name / "draws.csv" for name in "ab"]
    found = ei.compare(*files)
    assert (found.summary().parameter.tolist(), found.warnings) == (["x"], ())
    assert ei.c2st(*map(pd.read_csv, files)) < 0.6
