"""Random expressions against an evaluator of their own, and damaged model files."""

import json
import math
import operator
import random
import re
from importlib.resources import files

import numpy as np
import pandas as pd

import epinfer as ei
from epinfer.series import prepare

EXACT = {
    "({} + {})": operator.add,
    "({} - {})": operator.sub,
    "({} * {})": operator.mul,
    "({} / {})": operator.truediv,
    "({} % {})": operator.mod,
    "(-{})": operator.neg,
    "(+{})": operator.pos,
    "({} < {})": operator.lt,
    "({} <= {})": operator.le,
    "({} > {})": operator.gt,
    "({} >= {})": operator.ge,
    "({} == {})": operator.eq,
    "({} != {})": operator.ne,
    "(not {})": operator.not_,
    "abs({})": abs,
    "floor({})": math.floor,
    "round({})": round,
    "sqrt({})": math.sqrt,
    "min({}, {})": min,
    "max({}, {}, {})": max,
}
ROUNDED = {
    "({} ** {})": math.pow,
    "exp({})": math.exp,
    "log({})": math.log,
    "sin({})": math.sin,
    "cos({})": math.cos,
}
LAZY = {
    "({} and {})": lambda a, b: a() and b(),
    "({} or {})": lambda a, b: a() or b(),
    "({} if {} else {})": lambda a, b, c: a() if b() else c(),
    "({} < {} <= {})": lambda a, b, c: a() < b() <= c(),
}
FORMS = [*EXACT, *ROUNDED, *LAZY]
NUMBERS = ["0", "1", "2", "3", "10", ".5", "2.5", "1e-3", "1_000", "1E9"]
STARTS = {
    "x": "floor(Uniform(-6, 20)) / 2",
    "lambda": "Normal(0, 1) * 10**floor(Uniform(-3, 4))",
    "β": "Poisson(3)",
}


def random_tree(rng, depth):
    if not depth or rng.random() < 0.15:
        return rng.choice(NUMBERS if rng.random() < 0.3 else list(STARTS))
    form = rng.choice(FORMS)
    return form, *(random_tree(rng, depth - 1) for _ in range(form.count("{}")))


def written(tree):
    return tree if isinstance(tree, str) else tree[0].format(*map(written, tree[1:]))


def value(tree, names, nudge=1.0):
    """`nudge` scales each result that a library may round another way."""
    if isinstance(tree, str):
        return names[tree] if tree in names else float(tree)
    form, *parts = tree
    args = [lambda part=part: value(part, names, nudge) for part in parts]
    if form in LAZY:
        return float(LAZY[form](*args))
    result = float((EXACT.get(form) or ROUNDED[form])(*(arg() for arg in args)))
    if not abs(result) < 1e15:  # Beyond that, its last digit would decide a remainder.
        raise OverflowError
    whole_power = form == "({} ** {})" and result.is_integer() and abs(result) < 1e12
    return result * nudge if form in ROUNDED and not whole_power else result


def _sure_value(tree, names):
    """None if it is undefined, or hangs on a function's last digit."""
    try:
        low, exact, high = (value(tree, names, 1 + k * 1e-13) for k in (-1, 0, 1))
    except (ArithmeticError, ValueError):
        return None
    return exact if max(abs(low - exact), abs(high - exact)) <= 1e-10 * abs(exact) else None


def expression_faults(seed, count=60, points=60):
    """How many values were compared, and the wrong ones. Each expression is evaluated both by a
    kernel, as a defined value, and by NumPy, as a derived one."""
    rng = random.Random(seed)
    trees = {f"e{k}": random_tree(rng, rng.randint(1, 4)) for k in range(count)}
    texts = {name: written(tree) for name, tree in trees.items()}
    runs = ei.simulate(ei.Model(initial=STARTS, define=texts, t0=0), [1], n=points, seed=seed)
    model = ei.Model(parameters=dict.fromkeys(STARTS, "Normal(0, 1)"), derived=texts, t0=0)
    derived = prepare(model, pd.DataFrame({"t": [1]})).parameters.reported(dict(runs[[*STARTS]]))
    compared, faults = 0, {}
    for i, names in enumerate(runs[list(STARTS)].to_dict("records")):
        for name, tree in trees.items():
            if (wanted := _sure_value(tree, names)) is None:
                continue
            compared += 1
            for where, found in ("kernel", runs[name][i]), ("NumPy", derived[name][i]):
                if not math.isclose(found, wanted, rel_tol=1e-9, abs_tol=1e-300):
                    faults[name] = f"{texts[name]} at {names}: {found} by {where}, not {wanted}"
    return compared, list(faults.values())


WORDS = [
    *"()[]{}\"'=,.#\\\n\t\0*-^:;@%",
    *("\r", "\ufeff", "\u2212", "\u201c", "\u00b2", "\u00b5", "\u00a0", "\U0001f9a0", "\x1b[2J"),
    *("**", "lambda", "if", "not", "None", "True", "1j", "0x1f", "1e999", "...", "__import__"),
    *("t", "dt", "weekday", "pi", "S", "I", "N", "x.y", "x[0]", "*x", "**x", "f'{x}'", "(x:=1)"),
    *("lag", "lag(S, -1)", "Normal", "Poisson(1)", "Gamma(shape=0, rate=1)", "lower=1", "min()"),
    *("9" * 400, "9" * 5000, "9**9**9", "-" * 3000, "(" * 300, "1+" * 3000, "2020-02-30"),
]
VALUES = [
    *("0", "-1", "0.5", "1e308", "1e-320", "nan", "inf", "true", '""', '" "', "9" * 30),
    *("[]", "[1]", '["S"]', "[[]]", "[{}]", "{}", "{a = 1}", "{from = 1, count = []}"),
    *("2020-01-01", "0001-01-01", "9999-12-31", "12:30:00", "2020-01-01T00:00:00+09:00"),
    *('"2020-13-01"', '"0/0"', '"log(-1)"', '"1e300 * 1e300"', '"Uniform(1, 1)"', '"week"'),
    *('"Normal(0, 1, lower=50)"', '"Binomial(2.5, 2)"', '"Poisson(1e15)"', '"Beta(1e-300, 1)"'),
]
KEYS = "dt t0 time_unit covariates require parameters initial define flows update totals observe"
KEYS += ' derived S beta time "" "a.b" a.b self source'


def _damaged_example(seed):
    """A bundled model after a few slips or worse, and the table that goes with it."""
    rng = random.Random(seed)
    name, table = rng.choice([("sir", "reports"), ("seir", "counts"), ("walk", "counts")])
    examples = files("epinfer") / "examples"
    text = re.sub(r"#.*", "", (examples / f"{name}.toml").read_text("utf-8"))
    lines = [line for line in text.splitlines() if line.strip()]
    for _ in range(rng.choice([1, 1, 2, 3])):
        row = rng.randrange(len(lines))
        lines[row] = _damaged_line(rng, lines[row], rng.choice(lines))
    return "\n".join(lines), examples / f"{name}_{table}.csv"


def _damaged_line(rng, line, other):
    pieces = re.findall(r"[\w.]+|.", line, re.S) or [""]
    at, key = rng.randrange(len(pieces)), rng.choice(KEYS.split())
    before, after = "".join(pieces[:at]), "".join(pieces[at + 1 :])
    start = line[: line.rfind("=", 0, len(before) + 20) + 1]
    return rng.choice(
        [
            "",
            f"{line}\n{other}",
            before + after,
            before + rng.choice(WORDS) + after,
            before + pieces[at] + rng.choice(WORDS) + after,
            before + rng.choice(re.findall(r"\w+|.", other, re.S) or [""]) + after,
            f"{start} {rng.choice(VALUES)}" + " }" * ("{" in start),
            f"{key} = {rng.choice(VALUES)}\n{line}",
            f"{key} ={line.partition('=')[2]}",
        ]
    )


def damaged_model(seed, folder):
    """A refusal must name a file, shortly and plainly. A model that is read must survive saving."""
    text, table = _damaged_example(seed)
    (path := folder / "model.toml").write_text(text, "utf-8")
    try:
        model = ei.Model.from_file(path)
        problem = prepare(model, table)
        problem.parameters.prior.draw(5, np.random.default_rng(seed))
    except ei.InputError as error:
        message = str(error).replace(str(folder), "")
        assert path.name in message or table.name in message, message
        assert len(message) < 1500, message[:300]
        assert message.replace("\n", "").isprintable(), ascii(message)
        return "refused"
    keys = json.loads(json.dumps(model.to_dict(), allow_nan=False))
    assert ei.Model(**keys).to_dict() == keys
    return "read"
