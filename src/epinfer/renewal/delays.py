"""A generation time or delay as the user gives it, with arguments that may be priors."""

import ast
import math
from typing import NamedTuple

import numpy as np

from epinfer.distributions import FAMILIES, Continuous, Distribution
from epinfer.errors import InputError, ModelError
from epinfer.model import Model
from epinfer.model.parse.source import Entry, Source
from epinfer.model.parse.syntax import parse
from epinfer.model.priors import parse_distribution, parse_number
from epinfer.tables.cells import quoted

DelaySource = str | float | Distribution
_KINDS = ("Gamma", "LogNormal", "Weibull", "Exponential", "Uniform", "HalfNormal")
_EXAMPLE = 'Write it in days, as in "Gamma(mean=5, sd=2)" or "Gamma(mean=Normal(5, 0.5), sd=2)".'
LONG = 30
"""In means: a delay that can last longer has priors that make a fit slow and R vague."""
_FAR = 5
"""A normal prior that is so many sds above 0 needs no bound there."""


class Delay(NamedTuple):
    """A delay in the words of a model. Nothing in it is the user's own text."""

    call: str
    """What follows the first argument of `delayed`."""
    parameters: dict[str, float | str]
    mean: float
    variance: float
    """With `mean`, at the centre of any priors."""


def read_delay(given: DelaySource, name: str, option: str) -> Delay:
    """Read a number of days or a distribution, whose parameters are named after `name`."""
    try:
        delay = _read(str(given), name)
        own = {"y": f"Poisson(delayed(x, {delay.call}))"}
        model = Model(parameters=delay.parameters, initial={"x": 1}, observe=own)
        days = model.structure.dimensions.size([x.name for x in model.structure.delays.values()])
        if model.fitted and days > max(LONG * delay.mean, 100):
            raise InputError(
                f"its priors let it last {days:,} days. Narrow them, or add longest=DAYS to its "
                "arguments."
            )
    except InputError as error:
        cause = error.text
        if isinstance(error, ModelError):  # Its place is in a model that the user has not seen.
            problem, _, *hint = error.text.partition(": ")[2].split("\n")
            cause = " ".join([problem, *hint])
        raise InputError(f"{option} cannot be {quoted(str(given))}: {cause} {_EXAMPLE}") from None
    return delay


def _read(text: str, name: str) -> Delay:
    syntax = parse(Entry(Source(), (name,), text))
    if not isinstance(tree := syntax.tree, ast.Call):
        if (days := parse_number(text, name, "fixed delay")) < 0:
            raise InputError("a delay is 0 or more.")
        return Delay(name, {name: days}, days, 0.0)
    if (kind := syntax.spelling(tree.func)) not in _KINDS:
        raise InputError(f"its family must be one of {', '.join(_KINDS)}.")
    texts = {str(word.arg): syntax.spelling(word.value) for word in tree.keywords}
    cut = texts.pop("longest", None)
    ordered = [syntax.spelling(argument) for argument in tree.args]
    centres = [f"{_argument(x, name)[1]}" for x in ordered]
    centres += [f"{key}={_argument(x, name, key != 'meanlog')[1]}" for key, x in texts.items()]
    centre = parse_distribution(f"{kind}({', '.join(centres)})", name)
    stated = dict(zip(centre.arguments, ordered, strict=False)) | texts
    values = {key: _argument(stated[key], name, key != "meanlog")[0] for key in centre.arguments}
    assert isinstance(centre, Continuous)
    call = f"{kind}({', '.join(f'{key}={name}_{key}' for key in values)})"
    call += f", longest={parse_number(cut, 'longest', 'limit'):g}" if cut else ""
    return Delay(call, {f"{name}_{key}": x for key, x in values.items()}, *_moments(centre))


def _argument(text: str, name: str, positive: bool = False) -> tuple[float | str, float]:
    """Return a number or a prior as a model has it, and its median."""
    if text.partition("(")[0].strip() not in FAMILIES:
        number = parse_number(text, name, "delay's argument")
        return number, number
    prior = parse_distribution(text, name)
    if not isinstance(prior, Continuous):
        raise InputError(f"{prior.family} gives whole numbers, so it is no prior for a delay.")
    low, given = prior.support()[0], prior.arguments
    far = prior.family == "Normal" and given["mean"] >= _FAR * given["sd"]
    if positive and (low is None or low < 0) and not far:
        prior = type(prior)(**given | {"lower": 0})
    return repr(prior), float(np.median(prior.sample(np.random.default_rng(0), 4001)))


def _moments(delay: Continuous) -> tuple[float, float]:
    """Return the mean and variance. The stop-loss transform integrates to half of E D²."""
    mean = float(delay.stop_loss(0.0))
    if not 0 < mean < math.inf:
        raise InputError("its mean must be above 0.")
    days = np.linspace(0, 30 * mean, 3001)
    return mean, max(2 * float(np.trapezoid(delay.stop_loss(days), days)) - mean**2, 0.0)
