"""Trees as formulas that SymPy parses."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from evofuse_runtime.abi import tree

SUM, PRODUCT, SIGN, POWER, ATOM = range(5)
PRECEDENCES = {"+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "**": POWER}
SPELLINGS = {"abs": "Abs", "min": "Min", "max": "Max"}
_UFUNCS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "**": "power", "neg": "negative"}
_UFUNCS |= {"min": "minimum", "max": "maximum"}


def ufunc(function: str) -> np.ufunc:
    """NumPy's form of a built-in function."""
    return getattr(np, _UFUNCS.get(function, function))


class Node(NamedTuple):
    """A function's name, or with an empty name `value` times the variable of this number, or else `value` itself."""

    function: str = ""
    arity: int = 0
    value: float = 0.0
    variable: int | None = None


def fold(nodes: Sequence[Node], visit: Callable[[Node, list[Any]], Any]) -> Any:
    """What `visit(node, what it gave for the arguments)` gives for the root of nodes in postfix order."""
    stack: list[Any] = []
    for node in nodes:
        first = len(stack) - node.arity
        stack[first:] = [visit(node, stack[first:])]
    return stack[0]


def nodes_of(row: np.ndarray, settings: Mapping[str, Any]) -> list[Node]:
    words, functions = row[tree.node_word(0) : tree.used_words(int(row[tree.COUNT]))], settings["functions"]
    values = words.astype(np.uint32).view(np.float32).tolist()
    return [
        Node(functions[symbol], settings["arities"][symbol])
        if symbol < len(functions)
        else Node(value=value, variable=symbol - len(functions) - 1 if symbol > len(functions) else None)
        for symbol, value in zip(tree.symbol_of(words).tolist(), values, strict=True)
    ]


class _Text(NamedTuple):
    text: str
    precedence: int = ATOM

    def within(self, least: int) -> str:
        return self.text if self.precedence >= least else f"({self.text})"


def _number(value: float) -> _Text:
    text = repr(value).replace("inf", "oo")
    return _Text(text, SIGN if text.startswith("-") else ATOM)


def _applied(function: str, arguments: Sequence[_Text]) -> _Text:
    """Brackets keep the tree's own order of arithmetic."""
    if function == "neg":
        return _Text(f"-{arguments[0].within(POWER)}", SIGN)
    if function == "square":
        return _applied("**", [*arguments, _Text("2")])
    if function not in PRECEDENCES:
        return _Text(f"{SPELLINGS.get(function, function)}({', '.join(argument.text for argument in arguments)})")
    (left, right), precedence = arguments, PRECEDENCES[function]
    second = f"({right.text})" if right.text.startswith("-") else right.within(precedence + 1)
    sign = f" {function} " if precedence == SUM else function
    return _Text(left.within(ATOM if precedence == POWER else precedence) + sign + second, precedence)


class Formula(str):
    """The text of a formula, which can also be called on a row, or on a matrix with a row for each case.

    It computes in float64. Give a pipeline's own functions by name, as in `formula(x, ratio=my_ratio)`.
    """

    nodes: tuple[Node, ...]
    variables: tuple[str, ...]

    def __new__(cls, nodes: Sequence[Node], variables: Sequence[str]) -> "Formula":
        def spell(node: Node, arguments: list[_Text]) -> _Text:
            if node.function:
                return _applied(node.function, arguments)
            if node.variable is None:
                return _number(node.value)
            name = _Text(variables[node.variable])
            return name if node.value == 1 else _applied("*", [_number(node.value), name])

        formula = super().__new__(cls, fold(nodes, spell).text)
        formula.nodes, formula.variables = tuple(nodes), tuple(variables)
        return formula

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.nodes, self.variables

    @property
    def size(self) -> int:
        return len(self.nodes)

    @property
    def depth(self) -> int:
        return fold(self.nodes, lambda _, depths: 1 + max(depths, default=0))

    def __call__(self, *inputs: Any, **functions: Callable[..., Any]) -> Any:
        table = np.atleast_1d(np.asarray(inputs[0] if len(inputs) == 1 else inputs, float))
        if len(inputs) > 1 and table.ndim > 1:
            raise ValueError("give a number for each variable, a vector of them, or a matrix with a row for each case")
        if table.shape[-1] != len(self.variables):
            raise ValueError(f"this formula has {len(self.variables)} variables, but a row has {table.shape[-1]}")

        def compute(node: Node, arguments: list[Any]) -> Any:
            if not node.function:
                return node.value if node.variable is None else node.value * table[..., node.variable]
            if node.function in tree.ARITIES:
                return ufunc(node.function)(*arguments)
            if node.function not in functions:
                raise TypeError(f"this formula uses a function of the pipeline: pass it as `{node.function}=`")
            return np.vectorize(functions[node.function], otypes=[float])(*arguments)

        with np.errstate(all="ignore"):
            return np.full(table.shape[:-1], fold(self.nodes, compute), float)[()]
