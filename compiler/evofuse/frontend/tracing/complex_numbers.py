"""Complex numbers and arrays: pairs of real values, whose arithmetic is written in `stdlib/_complex.ga`.

A function of the library meets them in one of three ways, and otherwise refuses: it has a version `_complex_NAME`, it
is linear and so takes each part alone, or its own code holds for them too.
"""

import ast
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

from evofuse import stdlib
from evofuse.builder.array import Array
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.tracing import attributes, expressions
from evofuse.frontend.tracing.conversions import as_complex
from evofuse.frontend.tracing.scope import BUILTINS
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import Builtin, Complex, Function, ListTag, Value, is_list
from evofuse_runtime.errors import UserError

MULTIPLIED_POWER = 100  # Up to this whole exponent, a power is a product, as in Python.

_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
    ast.MatMult: "matmul",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
_LINEAR_IN_FIRST = """
array asarray asanyarray copy zeros_like empty_like reshape ravel flatten transpose swapaxes moveaxis squeeze
expand_dims broadcast_to atleast_1d atleast_2d flip fliplr flipud rot90 roll tile repeat take delete diag diagonal tril
triu concatenate stack hstack vstack dstack column_stack split array_split sum mean cumsum diff trace trapezoid round
around polyder
"""
# Each with the positions of the arguments that it is linear in.
_LINEAR: dict[str, Sequence[int]] = dict.fromkeys(_LINEAR_IN_FIRST.split(), (0,))
_LINEAR |= {"full": (1,), "append": (0, 1), "full_like": (0, 1), "where": (1, 2), "interp": (2,)}
_MAKERS = ("zeros", "ones", "empty", "eye", "identity", "ones_like", "arange", "linspace", "astype")
_GENERIC = ["complex", "real", "imag", "conj", "conjugate", "angle", "iscomplex", "isreal", "iscomplexobj", "isrealobj"]
_GENERIC_MODULES = ("builtins", "cmath", "collections", "functools", "itertools", "numpy.fft", "operator")


def holds_complex(value: Value) -> bool:
    return isinstance(value, Complex) or (isinstance(value, tuple) and any(map(holds_complex, value)))


def list_of_pairs(pairs: Array) -> Complex:
    """A list of complex numbers has lists as its parts."""

    def column(number: int) -> Array:
        return replace(pairs.remap(pairs.shape[:1], lambda index: [index[0], lift(number)]), tag=ListTag())

    return Complex({"real": column(0), "imag": column(1)})


def _version(tracer: Tracer, name: str) -> Value:
    definition = stdlib.shared().get(f"_complex_{name}")
    return definition and tracer.library_value(definition)


def operate(tracer: Tracer, op: ast.AST, *operands: Value) -> Value:
    """What an operator gives, or None if it has no complex operand."""
    is_arithmetic = any(isinstance(one, Complex | Array) and not is_list(one) for one in operands)
    if not is_arithmetic or not holds_complex(operands) or isinstance(op, ast.Not | ast.Is | ast.IsNot):
        return None
    if type(op) not in _OPERATORS:
        raise UserError("this operator does not take complex numbers", help="use `abs(z)`, `z.real` or `z.imag`")
    reals = [one.real if isinstance(one, Complex) else one for one in operands]
    if any(map(is_list, reals)) and not any(isinstance(one, Array) and not is_list(one) for one in reals):
        raise UserError("this operator does not take a list of complex numbers", help="write `array(a)`")
    exponent = operands[1].constant if isinstance(op, ast.Pow) and isinstance(operands[1], Scalar) else None
    if exponent is not None and abs(exponent) <= MULTIPLIED_POWER and exponent % 1 == 0:
        return _whole_power(tracer, operands[0], int(exponent))
    return expressions.call(tracer, _version(tracer, _OPERATORS[type(op)]), operands, {})


def _whole_power(tracer: Tracer, base: Complex, exponent: int) -> Value:
    if exponent < 0:
        return operate(tracer, ast.Div(), lift(1.0), _whole_power(tracer, base, -exponent))
    if exponent <= 1:
        return expressions.call(tracer, _version(tracer, "positive" if exponent else "ones_like"), [base], {})
    square = expressions.call(tracer, _version(tracer, "square"), [_whole_power(tracer, base, exponent // 2)], {})
    return operate(tracer, ast.Mult(), square, base) if exponent % 2 else square


def _is_complex_dtype(value: Value) -> bool:
    return value is BUILTINS["complex"] or (isinstance(value, str) and value in ("complex", "complex128"))


def _part(value: Value, name: str) -> Value:
    return tuple(_part(item, name) for item in value) if isinstance(value, tuple) else as_complex(value).fields[name]


def _paired(real: Value, imag: Value) -> Value:
    if isinstance(real, tuple):
        return tuple(map(_paired, real, imag))
    return Complex({"real": real, "imag": imag})


def call(tracer: Tracer, callee: Value, positional: Sequence[Value], named: dict[str, Value]) -> Value:
    """What a function of the library gives for complex arguments, or None if it is to be called as it is."""
    arguments = (*positional, *named.values())
    is_given, is_wanted = holds_complex(arguments), any(map(_is_complex_dtype, arguments))
    module = callee.frame.module if isinstance(callee, Function) else "" if isinstance(callee, Builtin) else None
    if not (is_given or is_wanted) or module is None or module in _GENERIC_MODULES or callee.name in _GENERIC:
        return None
    name = callee.name.lstrip("_") if isinstance(callee, Builtin) else callee.name
    is_method = isinstance(getattr(callee, "body", None), functools.partial)  # Of a real array, or of a list.
    if name.startswith("_") or (is_method and name != "astype"):
        return None
    is_numpys = module in ("", "numpy", "numpy.linalg")
    if is_wanted and is_numpys and (name in _LINEAR or name in _MAKERS):
        positional = [BUILTINS["float"] if _is_complex_dtype(one) else one for one in positional]
        named = {key: BUILTINS["float"] if _is_complex_dtype(one) else one for key, one in named.items()}
        if not is_given:
            return as_complex(expressions.call(tracer, callee, positional, named))
    if not is_given:
        return None
    if is_numpys and (version := _version(tracer, name)):
        return expressions.call(tracer, version, positional, named)
    if is_numpys and name in _LINEAR:
        if not is_wanted and any(isinstance(one, Builtin | str) for one in arguments):
            raise UserError("this would drop the imaginary part", help="take `z.real` or `abs(z)` first")
        return _linear(tracer, callee, _LINEAR[name], positional, named)
    if isinstance(callee, Builtin):
        return None  # It passes them on, as `zip` does, or finds that they are not numbers of its kind.
    raise UserError(f"`{name}` does not take complex numbers", help="use `abs(z)`, `z.real` or `z.imag`")


def _linear(
    tracer: Tracer, callee: Value, places: Sequence[int], positional: Sequence[Value], named: dict[str, Value]
) -> Value:
    if callee.name == "sum" and getattr(callee, "traced", False):  # Python's own, whose `start` is a term.
        positional, named, places = [*positional, *named.values()], {}, range(len(positional) + len(named))
    others = (*(one for place, one in enumerate(positional) if place not in places), *named.values())
    if holds_complex(others) or max(places) >= len(positional) or (callee.name == "interp" and len(others) > 2):
        raise UserError(f"`{callee.name}` cannot take complex numbers in this way", help="give its arrays by position")
    if callee.name == "diff" and (len(positional) > 3 or named.keys() & {"prepend", "append"}):
        raise UserError("`diff` cannot extend complex numbers", help="use `concatenate` first")

    def of(name: str) -> Value:
        parts = [_part(one, name) if place in places else one for place, one in enumerate(positional)]
        return expressions.call(tracer, callee, parts, named)

    return _paired(of("real"), of("imag"))


def attributes_of(value: Complex | Array | Scalar) -> dict[str, Callable[[], Value]]:
    """Real numbers have parts and a conjugate too."""

    def method(name: str, body: Callable[..., Value]) -> Callable[[], Value]:
        return lambda: Builtin(name, functools.partial(body, name, value), traced=True)

    conjugates = {name: method("conj", _own_method) for name in ("conj", "conjugate")}
    if not isinstance(value, Complex):
        return conjugates | {"real": lambda: value, "imag": lambda: as_complex(value).imag}
    real, imag = attributes.of(value.real), attributes.of(value.imag)
    return {
        **{name: real[name] for name in ("shape", "size", "ndim") if name in real},
        **{name: method(name, _linear_method) for name in real.keys() & _LINEAR.keys()},
        **{name: method(name, _own_method) for name in ("dot", "prod", "var", "std", "astype")},
        **({"T": lambda: _paired(real["T"](), imag["T"]())} if "T" in real else {}),
        **conjugates,
        **value.attributes(),
        "dtype": lambda: BUILTINS["complex"],
    }


def _own_method(name: str, value: Value, tracer: Tracer, /, *positional: Value, **named: Value) -> Value:
    return expressions.call(tracer, _version(tracer, name), (value, *positional), named)


def _linear_method(name: str, value: Complex, tracer: Tracer, /, *positional: Value, **named: Value) -> Value:
    parts = (attributes.attribute(part, name) for part in (value.real, value.imag))
    return _paired(*(expressions.call(tracer, part, positional, named) for part in parts))
