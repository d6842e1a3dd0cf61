"""What a count model's pages say of the model itself."""

from itertools import product

from epinfer.counts.fitted import problem_of
from epinfer.distributions.packing import by_parameter
from epinfer.report import wording
from epinfer.report.pages import ordering
from epinfer.results import Fit


def meanings(fit: Fit) -> dict[str, str]:
    """Return the prior or formula of each value that a fit reports, at each of its levels."""
    model = problem_of(fit).model
    structure, found, fitted = model.structure, {}, {*model.fitted}
    stated = structure.statements["parameters"] | structure.statements["derived"]
    for name in stated.keys() & by_parameter(fit.scalars).keys():
        dims, statement = structure.dims[name], stated[name]
        places = product(*map(range, structure.dimensions.shape(dims)))
        for element, place in zip(structure.elements(name), places, strict=True):
            at = dict(zip(dims, place, strict=True))
            own = [x.entry.value for x in statement.pieces if x.levels.items() <= at.items()]
            text = own[-1] if own else f"{fit.scalars[element][0, 0]:g}"  # A plain number.
            found[element] = f"{'= ' * (element not in fitted)}{text}"
    implied = (x for x in fit.scalars if ordering.is_implied(fit.model["definition"], x))
    return found | dict.fromkeys(implied, "From the next-generation matrix")


def model_facts(fit: Fit) -> dict[str, object]:
    """List a fit's model, apart from what its table of estimates says."""
    definition = fit.model["definition"]
    fixed = {k: x for k, x in definition["parameters"].items() if k not in fit.posterior}
    levels = {k: wording.listed(x, 30) for k, x in definition.get("dimensions", {}).items()}
    keys = "initial", "define", "flows", "update", "totals", "observe"
    parts = {key.capitalize(): definition.get(key, {}) for key in keys}
    parts = {"Dimensions": levels, "Fixed values": fixed, **parts}
    settings = "dt", "process", "time_unit", "t0", "covariates", "require"
    rest = {key: definition.get(key) for key in settings}
    return {name: wording.entries(x) for name, x in parts.items()} | {"Other": rest}
