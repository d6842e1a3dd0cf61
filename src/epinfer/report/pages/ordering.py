"""The order in which a reader wants a count model's quantities: R first, and noise last."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from epinfer.counts.reproduction import BASIC, EFFECTIVE
from epinfer.distributions.packing import parameter_of

_R = re.compile(r"R(0|t|e|eff|c|\d+)?(_.*)?|(?i:r0|rt|r_?eff.*|.*reproduct.*)")


def reproduction_numbers(definition: Mapping[str, Any], names: Iterable[str]) -> list[str]:
    """Return the names that read as a reproduction number, the user's effective ones first."""
    people = definition.get("initial", {}).keys() - definition.get("update", {}).keys()
    other = {*people, *definition.get("flows", ()), *definition.get("observe", ())}
    found = [name for name in names if _R.fullmatch(x := parameter_of(name)) and x not in other]
    return sorted(found, key=lambda x: (is_implied(definition, x), "eff" not in parameter_of(x)))


def is_implied(definition: Mapping[str, Any], name: str) -> bool:
    """Test whether a name is that of a reproduction number which the user did not write."""
    whole = parameter_of(name)
    written = any(whole in part for part in definition.values() if isinstance(part, Mapping | list))
    return whole.rstrip("_") in (BASIC, EFFECTIVE) and not written


def by_interest(
    definition: Mapping[str, Any], names: Iterable[str], noise: Collection[str] = ()
) -> list[str]:
    """Sort names: reproduction numbers, other computed values, the rest, and then noise."""
    names = list(names)
    leading = reproduction_numbers(definition, names)
    computed = {*definition.get("derived", ()), *definition.get("define", ())}
    rest = (name for name in names if name not in leading)
    return [*leading, *sorted(rest, key=lambda name: (name in noise, name not in computed))]
