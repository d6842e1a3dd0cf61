"""Long tables, fitted group by group."""

from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from models import arrivals
from scipy import stats

import epinfer as ei

MODEL = arrivals(
    covariates=["open"],
    parameters={"p": "Uniform(0, 1)", "N": 1},
    observe={"y": "Binomial(N * open, p)"},
)
DATA = pd.DataFrame(
    {"Region": ["North", "../south", "north ", "../south"], "day": [1, 1, 2, 2], "y": [3, 40, 5, 0]}
)
OPEN = pd.DataFrame(
    {"day": [1, 2, 1, 2], "region": ["north"] * 2 + ["../south"] * 2, "open": [1, 1, 1, 0]}
)
SIZES = pd.DataFrame({"region": ["../SOUTH", "North", "East"], "n": [50, 10, 7]})


def fit(values=SIZES, **options):
    groups = ei.read_count_groups(DATA, "region", covariates=OPEN)
    return ei.fit_groups(MODEL, groups, values=values, seed=1, progress=False, **options)


def test_each_group_has_its_own_rows_covariates_and_values(tmp_path):
    fits = fit(out=tmp_path / "out")
    for group, exact in {"North": stats.beta(9, 13), "../south": stats.beta(41, 11)}.items():
        assert fits[group].draws.p.mean() == pytest.approx(exact.mean(), abs=0.13 * exact.std())
    assert sorted(path.name for path in tmp_path.glob("*/*")) == [
        "North",
        "report.html",
        "run.json",
        "south",
        "summary.csv",
    ]
    assert ei.load(tmp_path / "out/south").draws.equals(fits["../south"].draws)
    assert pd.read_csv(tmp_path / "out/summary.csv").group.tolist() == ["North", "../south"]


def test_a_group_is_fitted_as_it_would_be_alone_wherever_it_runs():
    counts = ei.read_counts(DATA, where={"region": "north"}, covariates=OPEN)
    alone = ei.fit(MODEL.with_parameters({"N": 10}), counts, seed=1, progress=False)
    with ThreadPoolExecutor(2) as executor:
        assert fit(executor=executor)["North"].draws.equals(alone.draws)


def test_one_hopeless_group_does_not_cost_the_others_their_fits():
    fits = fit(SIZES.assign(n=10))
    assert list(fits) == ["North"]
    assert "could not produce the data" in fits.errors["../south"]
    assert not fits.ok
    for shown in (repr(fits), fits._repr_html_()):
        assert shown.index("Failed: ../south") < shown.index("median")


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (SIZES[1:], "one row for '../south'"),
        (SIZES.rename(columns={"n": "size"}), "'size' is not a parameter"),
        (SIZES.assign(n=[1, None, 3]), "empty"),
    ],
)
def test_mistakes_in_the_values_are_named(values, words):
    with pytest.raises(ei.InputError, match=words):
        fit(values)
