"""Mistakes in a model are caught when it is built, and quoted."""

import datetime
import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import SIR, SIR_FILE

import epinfer as ei
from epinfer.model import Parameters

TEXT = Path(SIR_FILE).read_text()
RATE = "beta * I / N"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (RATE, "betta * I / N", "'betta' is not defined.*Did you mean 'beta'"),
        (RATE, "__import__('os')", "'__import__' is not a function"),
        (RATE, "beta.real", "'beta.real' is not allowed"),
        (RATE, "[beta][0]", "not allowed"),
        (RATE, "beta ^ 2", r"a\*\*b"),
        (RATE, "2beta", r"2 \* x"),
        (RATE, "beta * (I", "never closed"),
        (RATE, "beta * (t > 2020-11-15)", "not as a date"),
        (RATE, "beta * (t > 2020-03-01)", "not as a date"),
        (RATE, "recovery", "recovery cannot be used here"),
        (RATE, "R0 * gamma", "Move it to"),
        (RATE, "lag(J, 1)", "'J' is not defined"),
        (RATE, "exp(1, 2)", "one argument"),
        (RATE, "Normal(1, 1, lower=0)", "only a prior"),
        (RATE, "-" * 150 + "1", "nested"),
        ("Uniform(0.5, 5)", "Unifrom(0.5, 5)", "Did you mean 'Uniform'"),
        ("Uniform(0.5, 5)", "Uniform(5, 0.5)", "high must be above low"),
        ("Uniform(0.5, 5)", "Gamma(2, 3)", r"Gamma\(shape=, scale=\)"),
        ("Uniform(0.5, 5)", "Exponential(2)", r"Exponential\(mean=\)"),
        ("Uniform(0.5, 5)", "Normal(2, 0)", "sd must be above 0"),
        ("Uniform(0.5, 5)", "2 * Uniform(0, 1)", "A prior stands alone"),
        ("Uniform(0.5, 5)", "gamma * 2", "earlier lines"),
        ('"Uniform(0.5, 5)"', "Uniform(0.5, 5)", "not valid TOML.*in quotes"),
        ("Binomial(infection, rho)", "rho * infection", "must be a distribution"),
        ("Binomial(infection, rho)", "Binomial(infection, 2)", "between 0 and 1"),
        ("Binomial(infection, rho)", "Poisson(Gamma(shape=1, rate=1))", r"\[totals\]"),
        ("Binomial(infection, rho)", "Poisson(lag(infection, rho))", "whole number"),
        ('to = "R"', 'to = "r"', "Did you mean 'R'"),
        ('per_capita = "gamma"', 'per_captia = "gamma"', "Did you mean 'per_capita'"),
        ('per_capita = "gamma"', 'total = "gamma"', "brings arrivals"),
        ("I = 10", "I = 9.5", "compartment I must be a whole number"),
        ("I = 10", 'I = "R"', "listed above"),
        ("R = 0", "rho = 0", r"already defined in \[parameters\]"),
        ("rho = 0.5", "dt = 0.5", "above the first"),
        ("rho = 0.5", "t = 0.5", "already has a meaning"),
        ("[observe]", "[observed]", "Did you mean 'observe'"),
        ('"week"', '"weeks"', "Did you mean 'week'"),
        ("dt = 0.1", "dt = -1", "above 0"),
    ],
)
def test_an_error_quotes_the_line_and_gives_a_hint(tmp_path, old, new, words):
    text = TEXT.replace(old, new)
    (tmp_path / "m.toml").write_text(text)
    with pytest.raises(ei.ModelError, match=f"(?s){words}") as caught:
        ei.Model.from_file(tmp_path / "m.toml")
    number = TEXT[: TEXT.index(old)].count("\n")
    assert f"m.toml, line {number + 1}:" in str(caught.value)
    assert text.split("\n")[number][:100] in str(caught.value)


def test_nothing_in_a_model_is_run(tmp_path):
    with pytest.raises(ei.ModelError, match=r"In \[parameters\]"):
        ei.Model(parameters={"a": f"open({str(tmp_path / 'x')!r}, 'w')"})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a = " + "[" * 5000 + "]" * 5000, "nested|not valid TOML"),
        (".".join(["a", '"b"'] * 100_000) + " = 1", "nested too deeply"),
        ("#" * 2_000_001, "limit"),
        ("[parameters]\n" + "".join(f"a{k} = 1\n" for k in range(5001)), "5,000 entries"),
        ('[parameters]\na = "' + "1+" * 10_001 + '1"', "20,000 characters"),
        ('[parameters]\na = "' + "(" * 5000 + '1"', "valid expression|nested"),
        ("[initial]\nS = 1\n[flows]\nf = {from = 'S', per_capita = 1}", "no dt"),
    ],
    ids=range(7),
)
def test_oversized_and_incomplete_files_are_refused(tmp_path, text, words):
    (tmp_path / "m.toml").write_text(text)
    with pytest.raises(ei.ModelError, match=words):
        ei.Model.from_file(tmp_path / "m.toml")


def value_of(text, **parameters):
    model = ei.Model(parameters={**parameters, "answer": text})
    return Parameters(model.structure, None).complete({}, 1)[0, -1]


def test_awkward_names_and_long_sums_are_fine():
    assert value_of("lambda * µ + E", **{"lambda": 2, "µ": 3, "E": 1}) == 7
    assert value_of(" +\n".join(["1"] * 900)) == 900


NUMBERS = st.sampled_from(["0", "1", "2", "0.5", "3.25", "7"])
FORMS = ["({} + {})", "({} - {})", "({} * {})", "({} / {})", "({} % {})", "(abs({}) ** min({}, 3))"]
FORMS += ["({} < {})", "({} >= {} != {})", "({} and {})", "({} or {})", "(not {})", "(-{})"]
FORMS += ["({} if {} else {})", "max({}, {}, {})", "round({})", "floor({})", "cos({})", "sqrt({})"]
EXPRESSIONS = st.recursive(
    NUMBERS,
    lambda part: st.builds(str.format, st.sampled_from(FORMS), part, part, part),
    max_leaves=20,
)


@given(EXPRESSIONS)
def test_an_expression_means_what_it_means_in_python(text):
    try:
        python = float(eval(text, vars(math).copy()))
    except (ArithmeticError, ValueError):
        return
    assert value_of(text) == pytest.approx(python)


@given(st.text("ab1.+-*/()<=, lambdaif\n'[]_e", max_size=25))
def test_any_text_builds_or_is_refused_as_a_model_error(text):
    try:
        assert np.isfinite(value_of(text, a=1, b=2))
    except ei.ModelError as error:
        message = str(error)
        assert "answer = " in message


def test_priors_and_computed_values_may_use_earlier_parameters():
    model = ei.Model(
        parameters={"n": 4, "top": ei.Uniform(1, 3), "x": "Uniform(0, top)", "y": "n * x"},
        derived={"share": "x / top"},
    )
    parameters = Parameters(model.structure, None)
    drawn = parameters.prior.constrain(parameters.prior.draw(20_000, np.random.default_rng(0)))
    reported = parameters.reported(drawn)
    assert list(reported) == ["top", "x", "y", "share"]
    assert reported["share"].max() < 1
    assert reported["y"].mean() == pytest.approx(4, abs=0.08)


def test_a_model_survives_json_and_another_process():
    keys = {"t0": datetime.date(2020, 3, 1), "parameters": SIR.to_dict()["parameters"]}
    keys["parameters"] |= {"beta": ei.Normal(2, 1, lower=0), "N": np.int64(500)}
    model = ei.Model(**SIR.to_dict() | keys)
    for copy in (
        ei.Model(**json.loads(json.dumps(model.to_dict()))),
        pickle.loads(pickle.dumps(model)),
    ):
        assert ei.simulate(copy, [1, 2], seed=1).equals(ei.simulate(model, [1, 2], seed=1))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('dt = 1\nparameters = { a = "b" }', "line 2: 'b' is not defined"),
        ("[initial]\nx = 1\ny.z = 2", "line 3: y must be a number"),
        ("[initial]\nx = \u201c1\u201d", "word processor"),
        ("[initial]\nx =\u00a01", r"x =\\xa01"),
        ("dt = " + "9" * 5000, "line 1: this number has over 1,000 digits"),
    ],
    ids=["inline table", "dotted key", "curly quotes", "hard space", "endless number"],
)
def test_slips_in_a_file_are_placed_and_shown(tmp_path, text, words):
    (tmp_path / "model.toml").write_text(text, "utf-8")
    with pytest.raises(ei.InputError, match=words):
        ei.Model.from_file(tmp_path / "model.toml")


def test_a_file_may_be_named_from_the_home_folder(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "sir.toml").write_text(TEXT)
    assert ei.Model.from_file("~/sir.toml").fitted == ("beta", "gamma")
