"""A method that is one class and one row is taken by everything that takes a method."""

import json
import sys

import numpy as np
import pandas as pd
import pytest

import epinfer as ei
from epinfer import registry
from epinfer.cli.app import main
from epinfer.inference.method import Method

MODEL = '[parameters]\nrate = "Gamma(shape=2, rate=1)"\n[observe]\ny = "Poisson(rate)"\n'


class Conjugate(Method):
    options = ("draws",)
    independent_draws = True

    def fit(self, problem, context):
        size, counts = (1, self.settings.get("draws", 2000)), problem.values
        rate = np.random.default_rng(context.seed).gamma(
            2 + counts.sum(), 1 / (1 + counts.size), size
        )
        about = {"model": problem.description(), "tables": problem.tables()}
        return ei.Fit(posterior={"rate": rate}, method=self.name, seed=context.seed, **about)


@pytest.fixture
def inputs(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "Conjugate", Conjugate, raising=False)
    row = registry.MethodRow("conjugacy", "registry:Conjugate", ("counts",))
    monkeypatch.setitem(registry.METHODS, "conjugate", row)
    (tmp_path / "m.toml").write_text(MODEL)
    pd.DataFrame({"t": range(1, 6), "y": [3, 1, 4, 1, 5]}).to_csv("y.csv", index=False)
    return ei.Model.from_file("m.toml"), "y.csv"


def test_fits_and_studies_take_it(inputs):
    quiet = {"method": "conjugate", "seed": 1, "threads": 1, "progress": False}
    fit = ei.fit(*inputs, **quiet)
    assert fit.draws["rate"].mean() == pytest.approx(16 / 6, abs=0.05)
    assert fit.checked
    assert ei.sbc(*inputs, replicates=300, **quiet).passed
    assert (
        ei.recover(*inputs, truth={"rate": 2}, replicates=40, **quiet).summary().coverage[0] > 0.8
    )
    with pytest.raises(ei.InputError, match="Did you mean 'draws'"):
        ei.fit(*inputs, draw=5, **quiet)


def test_the_command_line_and_the_report_take_it(inputs, monkeypatch, tmp_path):
    line = "epinfer fit m.toml y.csv --method conjugate --draws 900 --out out"
    monkeypatch.setattr(sys, "argv", line.split())
    with pytest.raises(SystemExit, match="0"):
        main()
    assert json.loads((tmp_path / "out/run.json").read_text())["method"] == "conjugate"
    assert len(ei.load("out").draws) == 900
    assert "Fit by conjugacy" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("name", [*registry.FAMILIES, *registry.METHODS])
def test_every_row_names_code_that_exists(name):
    paths = registry.FAMILIES.get(name) or [registry.METHODS[name].method]
    assert all(callable(registry.code(path)) for path in paths if path)
