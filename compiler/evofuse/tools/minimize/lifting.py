"""Rewriting a live Python function, and all that it refers to, as the source of a pipeline."""

import ast
import graphlib
import inspect
import re
import types
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from evofuse import ga
from evofuse.tools.minimize.calls import call, callee_of, is_users_function, specialised
from evofuse.tools.minimize.containers import container_text, is_instance
from evofuse.tools.minimize.definitions import Known
from evofuse.tools.minimize.foreign import PLAIN, Foreign
from evofuse.tools.minimize.hazards import Hazards
from evofuse.tools.minimize.interpolators import interpolator_text, is_interpolator
from evofuse.tools.minimize.library_names import library_name
from evofuse.tools.minimize.outside import UNBOUND, Outside, is_from_library, is_same, pandas_rank, snapshot
from evofuse.tools.minimize.rewriting import Rewriter
from evofuse.tools.minimize.sources import NotLiftable, span_in
from evofuse_runtime.errors import Span, UserError
from evofuse_runtime.genomes.bits import Bits

WRITTEN_ELEMENTS = 20_000  # Of all the arrays together that `written_out` puts in the text.
BOOLEANS = "__booleans__"  # See tracing/booleans.py.
_NAME = re.compile(r"\b[^\W\d]\w*?__\d+(?:_data)?\b")


class Lifted:
    """`lines` define `name`. `params` are the numbers and arrays that the function has closed over.

    The lines do not hold their values, so that other values need no compiling.
    """

    def __init__(self, function: Callable[..., Any], has_bits: bool = False) -> None:
        self.params: dict[str, Any] = {}
        self.mentioned: set[str] = set()  # The attributes and the strings in the functions.
        self._definitions = {BOOLEANS: f'{BOOLEANS} = "{"numpy and bits" if has_bits else "numpy"}"'}
        self._names: dict[Hashable, str] = {}
        self._outside: dict[str, Outside] = {}
        self._functions: dict[str, Foreign] = {}  # What each returns.
        self._containers: dict[str, int] = {}  # How many names had been mentioned when each was written.
        self._origins: dict[str, dict[int, Span | None]] = {}  # The user's line for each line of a function.
        self._watched: dict[Hashable, tuple[Outside, Any]] = {}
        self._labels: dict[int, Outside] = {}  # A pandas index of each length.
        self._known: list[Known] = []  # Holding the values keeps their ids from being reused.
        self._depth = 0
        self._span: Span | None = None
        try:
            self.name = self._lift(Outside(getattr(function, "__name__", "fitness"), lambda: function))
            self._order = self._sorted()
            tree = ast.parse("\n".join(self._definitions[name] for name in self._functions))
            hazards = Hazards(tree, {name: outside.value for name, outside in self._outside.items()})
            hazards.refuse_writes_through_asarray()
        except NotLiftable as error:
            raise NotLiftable(self._told(error, error.span)) from None
        self.params = {name: value for name, value in self.params.items() if name.removesuffix("_data") in self._order}
        self.lines = [self._definitions[name] for name in self._order]

    def written_out(self) -> tuple[list[str], dict[str, Any]]:
        """The lines with the values in them, and the params that are too large for that."""
        lines, left, budget = dict(zip(self._order, self.lines, strict=True)), {}, WRITTEN_ELEMENTS
        for param, value in self.params.items():
            name = param.removesuffix("_data")
            if not isinstance(value, np.ndarray):
                lines[name] = f"param {name} = {value!r}"
            elif 0 < value.size <= budget:
                budget -= value.size
                lines[name] = f"{name} = array({value.tolist()}, {value.dtype.name})"
            else:
                left[param] = value
        return list(lines.values()), left

    def changed(self, quickly: bool = False) -> str | None:
        """The name of an outside value that is no longer what was compiled. `quickly` only samples large arrays."""
        for outside, then in self._watched.values():
            try:
                if not is_same(outside.read(), then, quickly):
                    return outside.text
            except (LookupError, AttributeError, TypeError, ValueError):  # What it was a part of has gone.
                return outside.text
        return None

    def explained(self, error: UserError) -> str:
        """An error in a pipeline with these lines, told with the user's own file, line and names."""
        lines = [
            (line, self._origins.get(name, {}).get(number))
            for name in self._order
            for number, line in enumerate(self._definitions[name].split("\n"), 1)
        ]
        text, wanted = (error.span.text, error.span.line) if error.span else (None, 0)
        if not (places := [place for place, (line, _) in enumerate(lines) if line == text]):
            return self._told(error, None)
        at = min(places, key=lambda place: abs(place + 3 - wanted))  # An import and a blank line come first.
        origins = {place + wanted - at: span.line for place, (_, span) in enumerate(lines) if span}
        message = re.sub(r"(?<=line )\d+", lambda line: str(origins.get(int(line[0]), "?")), error.message)
        return self._told(UserError(message, help=error.help), lines[at][1])

    def _told(self, error: UserError, span: Span | None) -> str:
        def own_name(found: re.Match[str]) -> str:
            outside = self._outside.get(found[0].removesuffix("_data"))
            return outside.text if outside else found[0]

        text = _NAME.sub(own_name, f"{error.message} ({error.help})" if error.help else error.message)
        return f"{place.file}:{place.line}: {text}" if (place := span or self._span) else text

    def _lift(self, fitness: Outside) -> str:
        if is_users_function(function := fitness.value):
            name = self.function(function, specialised(function, [ast.Name("x")], []))[0]
        else:
            name = self._wrapper(fitness, ["x"])
        # An object is written with the attributes that are mentioned, and its methods may mention more.
        while stale := [each for each, count in self._containers.items() if count < len(self.mentioned)]:
            for container in stale:
                self._containers[container] = len(self.mentioned)
                self._definitions[container] = f"{container} = {container_text(self, self._outside[container])}"
        return name

    def _sorted(self) -> list[str]:
        """Each name after those that it needs at once. A function's body needs none until it is called."""

        def uses(name: str, text: str) -> list[str]:
            return [used for used in _NAME.findall(text) if used != name and used in self._definitions]

        needs, pending = dict[str, list[str]](), [self.name, BOOLEANS]
        while pending:
            if (name := pending.pop()) not in needs:
                needs[name] = uses(name, self._definitions[name].partition("\n")[0])
                pending += uses(name, self._definitions[name])
        try:
            return list(graphlib.TopologicalSorter(needs).static_order())
        except graphlib.CycleError as cycle:
            raise NotLiftable(f"`{cycle.args[1][0]}` refers to itself", help="use arrays of indices") from None

    def watch(self, outside: Outside) -> None:
        if (key := (outside.text, id(outside.value))) not in self._watched:
            self._watched[key] = outside, snapshot(outside.value)

    def _new_name(self, key: Hashable, outside: Outside) -> str:
        hint = re.findall(r"[^\W\d]\w*", outside.text) or ["value"]
        name = self._names[key] = f"{hint[-1].strip('_') or 'value'}__{len(self._names)}"
        self._outside[name] = outside  # Holding the value keeps its id from being reused.
        return name

    def imported(self, module: str, member: str) -> ast.Name:
        if (module, member) not in self._names:
            name = self._new_name((module, member), Outside(member, lambda: None))
            self._definitions[name] = f"from {module} import {member} as {name}"
        return ast.Name(self._names[module, member], ast.Load())

    def name_of(self, outside: Outside) -> str:
        """The pipeline's name for an outside value."""
        if (value := outside.value) is UNBOUND:
            raise NotLiftable(f"`{outside.text}` has no value", help="define or import it before the search")
        self.watch(outside)
        if is_users_function(value):
            return self.function(value, {})[0]
        if callable(value) and callee_of(outside).function is not outside:
            required = (each for each in inspect.signature(value).parameters.values() if each.default is each.empty)
            return self._wrapper(outside, [each.name for each in required if each.kind <= each.POSITIONAL_OR_KEYWORD])
        if (key := (outside.text, id(value))) not in self._names:
            name = self._new_name(key, outside)
            self._definitions[name] = self._definition(name, outside)
        return self._names[key]

    def _definition(self, name: str, outside: Outside) -> str:
        value = outside.value
        is_class = isinstance(value, type) and not is_from_library(value) and not issubclass(value, Exception)
        if is_interpolator(value):
            return f"{name} = {interpolator_text(self, outside)}"
        if callable(value) and not is_class:
            return _library_definition(name, outside)
        if pandas_rank(value):
            self._require_aligned(outside)
        if (
            pandas_rank(value)
            or type(value) in (np.ndarray, np.memmap, Bits)
            or isinstance(value, np.number | np.bool_)
        ):
            return self._array(name, outside, np.array(value))
        if isinstance(value, complex):
            return f"{name} = {self._complex(outside)}"
        if isinstance(value, int | float) and not isinstance(value, bool):
            if isinstance(value, int) and abs(value) >= 2**63:
                raise NotLiftable(f"`{outside.text}` does not fit in 64 bits", help="make it a float")
            self.params[name] = int(value) if isinstance(value, int) else float(value)
            return f"param {name} = {'0' if isinstance(value, int) else '0.0'}"
        if is_class or isinstance(value, list | tuple | dict) or is_instance(value):
            self._containers[name] = -1
            return ""
        return f"{name} = {container_text(self, outside)}"

    def _complex(self, outside: Outside) -> str:
        return f"{self.name_of(outside.attribute('real'))} + 1j * {self.name_of(outside.attribute('imag'))}"

    def _array(self, name: str, outside: Outside, array: np.ndarray) -> str:
        if array.dtype.kind == "c":
            return f"{name} = {self._complex(outside.part('', np.asarray))}"
        if array.dtype.kind in "iu" and array.max(initial=0) < 2**63:
            array = array.astype(np.int64, copy=False)  # `foreign.py` adds a check wherever it could wrap.
        if array.dtype.name not in ("bool", "int64", "float32", "float64"):
            raise NotLiftable(f"`{outside.text}` holds {array.dtype}", help="convert it with `.astype(float)`")
        if not array.ndim:
            return f"{name} = {array.dtype.name}({self.name_of(outside.part('', lambda number: number.item()))})"
        self.params[f"{name}_data"] = array
        return f'param {name}_data = path("{name.rpartition("__")[0]}.npy")\n{name} = data.array({name}_data)'

    def _require_aligned(self, outside: Outside) -> None:
        """pandas pairs items by their labels, and compiled code by their positions."""
        labels = outside.value.axes[-1]
        other = self._labels.setdefault(len(labels), outside)
        if not other.value.axes[-1].equals(labels):
            message = f"`{outside.text}` and `{other.text}` have different labels, which pandas would align"
            raise NotLiftable(message, help="use `.to_numpy()` on both")

    def _wrapper(self, outside: Outside, parameters: list[str]) -> str:
        """A plain function that calls a method, a `partial` or an object."""
        name = self._new_name(object(), outside)
        body = call(self, ast.Call(outside, [ast.Name(parameter) for parameter in parameters], []))
        assert isinstance(body, ast.Call)
        for node in (body, *body.keywords):
            for field in {"func", "value"} & {*node._fields}:
                setattr(node, field, self._named(getattr(node, field)))
        body.args = [self._named(argument) for argument in body.args]
        self._definitions[name] = f"{name} = lambda {', '.join(parameters)}: {ast.unparse(body)}"
        self._functions[name] = PLAIN
        return name

    def _named(self, node: ast.expr) -> ast.expr:
        return ast.Name(self.name_of(node)) if isinstance(node, Outside) else node

    def function(self, function: types.FunctionType, known: Known) -> tuple[str, Foreign]:
        """The name of a user's function, written for what is known of its parameters, and what it returns."""
        facts = (
            (key, (each.text, id(each.value)) if isinstance(each, Outside) else each) for key, each in known.items()
        )
        if (key := (function, *facts)) in self._names:
            return self._names[key], self._functions.get(self._names[key], PLAIN)
        code = function.__code__
        self._span = self._span or span_in(function, code.co_firstlineno)
        self._known.append(known)
        if self._depth > 40:
            raise NotLiftable(f"`{code.co_name}` calls itself", help="write it as a loop")
        name = self._new_name(key, Outside(code.co_name.strip("<>"), lambda: function))
        self._depth += 1
        rewriter = Rewriter(self, function, known)
        node = rewriter.rewritten()
        self._depth -= 1
        if isinstance(node, ast.FunctionDef):
            node.name = name
        tree = node if isinstance(node, ast.FunctionDef) else ast.Assign([ast.Name(name)], node, lineno=node.lineno)
        self._definitions[name], self._functions[name] = ast.unparse(tree), rewriter.returned
        before, after = (_statements(each) for each in (tree, ast.parse(self._definitions[name])))
        self._origins[name] = {
            new.lineno: span_in(function, old.lineno) for old, new in zip(before, after, strict=True)
        }
        return name, rewriter.returned


def _statements(tree: ast.AST) -> list[ast.stmt]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]


def _library_definition(name: str, outside: Outside) -> str:
    value = outside.value
    if found := library_name(value):
        return f"from {found[0]} import {found[1]} as {name}"
    if value is ga.require:
        return f"{name} = ga.require"
    if isinstance(value, type) and issubclass(value, Exception):
        return f"{name} = {value.__name__!r}"
    advice = "write it with NumPy and `math`, or pass `compile=False`"
    if value is print:
        advice = "leave it out, or print from a `callback`"
    elif "random" in f"{getattr(value, '__module__', '')} {type(getattr(value, '__self__', None)).__module__}":
        advice = "draw the random numbers before the search, or pass `compile=False`"
    raise NotLiftable(f"`{outside.text}` cannot be compiled", help=advice)
