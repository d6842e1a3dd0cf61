"""A generated function, handed to Numba's code generator one operation at a time.

Numba's own passes over a function take milliseconds an operation, which would be most of a first
fit. Generated source needs none of them: a variable keeps the type of its first value, and there
are only assignments, calls, `for` over a range, `while True`, `if`, `break` and `return`. Each
operator and function is still Numba's, chosen by the types of its arguments.
"""

import ast
import inspect
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from epinfer.engine.simd.intrinsics import intrinsic

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Not: operator.not_,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_NUMBERS = {bool: types.boolean, int: types.int64, float: types.float64}


class Typed(NamedTuple):
    value: Any
    kind: Any


def lowered(function: Callable[..., int], reordering: bool) -> Any:
    """Return a function for compiled code to call with a tuple of arguments. It gives an integer.

    With `reordering`, a running sum may be taken several terms at a time.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = cgutils.unpack_tuple(builder, arguments[0])
        given = [Typed(*pair) for pair in zip(values, signature.args[0], strict=True)]
        return _Lowering(context, builder, function, reordering).run(given)

    return intrinsic(lambda context, arguments: (types.int64(arguments), emit))


class _Lowering:
    """Emits one function's body. Variables live on the stack, from where LLVM lifts them."""

    def __init__(self, context: Any, builder: Any, function: Any, reordering: bool) -> None:
        self._context, self._builder, self._function = context, builder, function
        self._reordering, self._variables = reordering, dict[str, Typed]()
        self._names = function.__builtins__ | function.__globals__
        self._resolved: dict[tuple, tuple[Any, Any]] = {}
        self._exits = [builder.append_basic_block()]
        """Where the function ends, and then each open `while`."""

    def run(self, arguments: list[Typed]) -> Any:
        (tree,) = ast.parse(inspect.getsource(self._function)).body
        assert isinstance(tree, ast.FunctionDef)
        for argument, value in zip(tree.args.args, arguments, strict=True):
            self._set(argument.arg, value)
        self._block(tree.body)
        self._builder.position_at_end(self._exits[0])
        return self._builder.load(self._variables["return"].value)

    def _block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self._emit(statement)

    def _emit(self, tree: ast.AST) -> Any:
        return getattr(self, f"_{type(tree).__name__.lower()}")(tree)

    def _cast(self, x: Typed, kind: Any) -> Any:
        return self._context.cast(self._builder, x.value, x.kind, kind)

    def _set(self, name: str, x: Typed) -> None:
        if name not in self._variables:
            self._variables[name] = Typed(cgutils.alloca_once(self._builder, x.value.type), x.kind)
        place, kind = self._variables[name]
        self._builder.store(self._cast(x, kind), place)

    def _store(self, target: ast.expr, x: Any) -> None:
        if isinstance(target, ast.Tuple):
            for part, value in zip(target.elts, x, strict=True):
                self._store(part, value)
        elif isinstance(target, ast.Subscript):
            self._apply(operator.setitem, self._emit(target.value), self._emit(target.slice), x)
        else:
            self._set(ast.unparse(target), x)

    def _apply(self, function: Any, *args: Typed) -> Typed:
        if (key := (function, *(x.kind for x in args))) not in self._resolved:
            self._resolved[key] = self._resolve(function, key[1:])
        signature, emit = self._resolved[key]
        if len(signature.args) < len(args):  # As for `min`, which takes any number.
            (kind,) = signature.args
            args = (
                Typed(self._context.make_tuple(self._builder, kind, [x.value for x in args]), kind),
            )
        values = [self._cast(x, kind) for x, kind in zip(args, signature.args, strict=True)]
        return Typed(emit(self._builder, values), signature.return_type)

    def _resolve(self, function: Any, kinds: tuple) -> tuple[Any, Any]:
        """Return the signature that Numba chooses for a call, and what emits it."""
        context, typing = self._context, self._context.typing_context
        if isinstance(function, types.ExternalFunction):
            result, *taken = map(
                context.get_value_type, (function.sig.return_type, *function.sig.args)
            )
            kind = ir.FunctionType(
                ir.VoidType() if function.sig.return_type == types.void else result, taken
            )
            declared = cgutils.get_or_insert_function(self._builder.module, kind, function.symbol)
            return function.sig, lambda builder, values: builder.call(declared, values)
        kind = typing.resolve_value_type(function)
        signature = kind.get_call_type(typing, kinds, {})
        return signature, context.get_function(kind, signature)

    def _assign(self, tree: ast.Assign) -> None:
        (target,), x = tree.targets, self._emit(tree.value)
        first = getattr(getattr(tree.value, "left", None), "id", None)
        running = isinstance(target, ast.Name) and first == target.id
        if self._reordering and running and x.kind == types.float64:
            x.value.flags.append("reassoc")
        self._store(target, x)

    def _augassign(self, tree: ast.AugAssign) -> None:
        self._store(tree.target, self._binop(ast.BinOp(tree.target, tree.op, tree.value)))

    def _expr(self, tree: ast.Expr) -> None:
        self._emit(tree.value)

    def _for(self, tree: ast.For) -> None:
        assert isinstance(tree.iter, ast.Call)
        limits = [self._cast(self._emit(arg), types.int64) for arg in tree.iter.args[:2]]
        step, whole = (
            ast.literal_eval(tree.iter.args[2]) if tree.iter.args[2:] else 1,
            limits[0].type,
        )
        start, stop = [whole(0), *limits][-2:]
        with cgutils.for_range_slice(self._builder, start, stop, whole(step), inc=step > 0) as loop:
            self._store(tree.target, Typed(loop[0], types.int64))
            self._block(tree.body)

    def _while(self, tree: ast.While) -> None:
        builder = self._builder
        test, body, after = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        builder.cbranch(self._cast(self._emit(tree.test), types.boolean), body, after)
        builder.position_at_end(body)
        self._exits.append(after)
        self._block(tree.body)
        builder.branch(test)
        builder.position_at_end(self._exits.pop())

    def _break(self, tree: ast.Break) -> None:
        self._builder.branch(self._exits[-1])

    def _if(self, tree: ast.If) -> None:
        with self._builder.if_then(self._cast(self._emit(tree.test), types.boolean)):
            self._block(tree.body)

    def _return(self, tree: ast.Return) -> None:
        assert tree.value is not None
        self._set("return", self._emit(tree.value))
        self._builder.branch(self._exits[0])

    def _constant(self, tree: ast.Constant) -> Typed:
        kind = _NUMBERS[type(tree.value)]
        return Typed(self._context.get_constant(kind, tree.value), kind)

    def _name(self, tree: ast.Name) -> Typed:
        if tree.id not in self._variables:
            return self._constant(ast.Constant(self._names[tree.id]))
        place, kind = self._variables[tree.id]
        return Typed(self._builder.load(place), kind)

    def _tuple(self, tree: ast.Tuple) -> list[Typed]:
        return [*map(self._emit, tree.elts)]

    def _subscript(self, tree: ast.Subscript) -> Typed:
        return self._apply(operator.getitem, self._emit(tree.value), self._emit(tree.slice))

    def _unaryop(self, tree: ast.UnaryOp) -> Typed:
        return self._apply(_OPERATORS[type(tree.op)], self._emit(tree.operand))

    def _binop(self, tree: ast.BinOp) -> Typed:
        return self._apply(_OPERATORS[type(tree.op)], self._emit(tree.left), self._emit(tree.right))

    def _compare(self, tree: ast.Compare) -> Typed:
        sides = map(self._emit, (tree.left, *tree.comparators))
        return self._apply(_OPERATORS[type(tree.ops[0])], *sides)

    def _call(self, tree: ast.Call) -> Typed:
        return self._apply(self._names[ast.unparse(tree.func)], *map(self._emit, tree.args))
