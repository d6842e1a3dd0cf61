"""Compiling the engine's functions again for another target, so that each is written once."""

from collections.abc import Callable, Mapping
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from epinfer.engine.random import quantiles_float32


class Port:
    """Copies a function, and all that it calls, with some global names given new meanings.

    `module` is a model's generated module, and the copies belong to it. Compiled symbols are named
    after their module, so in any shared one, two models' cached kernels could take each other's.

    In `quantiles_float32` and what it calls, numbers become float32, as they do when they meet a
    vector of those. `single_meanings` apply there.
    """

    def __init__(
        self,
        module: ModuleType,
        jit: Callable[[Any], Any],
        meanings: Mapping[str, Any],
        single_meanings: Mapping[str, Any],
    ) -> None:
        self.module, self.jit = module, jit
        own = {name: getattr(module, name) for name in ("advance", "share", "CARRIED")}
        self.meanings = {False: {**own, **meanings}, True: {**meanings, **single_meanings}}
        self._compiled: dict[Any, Any] = {}

    def copy(self, function: Any, single: bool = False) -> FunctionType:
        """Copy a function with all that it calls compiled. The caller compiles the copy itself."""
        code, known = function.__code__, function.__globals__ | self.meanings[single]
        used = {name: self._port(known[name], single) for name in code.co_names if name in known}
        used["__name__"] = self.module.__name__
        if single:
            numbers = tuple(self._port(constant, single) for constant in code.co_consts)
            code = code.replace(co_consts=numbers, co_qualname=f"{code.co_qualname}_single")
        return FunctionType(code, used, closure=function.__closure__)

    def _port(self, value: Any, single: bool) -> Any:
        polynomial = hasattr(value, "coefficients")
        if not polynomial and not _is_ours(value):
            return np.float32(value) if single and isinstance(value, float) else value
        single |= not polynomial and value.__module__ == quantiles_float32.__name__
        if (value, single) not in self._compiled:
            plain = self.copy(_horner(value.coefficients) if polynomial else value, single)
            self._compiled[value, single] = self.jit(plain)
        return self._compiled[value, single]


def _is_ours(value: Any) -> bool:
    return isinstance(value, FunctionType) and value.__module__.startswith("epinfer")


def _horner(coefficients: tuple[float, ...]) -> Callable[[float], float]:
    """Write out Horner's rule, since the GPU's compiler would keep a tuple in memory."""
    text = repr(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        text = f"({text}) * x + {coefficient!r}"
    return eval(f"lambda x: {text}", {})
