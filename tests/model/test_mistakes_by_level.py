"""Each mistake and limit of dimensions, stages, delays and walks is refused, with its cause."""

import pytest

import epinfer as ei
from epinfer.model.parse import shapes

BASE = {
    "dt": 0.5,
    "dimensions": {"age": ["child", "adult"], "dose": ["none", "one"]},
    "parameters": {
        "N": {"values": [100, 200], "by": "age"},
        "C": {"values": [[1, 2], [3, 4]], "by": ["age", "age"]},
        "w": {"prior": "LogNormal(0, 1)", "by": "weekday"},
        "b": "Uniform(1, 2)",
    },
    "initial": {"S": "N", "I": 0},
    "flows": {"infection": {"from": "S", "to": "I", "per_capita": "b"}},
}


def build(**changes):
    merged = {k: BASE.get(k, {}) | x if isinstance(x, dict) else x for k, x in changes.items()}
    return ei.Model(**BASE | merged)


def refused(words, **changes):
    with pytest.raises(ei.ModelError, match=f"(?s){words}"):
        build(**changes)


def levels(n):
    return [f"x{k}" for k in range(n)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("I['adlut']", "'adlut' is not a level of age. Did you mean 'adult'"),
        ("J['adult']", "'J' is not defined"),
        ("b['adult']", "does not have such levels"),
        ("I[adult]", "by its label in quotes"),
        ("w[weekday]", "without an index"),
        ("C.T @ I", "write x @ C"),
        ("weekday in [5, 6]", "in takes labels"),
        ("I[0:1]", "by its label in quotes"),
        ("I['child', 'adult']", "does not have such levels"),
        ("sum(I, dose)", "I has no dimension dose"),
        ("sum(I, aeg)", "Did you mean 'age'"),
        ("sum(J, age)", "'J' is not defined"),
        ("sum()", "takes a value and any dimensions"),
        ("sum(I, dim=age)", "takes a value and any dimensions"),
        ("mean(b)", "b has no levels for a mean"),
        ("sum(b)", "no levels for a sum.*current day's"),
        ("sum(C * I / N, age)", "line up with the matrix's rows.*C @ x"),
        ("N @ I", "needs a matrix on one side alone"),
        ("C @ C", "needs a matrix on one side alone"),
        ("age", "is a dimension, and has no value"),
        ("age == 'old'", "'old' is not a level of age"),
        ("age == b", "only with its labels"),
        ("age is 'adult'", "is not allowed"),
        ("weekday == 'Mon'", "Did you mean 'Monday'"),
        ("lag(w, 1)", "w has seven values"),
        ("lag(I, 367)", "up to 366"),
        ("delayed(I)", "wrong arguments"),
        ("delayed(I, 2, after=1)", "wrong arguments"),
        ("delayed(2 * I, 2)", "takes the name of a flow"),
        ("delayed(J, 2)", "'J' is not defined"),
        ("delayed(b, 2)", "b does not"),
        ("delayed(I, b)", r"one fitted number.*Fixed\(b\)"),
        ("delayed(I, -1)", "the delay must be"),
        ("delayed(I, Poisson(3))", "Poisson is a count"),
        ("delayed(I, Normal(3, 1))", "Normal cannot"),
        ("delayed(I, Gamma(mean=-3, sd=1))", "mean in x must be"),
        ("delayed(I, Gamma(mean=3, sd=1, upper=9))", "give delayed longest="),
        ("delayed(I, Gamma(mean=I, sd=1))", "I cannot be used here"),
        ("delayed(I, Gamma(mean=Normal(3, 1), sd=1))", "A prior stands alone"),
        ("delayed(I, Gamma(mean=w, sd=1))", "cannot depend on the weekday"),
        ("delayed(I, 2, longest=0.2)", "at least one step"),
        ("delayed(I, 2, longest=b)", "b cannot be used here.*Give a number"),
        ("delayed(I, 2, before=lag(I, 1))", "lag cannot be used at the start"),
        ("delayed(I, 2, before=delayed(S, 1))", "delayed cannot be used at the start"),
        ("delayed(I, 2001)", "limit of 4,000 steps"),
        ("delayed(I, 2, longest=2001)", "limit of 4,000 steps"),
        ("RandomWalk(0)", "wrong arguments"),
        ("RandomWalk(0, -1)", "sd must be"),
        ("RandomWalk(0, HalfNormal(1))", "give it a name and a prior"),
        ("RandomWalk(0, 1, every=0)", "every must be above 0"),
        ("RandomWalk(0, 1, every=b)", "Give a number"),
        ("RandomWalk(1 / 0, 1)", "start must be"),
    ],
)
def test_expressions(text, words):
    refused(words, define={"x": text})


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ([1, 2], "which dimension it is by"),
        ({"child": 1, "adult": 2}, "which dimension it is by"),
        ({"values": [1, 2]}, "needs by, and one of"),
        ({"values": 1, "prior": "Normal(0, 1)", "by": "age"}, "needs by, and one of"),
        ({"values": 1, "by": "age", "priors": 1}, "Did you mean 'prior'"),
        ({"values": 1, "by": "aeg"}, "'aeg' is not a dimension.*Did you mean 'age'"),
        ({"values": 1, "by": ["age"] * 3}, "twice, for a matrix, and no more"),
        ({"values": [1, 2, 3], "by": "age"}, "lists 3 where age has 2 levels"),
        ({"values": [[1, 2], [3, 4]], "by": "age"}, "nested more deeply"),
        ({"values": {"child": 1}, "by": "age"}, "nothing for 'adult'"),
        ({"values": {"child": 1, "adults": 2}, "by": "age"}, "'adults' is not a level"),
        ({"values": [1, float("inf")], "by": "age"}, "finite numbers"),
        ({"table": "absent.csv"}, "a table needs by"),
        ({"table": "absent.csv", "by": "age"}, "absent.csv"),
        ("log(N - 100)", "x comes to -inf"),
        ("Normal(0, N - 200)", "sd must be"),
        ("lag(b, 1)", r"Name it under \[define\]"),
        ("LogNormal(0, 1) * RandomWalk(0, 1)", "LogNormal cannot be its prior"),
    ],
)
def test_parameters(entry, words):
    refused(words, parameters={"x": entry})


@pytest.mark.parametrize(
    ("flow", "words"),
    [
        ({"from": "S['old']", "per_capita": 1}, "'old' is not a level of age or dose"),
        ({"from": "S['adult'] + 1", "per_capita": 1}, "a compartment, or a level of one"),
        ({"from": "S", "per_capita": 1, "along": "aeg"}, "Did you mean 'age'"),
        ({"to": "S", "total": 1, "along": "age"}, "along age needs 'from'"),
        ({"from": "S", "to": "I['adult']", "per_capita": 1, "along": "age"}, "no such level"),
        ({"from": "S['adult']", "to": "S['adult']", "per_capita": 1}, "to itself"),
        ({"from": "S", "per_capita": "C"}, r"would be a matrix.*C @ x"),
        ({"from": "S['none']", "to": "S['one']", "per_capita": 1}, "who is in which"),
        ({"from": "I", "per_capita": 1, "stages": 2}, "stages divides a stay"),
        ({"from": "I", "mean": 30, "stages": 51}, "from 1 to 50"),
        ({"from": "I", "mean": 3, "stages": 1.5}, "from 1 to 50"),
        ({"to": "I", "total": "delayed(infection, 3)"}, r"one step, which here lasts 0\.5.*/ dt"),
    ],
)
def test_flows(flow, words):
    refused(words, flows={"f": flow})


POOL = {"P": {"values": 9, "by": []}}
DUE = {"due": "delayed(infection, 3)"}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"dimensions": {"x": []}}, "must be a list of levels"),
        ({"dimensions": {"x": ["a", "a"]}}, "'a' is repeated"),
        ({"dimensions": {"x": ["a", ""]}}, "is empty"),
        ({"dimensions": {"x": "absent.csv"}}, "absent.csv"),
        ({"dimensions": {"N": ["a"]}}, r"already defined in \[dimensions\]"),
        ({"dimensions": {"weekday": ["a"]}}, "already has a meaning"),
        ({"define": {"age_column": 1}}, "names the columns of a matrix"),
        (
            {"dimensions": {"x": ["adult"]}, "define": {"y": "(N * (x == 'adult'))['adult']"}},
            "a level of both age and x",
        ),
        ({"parameters": {"n[adult]": 1}}, "'n' is not a parameter"),
        ({"parameters": {"N[old]": 1}}, "'old' is not a level"),
        ({"parameters": {"N[adult]": "dose == 'one'"}}, "N has no levels of dose"),
        ({"parameters": {"N[adult]": "Normal(dose == 'one', 1)"}}, "N has no levels of dose"),
        ({"parameters": {"x": "RandomWalk(0, 1)", "y": "Normal(x, 1)"}}, "cannot be its prior"),
        ({"parameters": {"x": "RandomWalk(0, 1)"}, "derived": {"y": "x"}}, "changes with time"),
        ({"define": {"x": "RandomWalk(Normal(0, 1), 1)"}, "initial": {"y": "x"}}, "free of draws"),
        ({"require": ["RandomWalk(0, 1) > 0"]}, r"Name it under \[define\]"),
        ({"covariates": {"u": {"by": "weekday"}}}, "by each declared dimension once"),
        ({"covariates": {"u": {"levels": "age"}}}, "not a key of a covariate"),
        ({"initial": POOL, "update": {"P": "N"}}, "P has no levels of age"),
        (
            {"initial": POOL, "flows": {"f": {"from": "P['adult']", "per_capita": 1}}},
            "P has no levels of age",
        ),
        (
            {"initial": POOL, "flows": {"f": {"from": "P", "to": "I", "per_capita": 1}}},
            "Say which these people enter",
        ),
        ({"initial": POOL, "flows": {"f": {"from": "P", "mean": "N"}}}, "its stay has one mean"),
        (
            {"initial": {"S": 1000, "I": "N"}, "flows": {"f": {"from": "S", "per_capita": "I"}}},
            "who is in which",
        ),
        (
            {"flows": {"f": {"from": "I", "mean": 3, "stages": 2}, "g": {"from": "I", "mean": 3}}},
            "the same stages",
        ),
        ({"observe": {"y": {"values": [1, 2], "by": "age"}}}, "a distribution at every level"),
        ({"observe": {"y": {"values": "Poisson(1)", "by": "weekday"}}}, "cannot be by weekday"),
        ({"define": DUE, "observe": {"y": "Poisson(delayed(due, 2))"}}, r"under \[totals\]"),
        (
            {
                "define": DUE,
                "flows": {"f": {"to": "I", "count": "round(due)"}},
                "observe": {"y": "Poisson(due)"},
            },
            r"due cannot be used here.*under \[totals\]",
        ),
    ],
)
def test_whole_models(changes, words):
    refused(words, **changes)


WIDE = {"p": levels(5000), "q": levels(5000), "r": levels(5000)}
BY = {name: {"values": 1, "by": dim} for name, dim in zip("PQR", WIDE, strict=True)}
TOO_MANY = "counting each level, stage and step of a delay. The limit is 100,000"


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"dimensions": {"p": range(10**9)}}, "1,000,000,000 levels, and the limit is 5,000"),
        ({"dimensions": dict.fromkeys("pqrsuvx", levels(2))}, "the limit is 8 dimensions"),
        ({"parameters": {"x": {"values": 1, "by": [*WIDE]}}}, "125,000,000,000 values"),
        ({"parameters": {"x": {"values": 1, "by": ["p", "p"]}}}, "limit for one is 50,000"),
        ({"parameters": BY | {"x": "P * Q * R"}}, "125,000,000,000 values"),
        ({"parameters": BY | {"x": "sum(P * Q * R)"}}, "125,000,000,000 values"),
        ({"define": {"x": "P * sum(Poisson(Q))"}}, "25,000,000 values"),
        ({"require": ["P * Q > 0"]}, "25,000,000 values"),
        ({"define": {f"x{k}": "P" for k in range(20)}}, TOO_MANY),
        (
            {"initial": {"X": "P"}, "flows": {"f": {"from": "X", "mean": 30, "stages": 50}}},
            TOO_MANY,
        ),
        ({"define": {"x": "P", "y": "delayed(x, 50)"}}, TOO_MANY),
        ({"define": {"x": "P", "y": "lag(x, 366)"}}, TOO_MANY),
        ({"totals": {"x": "P"}, "observe": {"y": "Poisson(Q * sum(x))"}}, TOO_MANY),
        (
            {"define": {"x": "t", "y": "delayed(x, Gamma(mean=9 * b * P, sd=3))"}},
            "20 steps, for so",
        ),
        (
            {"initial": {"X": POOL["P"]}, "flows": {"f": {"from": "X", "per_capita": "Q"}}},
            "5,000 levels share",
        ),
    ],
)
def test_limits(changes, words):
    refused(words, **{"dimensions": WIDE, "parameters": BY} | changes)


@pytest.mark.parametrize("form", ["sum(N * {})", "(N * {})['adult']", "C @ ({})"])
def test_deep_nesting_takes_no_more_than_quadratic_work(form, monkeypatch):
    calls, of, text = [], shapes.Shapes.of, "I"
    monkeypatch.setattr(shapes.Shapes, "of", lambda *args: calls.append(1) or of(*args))
    for _ in range(16):
        text = form.format(text)
    build(define={"x": text})
    assert len(calls) < 50 * 16**2
    for _ in range(100):
        text = form.format(text)
    refused("nested more than 100 deep", define={"x": text})
