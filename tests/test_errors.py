"""An error names arguments to a Python caller, and options on the command line."""

import ast
import inspect
import pickle
import re
from pathlib import Path

import pytest
from agency import RATE, daily

import epinfer as ei
from epinfer import registry
from epinfer.errors import naming_options, worded
from epinfer.tables import read_table


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Use --gaps zero.", 'Use gaps="zero".'),
        ("--gaps cases=zero, or --no-cumulative", 'gaps={"cases": "zero"}, or cumulative=False'),
        ("use --column report=none.", 'use columns={"report": "none"}.'),
        ('as in --column "id=Case no."', 'as in columns={"id": "Case no."}'),
        ("with --where COLUMN=VALUE.", "with where={COLUMN: VALUE}."),
        ("with --by COLUMN, or", "with read_count_groups(by=COLUMN), or"),
        ("(--as-of DATE), --missing 0.3.", "(as_of=DATE), missing=0.3."),
        ("--weeks says so; --sum would not", "`weeks` says so; sum=True would not"),
        ("days' counts, --round, the model's", "days' counts, round=True, the model's"),
        ("a--sum.csv: 'x --sum' and --other", "a--sum.csv: 'x --sum' and --other"),
    ],
)
def test_options_become_arguments(written, expected):
    assert str(ei.InputError(written)) == worded(expected) == expected
    with naming_options():
        assert str(ei.InputError(written)) == written


def mentioned():
    """Yield each option in the library's strings, apart from its docstrings."""
    for file in Path(ei.__file__).parent.rglob("*.py"):
        nodes = [] if "cli" in file.parts else [*ast.walk(ast.parse(file.read_text()))]
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and node not in docstrings:
                yield from re.findall(r"(?<![\w-])--[a-z][a-z-]+", str(node.value))


def test_each_option_in_a_message_is_an_argument_of_a_public_function():
    public = [getattr(module, name) for module in (ei, ei.linelist) for name in module.__all__]
    functions = [*filter(inspect.isfunction, public), ei.LineListModel, read_table]
    arguments = {name for each in functions for name in inspect.signature(each).parameters}
    for row in registry.METHODS.values():  # `fit` takes these too.
        arguments.update(registry.code(row.method).options)
    names = {option: worded(option).strip("`").partition("=")[0] for option in mentioned()}
    assert len(names) > 40
    assert {option for option, name in names.items() if name not in arguments} == set()


def test_wording_survives_wrapping_and_other_processes():
    groups = {"north": ei.read_counts(daily([3, -1, 2.5, 4]))}
    with pytest.raises(ei.InputError, match=r"north.*round=True"):
        ei.fit_groups(RATE, groups, progress=False)
    with pytest.raises(ei.InputError, match="round=True") as raised:
        ei.pfilter(RATE, groups["north"], {"rate": 1})
    sent = pickle.loads(pickle.dumps(raised.value))
    assert (str(sent), sent.answer) == (str(raised.value), {"round": True})
    with naming_options():
        assert "--round" in str(sent)


def test_check_lists_arguments_that_work():
    table = daily([3, -1, 2, 4])
    assert 'negative="missing"' in ei.check(RATE, table).problems[0]
    assert ei.check(RATE, table, negative="missing").ok
