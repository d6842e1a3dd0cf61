import copy
import json
import shutil
from dataclasses import FrozenInstanceError, fields, replace
from datetime import date, datetime
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from epinfer import InputError
from epinfer.results import Fit, load, open_result

SAMPLE = Path(__file__).parent / "fit_v1"


def example():
    """The fit saved in fit_v1. That folder is never written again: it must open as it is."""
    steps = np.arange(20.0).reshape(2, 10)
    data = {
        "id": ["=1+1", None, "Epuyén", ""],
        "onset": pd.to_datetime(["2020-01-01 06:30", None, "1890-01-03 00:00", None]),
        "day": [date(2020, 1, 1), None, None, date(2020, 1, 4)],
        "cases/day": [0.1, np.nan, 3, 4],
        "offspring": pd.array([1, None, 3, 0], dtype="Int64"),
        "imported": [True, False, True, False],
    }
    return Fit(
        posterior={"beta": steps / 10, "a/b": -steps, "log_R": steps[..., None] + [0, 1, 2]},
        method="pmcmc",
        seed=2**70,
        settings={"particles": np.int64(100), "as_of": date(2020, 1, 4), "knots": (1, 2)},
        seconds={"compile": 0.5, "inference": 1.5},
        sample_stats={"accepted": steps % 2 == 0},
        diagnostics={"pareto_k": np.inf},
        warnings=("Few rows.",),
        failures=("R-hat is <high>.",),
        log_evidence=-41.25,
        model={"parameters": {"beta": "Uniform(0, 2)", "N": 1000}},
        tables={"data": pd.DataFrame(data), "none": pd.DataFrame(data)[:0]},
        outputs={"rt": pd.DataFrame({"median": [1.5]}, pd.Index([date(2020, 1, 1)], name="date"))},
        versions={"epinfer": "0.1.0"},
    )


def cells(frame):
    return list(frame.columns), frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def assert_same(found, expected):
    for name, value in ((f.name, getattr(expected, f.name)) for f in fields(expected)):
        if name in ("posterior", "sample_stats"):
            assert list(getattr(found, name)) == list(value)
            for key, array in value.items():
                np.testing.assert_array_equal(getattr(found, name)[key], array, strict=True)
        elif name in ("tables", "outputs"):
            frames = getattr(found, name)
            assert {k: cells(frames[k]) for k in frames} == {k: cells(value[k]) for k in value}
        else:
            assert getattr(found, name) == value


def test_draws_hold_the_scalars_chain_by_chain():
    draws = example().draws
    assert list(draws.columns) == ["chain", "draw", "beta", "a/b"]
    assert draws.iloc[13].tolist() == [1, 3, 1.3, -13]


def test_summary():
    grid = np.random.default_rng(1).permutation(np.linspace(0, 1, 4001))[None]
    posterior = {"u": grid, "fixed": grid * 0 + 2, "ratio": np.where(grid > 0.9, np.inf, grid)}
    summary = Fit(posterior=posterior, method="npe", seed=1).summary().set_index("parameter")
    names = ["mean", "sd", "median", "lower_95", "upper_95", "ess_bulk", "r_hat"]
    assert list(summary.columns) == names
    assert summary.loc["u"].tolist()[:5] == pytest.approx([0.5, 12**-0.5, 0.5, 0.025, 0.975], 1e-3)
    np.testing.assert_array_equal(summary.loc["fixed"], [2, 0, 2, 2, 2, np.nan, np.nan])
    assert summary.loc["ratio"].tolist()[2:5] == pytest.approx([0.5, 0.025, np.inf])


@pytest.mark.parametrize("prepare", [lambda fit: fit, copy.deepcopy])
def test_nothing_can_change_a_fit(prepare):
    fit = prepare(example())
    with pytest.raises(FrozenInstanceError):
        fit.seed = 1
    with pytest.raises(ValueError, match="read-only"):
        fit.posterior["beta"][0, 0] = 9
    for mapping in (fit.posterior, fit.model["parameters"], fit.settings["knots"], fit.tables):
        with pytest.raises(TypeError):
            mapping[0] = 9
    for frame in (fit.draws, fit.summary(), fit.tables["data"]):
        frame.iloc[0, 3] = 9
    fit.to_arviz()["posterior"]["beta"][0, 0] = 9
    assert fit.summary().equals(example().summary())
    assert_same(fit, example())


def test_a_fit_does_not_share_its_inputs():
    values = np.zeros((1, 4))
    fit = Fit(posterior={"x": values}, method="npe", seed=1)
    values += 1
    assert fit.ok
    assert not fit.posterior["x"].any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"posterior": {}}, "at least one scalar"),
        ({"posterior": {"draw": np.zeros((2, 10))}}, "cannot name a parameter"),
        ({"sample_stats": {"x": np.zeros((2, 9))}}, "must hold numbers"),
        ({"outputs": {"../x": pd.DataFrame()}}, "cannot name a table"),
        ({"outputs": {"summary": pd.DataFrame()}}, "cannot be named"),
    ],
)
def test_malformed_fits(change, message):
    with pytest.raises(ValueError, match=message):
        replace(example(), **change)


def test_display():
    fit = replace(example(), posterior={"<b>": np.arange(20.0).reshape(2, 10)})
    assert "2 chains of 10 draws" in repr(fit)
    assert "Failed: R-hat is <high>." in repr(fit)
    for shown in (repr(fit), fit._repr_html_()):
        assert shown.index("Failed") < min(shown.index("Note"), shown.index("median"))
    assert "&lt;b&gt;" in fit._repr_html_()
    assert "<high>" not in fit._repr_html_()


def test_saved_files(tmp_path):
    fit = example()
    fit.save(tmp_path / "out", report=False)
    assert_same(load(tmp_path / "out"), fit)
    assert load(tmp_path / "out").tables["data"].dtypes.equals(fit.tables["data"].dtypes)
    run = json.loads((tmp_path / "out" / "run.json").read_text(), parse_constant=pytest.fail)
    assert run["files"] == ["draws.csv", "fit.nc", "rt.csv", "summary.csv"]
    assert run["warnings"] == ["R-hat is <high>.", "Few rows."]
    assert (run["ok"], run["format_version"], run["seed"]) == (False, 2, 2**70)
    assert run["diagnostics"] == {"pareto_k": None}
    draws = pd.read_csv(tmp_path / "out" / "draws.csv")
    assert draws.iloc[:, :-3].equals(fit.draws)
    assert draws.iloc[13, -3:].to_dict() == {".chain": 2, ".iteration": 4, ".draw": 14}
    assert (tmp_path / "out" / "rt.csv").read_text() == "date,median\n2020-01-01,1.5\n"
    with xr.open_datatree(tmp_path / "out" / "fit.nc") as tree:
        assert tree["posterior"]["log_R"].dims == ("chain", "draw", "log_R_dim_0")
        assert tree["sample_stats"]["accepted"].equals(fit.to_arviz()["sample_stats"]["accepted"])


TEXT = st.text(st.characters(exclude_categories=["Cs", "Cn"], exclude_characters="\0"), max_size=4)
CELLS = {
    "str": TEXT,
    "float64": st.floats(),
    "Int64": st.integers(-(2**40), 2**40),
    "boolean": st.booleans(),
    "datetime64[us]": st.datetimes(datetime(1700, 1, 1), datetime(2200, 1, 1)),
}


@settings(max_examples=25)
@given(st.lists(TEXT | st.sampled_from(["row", ".", "a/b", "%2F"]), unique=True), st.data())
def test_any_table_reopens_as_it_was(tmp_path_factory, names, data):
    rows, columns = data.draw(st.integers(0, 3)), {}
    for name in names:
        dtype = data.draw(st.sampled_from(list(CELLS)))
        drawn = data.draw(st.lists(CELLS[dtype] | st.none(), min_size=rows, max_size=rows))
        columns[name] = pd.Series(drawn, dtype=dtype)
    fit, folder = (
        replace(example(), tables={"t": pd.DataFrame(columns)}),
        tmp_path_factory.mktemp("t"),
    )
    fit.save(folder, report=False)
    found = load(folder).tables["t"]
    assert cells(found) == cells(fit.tables["t"])
    assert list(found.dtypes) == list(fit.tables["t"].dtypes)


def test_xarray_alone_reads_the_tables(tmp_path):
    example().save(tmp_path, report=False)
    with xr.open_datatree(tmp_path / "fit.nc") as tree:
        assert tree["tables/data"]["id"][2] == "Epuyén"
        assert tree["tables/data"]["onset"][0] == np.datetime64("2020-01-01T06:30")


def test_arviz_takes_a_fit():
    arviz = pytest.importorskip("arviz")
    summary = arviz.summary(example().to_arviz(), kind="stats", round_to=6)
    assert summary["mean"]["beta"] == pytest.approx(0.95)


def test_a_loaded_fit_can_replace_its_own_folder(tmp_path):
    example().save(tmp_path, report=False)
    replace(load(tmp_path), outputs={}).save(tmp_path, overwrite=True, report=False)
    assert not load(tmp_path / "fit.nc").outputs
    assert not (tmp_path / "rt.csv").exists()


def test_version_1_still_opens():
    assert_same(load(SAMPLE), example())


def test_a_newer_version_asks_for_an_upgrade(tmp_path):
    with h5py.File(shutil.copy(SAMPLE / "fit.nc", tmp_path), "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(InputError, match=r"version 99.*Upgrade"):
        load(tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(np.float64(1.3).tobytes(), np.float64(1.4).tobytes()),
        lambda data: data.replace(b"-41.25", b"-51.25"),
        lambda data: data.replace(b"=1+1", b"=1+2"),
    ],
)
@pytest.mark.parametrize("version", [1, 2])
def test_damage_never_passes_for_other_values(tmp_path, damage, version):
    example().save(tmp_path, report=False)
    content = ((SAMPLE if version == 1 else tmp_path) / "fit.nc").read_bytes()
    (tmp_path / "fit.nc").write_bytes(damage(content))
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path)


def test_other_things_are_not_fits(tmp_path):
    with pytest.raises(InputError, match="no saved fit"):
        load(tmp_path)
    (tmp_path / "run.json").write_text('{"format": "epinfer-network", "format_version": 1}')
    with pytest.raises(InputError, match="saved network"):
        load(tmp_path)
    example().to_arviz().to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    with pytest.raises(InputError, match="not written by epinfer"):
        load(tmp_path / "other.nc")


def test_a_forecast_of_version_1_is_said_to_have_only_its_csv_files(tmp_path):
    record = {"format": "epinfer-paths", "format_version": 1, "files": ["paths.csv"]}
    (tmp_path / "run.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match="only CSV files"):
        open_result(tmp_path)
