"""Single LLVM operations that Numba does not offer, or offers only with a branch or a call.

Each takes plain numbers or vectors. A plain number counts as a group of one lane.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from epinfer.engine.simd.vectors import GROUP, among, like

intrinsic: Any = extending.intrinsic  # Its own hints cannot type a call from compiled code.

POINTER = types.CPointer(types.float64)
_BITS = {types.float64: types.uint64, types.float32: types.uint32}
_FLOATS = {bits: floats for floats, bits in _BITS.items()}


def _operation(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    return signature, lambda context, builder, _, args: emit(builder, *args)


def _conversion(kind: Any, dtype: Any, instruction: str) -> tuple[Any, Callable[..., Any]]:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(args[0], context.get_value_type(signature.return_type))

    return like(kind, dtype)(kind), emit


def _call(builder: Any, name: str, *args: Any) -> Any:
    kind = args[0].type
    vector = isinstance(kind, ir.VectorType)
    suffix = f"v{GROUP}{kind.element.intrinsic_name}" if vector else kind.intrinsic_name
    signature = ir.FunctionType(kind, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, args)


def _precision(*kinds: Any) -> Any:
    return among(*kinds) or (types.float32 if types.float32 in kinds else types.float64)


def _on_floats(emit: Callable[..., Any]) -> Any:
    def typer(context: Any, x: Any) -> Any:
        kind = _precision(x)
        return _operation(kind(kind), emit)

    return intrinsic(typer)


absolute = _on_floats(lambda builder, x: _call(builder, "fabs", x))
floor = _on_floats(lambda builder, x: _call(builder, "floor", x))
rint = _on_floats(lambda builder, x: _call(builder, "rint", x))
sqrt = _on_floats(lambda builder, x: _call(builder, "sqrt", x))
sin = _on_floats(lambda builder, x: _call(builder, "sin", x))
cos = _on_floats(lambda builder, x: _call(builder, "cos", x))
zeros_like = _on_floats(lambda builder, x: x.type(None))


def polynomial(coefficients: Sequence[float]) -> Any:
    """Return a function for the polynomial with these coefficients, lowest power first.

    It pairs terms off as a tree (Estrin's scheme), so that few operations wait for another.
    """

    def emit(builder: Any, x: Any) -> Any:
        terms = [x.type(float(c)) for c in coefficients]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            unpaired = terms[-1:] if len(terms) % 2 else []
            terms = [_call(builder, "fmuladd", high, x, low) for low, high in pairs] + unpaired
            x = builder.fmul(x, x)
        return terms[0]

    function = _on_floats(emit)
    function.coefficients = tuple(map(float, coefficients))  # For the GPU's own form of it.
    return function


def fitted(function: Callable[[float], float], low: float, high: float, degree: int) -> Any:
    """Return the `polynomial` that meets a function at Chebyshev's points in a range."""
    series = np.polynomial.Chebyshev.interpolate(np.vectorize(function), degree, (low, high))
    return polynomial(list(series.convert(kind=np.polynomial.Polynomial).coef))


@intrinsic
def where(context: Any, condition: Any, a: Any, b: Any) -> Any:
    """Return `a if condition else b` for floats, with both sides computed."""
    kind = among(a, b) or like(condition, _precision(a, b))
    signature = kind(like(condition, types.boolean), kind, kind)
    return _operation(signature, lambda builder, *args: builder.select(*args))


@intrinsic
def to_bits(context: Any, x: Any) -> Any:
    return _conversion(x, _BITS[getattr(x, "dtype", x)], "bitcast")


@intrinsic
def from_bits(context: Any, bits: Any) -> Any:
    return _conversion(bits, _FLOATS[getattr(bits, "dtype", bits)], "bitcast")


def _converter(dtype: Any, instruction: str) -> Any:
    return intrinsic(lambda context, x: _conversion(x, dtype, instruction))


narrow, widen = _converter(types.float32, "fptrunc"), _converter(types.float64, "fpext")
"""float64 to float32, and back."""
to_word = _converter(types.uint32, "fptosi")
"""The whole part of a float from 0 to 2³¹."""
signed32, signed64 = _converter(types.float32, "sitofp"), _converter(types.float64, "sitofp")
"""A word, read as a signed number, in float32 or float64."""


@intrinsic
def word(context: Any, bits: Any) -> Any:
    """Return the low 32 bits.

    Numba widens a plain integer at each operation, and this undoes that.
    """
    kind = like(bits, types.uint32)
    return _operation(kind(kind), lambda _, bits: bits)


@intrinsic
def lesser_word(context: Any, a: Any, b: Any) -> Any:
    kind = like(among(a, b), types.uint32)
    return _operation(kind(kind, kind), lambda builder, *args: _call(builder, "umin", *args))


def _greater(builder: Any, a: Any, b: Any) -> Any:
    if isinstance(a.type.element, ir.IntType):
        return _call(builder, "umax", a, b)
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@intrinsic
def greater(context: Any, a: Any, b: Any) -> Any:
    """Return the greater in each lane, of a vector of words or floats and anything."""
    return _operation(a(a, a), _greater)


def _running(combine: Callable[..., Any], neutral: Callable[[Any], Any]) -> Any:
    """Return a function that combines each lane with all before it, by doubling the reach."""

    def emit(builder: Any, x: Any) -> Any:
        for reach in (2**k for k in range(GROUP.bit_length() - 1)):
            order = [i - reach if i >= reach else GROUP + i for i in range(GROUP)]
            earlier = ir.VectorType(ir.IntType(32), GROUP)(order)
            x = combine(builder, x, builder.shuffle_vector(x, neutral(x), earlier))
        return x

    return _on_floats(emit)


running_sum = _running(lambda builder, a, b: builder.fadd(a, b), lambda x: x.type(None))
running_max = _running(_greater, lambda x: x)


@intrinsic
def last_lane(context: Any, x: Any) -> Any:
    return _operation(x.dtype(x), lambda b, x: b.extract_element(x, ir.IntType(32)(GROUP - 1)))


@intrinsic
def marks(context: Any, tests: Any) -> Any:
    """Return a word with a bit for each lane in which a test holds."""
    kind = like(tests, types.boolean)
    emit = "bitcast" if among(tests) else "zext"
    return _operation(types.uint32(kind), lambda b, x: getattr(b, emit)(x, ir.IntType(GROUP)))


def viewer(dtype: Any) -> Any:
    """Make a function that casts a pointer, at an offset in floats, to a pointer to `dtype`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        return builder.bitcast(builder.gep(args[0], [args[1]]), kind)

    def typer(context: Any, floats: Any, offset: Any) -> Any:
        return types.CPointer(dtype)(POINTER, types.int64), emit

    return intrinsic(typer)


@intrinsic
def pointer(context: Any, array: Any, offset: Any) -> Any:
    """Return the address of one float in a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])

    return POINTER(array, types.int64), emit


@intrinsic
def prefetch(context: Any, floats: Any, offset: Any) -> Any:
    """Start to bring a float into the cache. Its address need not be valid."""

    def emit(builder: Any, start: Any, offset: Any) -> None:
        address = builder.bitcast(builder.gep(start, [offset]), cgutils.voidptr_t)
        hints = [cgutils.int32_t(x) for x in (0, 2, 1)]  # To read, into the second cache, as data.
        kind = ir.FunctionType(ir.VoidType(), [x.type for x in (address, *hints)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *hints])

    return _operation(types.void(POINTER, types.int64), emit)


def caller(signature: Any) -> Any:
    """Return a function that calls the C function at an address with a tuple of arguments."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kinds = [context.get_value_type(kind) for kind in signature.args]
        kind = ir.FunctionType(context.get_value_type(signature.return_type), kinds)
        values = [builder.extract_value(args[1], i) for i in range(len(kinds))]
        return builder.call(builder.inttoptr(args[0], kind.as_pointer()), values)

    def typer(context: Any, address: Any, arguments: Any) -> Any:
        return signature.return_type(types.int64, types.Tuple(signature.args)), emit

    return intrinsic(typer)
