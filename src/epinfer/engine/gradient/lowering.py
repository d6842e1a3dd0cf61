"""Generated scalar source, lowered straight to the instructions that Numba compiles.

Numba infers types at several milliseconds an operation, which for a gradient of some thousand
lines is most of a first fit. This source needs no inference: it has only assignments, `for` over a
range, `while`, `if` and `return`, on floats, integers, tests and pointers to floats.
"""

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address

from epinfer.engine.simd.intrinsics import POINTER, intrinsic

SIGNATURE = types.int64(types.uint64, POINTER, POINTER, POINTER, POINTER)
_FLOAT, _INT, _TEST = ir.DoubleType(), ir.IntType(64), ir.IntType(1)
_ARITHMETIC = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div"}
_LOGIC = {ast.BitAnd: "and_", ast.BitOr: "or_"}
_COMPARISONS = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_IN_LLVM = {name: name for name in ("exp", "log", "sqrt", "sin", "cos", "floor", "rint")}
_IN_LLVM |= {"absolute": "fabs", "power": "pow"}
_IN_NUMBA = {"expm1": math.expm1, "log1p": math.log1p, "gammaln": math.lgamma}
_IN_SCIPY = {"digamma": "psi", "log_ndtr": "log_ndtr", "gammaincc": "gammaincc"}


def lowered(source: str) -> Any:
    """Return the source's one function, for code that Numba compiles to call."""
    _link_scipy()

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        (tree,) = ast.parse(source).body
        assert isinstance(tree, ast.FunctionDef)
        kind = ir.FunctionType(_INT, [argument.type for argument in arguments])
        function = ir.Function(builder.module, kind, builder.module.get_unique_name(tree.name))
        function.linkage = "internal"
        _Lowering(context, function, tree)
        return builder.call(function, arguments)

    return intrinsic(lambda context, size, x, gradient, out, data: (SIGNATURE, emit))


def _link_scipy() -> None:
    """Let compiled code find SciPy's special functions of real numbers."""
    from scipy.special import cython_special

    exported = cython_special.__pyx_capi__
    for name, theirs in _IN_SCIPY.items():
        named = (x for x in exported if x.removeprefix("__pyx_fuse_").lstrip("012") == theirs)
        real = next(x for x in named if '"double (double' in repr(exported[x]))
        address = get_cython_function_address(cython_special.__name__, real)
        binding.add_symbol(f"epinfer_{name}", address)


class _Lowering:
    """Fills in a function. Variables live on the stack, from where LLVM lifts them."""

    def __init__(self, context: Any, function: Any, tree: ast.FunctionDef) -> None:
        self.context, self.builder = context, ir.IRBuilder(function.append_basic_block())
        self.variables: dict[str, Any] = {}
        for argument, value in zip(tree.args.args, function.args, strict=True):
            self.assign(argument.arg, value)
        self.block(tree.body)

    def block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            getattr(self, f"_{type(statement).__name__.lower()}")(statement)

    def assign(self, name: str, value: Any) -> None:
        if name not in self.variables:
            self.variables[name] = cgutils.alloca_once(self.builder, value.type)
        self.builder.store(value, self.variables[name])

    def value(self, tree: ast.expr) -> Any:
        return getattr(self, f"_{type(tree).__name__.lower()}")(tree)

    def real(self, value: Any) -> Any:
        return self.builder.sitofp(value, _FLOAT) if value.type == _INT else value

    def _assign(self, tree: ast.Assign) -> None:
        (target,), value = tree.targets, self.value(tree.value)
        if isinstance(target, ast.Subscript):
            self.builder.store(self.real(value), self._address(target))
            return
        assert isinstance(target, ast.Name)
        if (
            getattr(getattr(tree.value, "left", None), "id", "") == target.id
            and value.type == _FLOAT
        ):
            value.flags.append("reassoc")  # A running sum may be taken several terms at a time.
        self.assign(target.id, value)

    def _for(self, tree: ast.For) -> None:
        assert isinstance(tree.target, ast.Name)
        assert isinstance(tree.iter, ast.Call)
        name, limits = tree.target.id, [self.value(arg) for arg in tree.iter.args]
        start, stop = limits[:2] if limits[1:] else (_INT(0), limits[0])
        up = len(limits) < 3  # The only step that is ever given is -1.
        turns = self.builder.sub(*((stop, start) if up else (start, stop)))
        with cgutils.for_range(self.builder, turns, intp=_INT) as loop:
            self.assign(name, (self.builder.add if up else self.builder.sub)(start, loop.index))
            self.block(tree.body)

    def _while(self, tree: ast.While) -> None:
        builder = self.builder
        test, body, after = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        builder.cbranch(self.value(tree.test), body, after)
        builder.position_at_end(body)
        self.block(tree.body)
        builder.branch(test)
        builder.position_at_end(after)

    def _if(self, tree: ast.If) -> None:
        with self.builder.if_then(self.value(tree.test)):
            self.block(tree.body)

    def _return(self, tree: ast.Return) -> None:
        assert tree.value is not None
        self.builder.ret(self.value(tree.value))

    def _constant(self, tree: ast.Constant) -> Any:
        return {bool: _TEST, int: _INT, float: _FLOAT}[type(tree.value)](tree.value)

    def _name(self, tree: ast.Name) -> Any:
        if tree.id in ("inf", "nan"):
            return _FLOAT(float(tree.id))
        return self.builder.load(self.variables[tree.id])

    def _address(self, tree: ast.Subscript) -> Any:
        return self.builder.gep(self.value(tree.value), [self.value(tree.slice)], inbounds=True)

    def _subscript(self, tree: ast.Subscript) -> Any:
        return self.builder.load(self._address(tree))

    def _unaryop(self, tree: ast.UnaryOp) -> Any:
        x, builder = self.value(tree.operand), self.builder
        if isinstance(tree.op, ast.Invert):
            return builder.not_(x)
        return builder.neg(x) if x.type == _INT else builder.fneg(x)

    def _binop(self, tree: ast.BinOp) -> Any:
        a, b, op = self.value(tree.left), self.value(tree.right), type(tree.op)
        if op in _LOGIC or a.type == b.type == _INT:
            return getattr(self.builder, (_LOGIC | _ARITHMETIC)[op])(a, b)
        if op is ast.Mod:
            return self._by_numba(operator.mod, a, b)
        return getattr(self.builder, f"f{_ARITHMETIC[op]}")(self.real(a), self.real(b))

    def _compare(self, tree: ast.Compare) -> Any:
        a, b, builder = self.value(tree.left), self.value(tree.comparators[0]), self.builder
        op = _COMPARISONS[type(tree.ops[0])]
        if a.type == b.type == _INT:
            return builder.icmp_signed(op, a, b)
        compare = builder.fcmp_unordered if op == "!=" else builder.fcmp_ordered
        return compare(op, self.real(a), self.real(b))

    def _call(self, tree: ast.Call) -> Any:
        assert isinstance(tree.func, ast.Name)
        name, args, builder = tree.func.id, [self.value(arg) for arg in tree.args], self.builder
        if name in _IN_LLVM:
            return self._declared(f"llvm.{_IN_LLVM[name]}.f64", *args)
        if name in _IN_SCIPY:  # Cython's functions take a flag after their arguments.
            return self._declared(f"epinfer_{name}", *args, ir.IntType(32)(0))
        if name in _IN_NUMBA:
            return self._by_numba(_IN_NUMBA[name], *args)
        return _SHORT[name](builder, *args)

    def _declared(self, name: str, *args: Any) -> Any:
        kind = ir.FunctionType(_FLOAT, [arg.type for arg in args])
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, kind, name), args
        )

    def _by_numba(self, function: Callable[..., Any], *args: Any) -> Any:
        signature = types.float64(*[types.float64] * len(args))
        return self.context.get_function(function, signature)(self.builder, args)


def _extreme(op: str) -> Callable[..., Any]:
    """Return `minimum` or `maximum`, which pass a NaN on."""
    return lambda b, x, y: b.select(
        b.or_(b.fcmp_ordered(op, x, y), b.fcmp_unordered("uno", x, x)), x, y
    )


def _chain(builder: Any, a: Any, b: Any) -> Any:
    product = builder.fmul(a, b)
    return builder.select(builder.fcmp_ordered("ord", product, product), product, _FLOAT(0))


_SHORT: dict[str, Callable[..., Any]] = {
    "where": lambda b, *args: b.select(*args),
    "chain": _chain,
    "minimum": _extreme("<"),
    "maximum": _extreme(">"),
    "min": lambda b, x, y: b.select(b.icmp_signed("<", x, y), x, y),
    "max": lambda b, x, y: b.select(b.icmp_signed(">", x, y), x, y),
    "float": lambda b, x: b.sitofp(x, _FLOAT),
    "int": lambda b, x: b.fptosi(x, _INT),
    "offset": lambda b, pointer, n: b.gep(pointer, [n], inbounds=True),
}
