"""The examples in public docstrings run, in a folder that holds the bundled files."""

import ast
import doctest
import inspect
import re
import shutil
from importlib.resources import files
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import strata

import epinfer as ei
from epinfer import checks
from epinfer.tables import read_table

EXAMPLES = Path(str(files("epinfer") / "examples"))
READY_MADE = ("model", "data", "fit", "network", "cases", "list_fit", "fit_by_age")
QUIET = {"seed": 1, "progress": False}


def members(cls):
    """Yield a class's public methods and properties, with those it inherits from the package."""
    for base in cls.__mro__:
        if base.__module__.startswith("epinfer"):
            for name, member in vars(base).items():
                parts = (getattr(member, part, None) for part in ("__func__", "fget", "func"))
                function = next(filter(None, parts), member)
                if inspect.isfunction(function) and not name.startswith("_"):
                    yield function


def public():
    """Return each public function, class and method once, by its full name."""
    found = {"tables.reading.read_table": read_table}
    for module in (ei, ei.linelist, checks, ei.report):
        for thing in (getattr(module, name) for name in module.__all__):
            if callable(thing):
                for each in (thing, *(members(thing) if inspect.isclass(thing) else ())):
                    found[f"{each.__module__}.{each.__qualname__}".removeprefix("epinfer.")] = each
    return found


def ready_made_in(source):
    """Return the ready-made names that an example reads, so that no others need be made."""
    names = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)]
    return [name for name in READY_MADE if any(node.id == name for node in names)]


PUBLIC = public()


@pytest.fixture(scope="module")
def model():
    return ei.Model.from_file(EXAMPLES / "sir.toml")


@pytest.fixture(scope="module")
def data():
    return ei.read_counts(EXAMPLES / "sir_reports.csv")


@pytest.fixture(scope="module")
def fit(model, data):
    return ei.fit(model, data, **QUIET)


@pytest.fixture(scope="module")
def fit_by_age():
    return strata.fit()


@pytest.fixture(scope="module")
def network(model, data):
    return ei.train(model, like=data, simulations=300, **QUIET)


@pytest.fixture(scope="module")
def cases():
    return ei.read_linelist(EXAMPLES / "linelist_simulated.csv", as_of="2020-02-11")


@pytest.fixture(scope="module")
def list_fit(cases):
    return ei.fit(ei.LineListModel(report_delay="none"), cases, **QUIET)


@pytest.mark.parametrize("name", [name for name in PUBLIC if ">>>" in (PUBLIC[name].__doc__ or "")])
def test_examples_run(name, request, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    request.addfinalizer(lambda: plt.close("all"))
    test = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, 0)
    used = ready_made_in("".join(example.source for example in test.examples))
    test.globs.update({n: request.getfixturevalue(n) for n in used}, ei=ei, np=np, pd=pd)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    differences = []
    assert not runner.run(test, out=differences.append).failed, "".join(differences)


def undocumented(function):
    """List the arguments and sections that a function's docstring lacks."""
    text, signature = inspect.getdoc(function) or "", inspect.signature(function)
    section = re.search(r"^Args:\n((?: .*\n?)*)", text, re.MULTILINE)
    named = re.findall(
        r"\w+", " ".join(re.findall(r"^    (\S.*?):", section[1] if section else "", re.MULTILINE))
    )
    lacking = [name for name in signature.parameters if name not in (*named, "self", "cls")]
    parts = ["Example:", ">>>"] + ["Returns:"] * (signature.return_annotation not in (None, "None"))
    return lacking + [part for part in parts if part not in text]


def test_public_functions_document_their_arguments_result_and_an_example():
    """So does any method that goes beyond a summary."""
    lacking = {
        name: undocumented(each)
        for name, each in PUBLIC.items()
        if inspect.isfunction(each)
        and ("." not in each.__qualname__ or "Args:" in (each.__doc__ or ""))
    }
    assert {name: parts for name, parts in lacking.items() if parts} == {}
