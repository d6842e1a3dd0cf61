"""A Numba type for a group of lanes that are held in vector registers.

Arithmetic on it reads as arithmetic on one number, so a formula is written once for a lane, a
group and a GPU's thread. A plain number that meets a vector takes the vector's precision.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

GROUP = 32
"""Lanes in a vector. It is the same on every processor, so that results are too."""

_ON_FLOATS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}
_ON_BITS = {"add": "add", "sub": "sub", "lshift": "shl", "rshift": "lshr"}
_ON_BITS |= {"and_": "and_", "or_": "or_", "xor": "xor"}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number | types.Boolean) else None


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, GROUP))


def among(*kinds: Any) -> Vector | None:
    """Return the first of these types that is a vector."""
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def like(kind: Any, dtype: Any) -> Any:
    """Return `dtype`, or a vector of it if `kind` is a vector."""
    return Vector(dtype) if isinstance(kind, Vector) else dtype


@lower_cast(types.Boolean, Vector)
@lower_cast(types.Number, Vector)
def _in_every_lane(context: Any, builder: Any, kind: Any, wanted: Vector, value: Any) -> Any:
    blank, index = context.get_value_type(wanted)(ir.Undefined), ir.IntType(32)
    one = builder.insert_element(blank, context.cast(builder, value, kind, wanted.dtype), index(0))
    return builder.shuffle_vector(one, blank, ir.VectorType(index, GROUP)(None))


def _define(name: str, emit: Callable[..., Any], gives: Any = None) -> None:
    function = getattr(operator, name)

    @type_callable(function)
    def typer(_: Any) -> Callable[..., Any]:
        return lambda a, b: (vector := among(a, b)) and (gives or vector)

    @lower_builtin(function, Vector, types.Any)
    @lower_builtin(function, types.Any, Vector)
    @lower_builtin(function, Vector, Vector)
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, pairs = among(*signature.args), zip(args, signature.args, strict=True)
        return emit(builder, name, *(context.cast(builder, *pair, vector) for pair in pairs))


def _arithmetic(builder: Any, name: str, a: Any, b: Any) -> Any:
    instructions = _ON_BITS if isinstance(a.type.element, ir.IntType) else _ON_FLOATS
    return getattr(builder, instructions[name])(a, b)


def _comparison(builder: Any, name: str, a: Any, b: Any) -> Any:
    """Compare floats. As in Python, NaN differs from everything and passes no other test."""
    compare = builder.fcmp_unordered if name == "ne" else builder.fcmp_ordered
    return compare(_COMPARISONS[name], a, b)


def _remainder(builder: Any, _: str, a: Any, b: Any) -> Any:
    """Emit Python's remainder, which takes the divisor's sign."""
    rest, zero = builder.frem(a, b), a.type(None)
    opposed = builder.xor(*(builder.fcmp_ordered("<", x, zero) for x in (rest, b)))
    moved = builder.and_(opposed, builder.fcmp_ordered("!=", rest, zero))
    return builder.select(moved, builder.fadd(rest, b), rest)


def _define_unary(function: Any, instruction: str) -> None:
    type_callable(function)(lambda _: lambda a: among(a))
    lower_builtin(function, Vector)(
        lambda _, builder, __, args: getattr(builder, instruction)(*args)
    )


_define_unary(operator.neg, "fneg")
_define_unary(operator.invert, "not_")
_define("mod", _remainder)
for _name in _ON_FLOATS | _ON_BITS:
    _define(_name, _arithmetic)
for _name in _COMPARISONS:
    _define(_name, _comparison, Vector(types.boolean))
