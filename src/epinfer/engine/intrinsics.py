"""Single LLVM operations that Numba does not offer, or offers only with a branch or a call."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import extending, types

intrinsic: Any = extending.intrinsic  # Its own hints cannot type a call from compiled code.

DOUBLE = ir.DoubleType()
POINTER = types.CPointer(types.float64)


def _operation(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    return signature, lambda context, builder, _, args: emit(builder, *args)


def _call(builder: Any, name: str, *args: Any) -> Any:
    kind = ir.FunctionType(DOUBLE, [DOUBLE] * len(args))
    return builder.call(builder.module.declare_intrinsic(name, [DOUBLE], kind), args)


def _unary(name: str) -> Any:
    def typer(context: Any, x: Any) -> Any:
        return _operation(types.float64(types.float64), lambda b, x: _call(b, name, x))

    return intrinsic(typer)


absolute = _unary("llvm.fabs")
floor = _unary("llvm.floor")
rint = _unary("llvm.rint")
sqrt = _unary("llvm.sqrt")


@intrinsic
def where(context: Any, condition: Any, a: Any, b: Any) -> Any:
    """`a if condition else b` for floats, with both sides computed."""
    signature = types.float64(types.boolean, types.float64, types.float64)
    return _operation(signature, lambda builder, *args: builder.select(*args))


@intrinsic
def to_bits(context: Any, x: Any) -> Any:
    """The 64 bits of a float."""
    return _operation(types.uint64(types.float64), lambda b, x: b.bitcast(x, ir.IntType(64)))


@intrinsic
def from_bits(context: Any, bits: Any) -> Any:
    """The float with these 64 bits."""
    return _operation(types.float64(types.uint64), lambda b, bits: b.bitcast(bits, DOUBLE))


@intrinsic
def pointer(context: Any, array: Any, offset: Any) -> Any:
    """The address of one float in a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])

    return POINTER(array, types.int64), emit


def polynomial(coefficients: Sequence[float]) -> Any:
    """A function for the polynomial with these coefficients, lowest power first.

    It pairs terms off as a tree (Estrin's scheme), so that few operations wait for another.
    """

    def emit(builder: Any, x: Any) -> Any:
        terms = [ir.Constant(DOUBLE, float(c)) for c in coefficients]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            unpaired = terms[-1:] if len(terms) % 2 else []
            terms = [_call(builder, "llvm.fmuladd", high, x, low) for low, high in pairs] + unpaired
            x = builder.fmul(x, x)
        return terms[0]

    def typer(context: Any, x: Any) -> Any:
        return _operation(types.float64(types.float64), emit)

    function = intrinsic(typer)
    function.coefficients = tuple(map(float, coefficients))  # For the GPU's own form of it.
    return function


def caller(signature: Any) -> Any:
    """A function that calls the C function at an address with a tuple of arguments."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kinds = [context.get_value_type(kind) for kind in signature.args]
        kind = ir.FunctionType(context.get_value_type(signature.return_type), kinds)
        values = [builder.extract_value(args[1], i) for i in range(len(kinds))]
        return builder.call(builder.inttoptr(args[0], kind.as_pointer()), values)

    def typer(context: Any, address: Any, arguments: Any) -> Any:
        return signature.return_type(types.int64, types.Tuple(signature.args)), emit

    return intrinsic(typer)
