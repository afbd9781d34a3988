"""Trees: their kind of genome, and trees written out as formulas."""

from weakref import WeakKeyDictionary

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.ops import F32, I64
from evofuse.frontend.builtins.genomes import field_of
from evofuse.frontend.builtins.registry import builtin
from evofuse.frontend.tracing.constants import static_array, static_bool, static_int, static_string
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import (
    Builtin,
    Function,
    GenomeValue,
    Structure,
    Value,
    describe,
    is_from_library,
)
from evofuse.genomes import tree_text
from evofuse.genomes.tree import INITS
from evofuse_dialects.ga.types import Field, Genome
from evofuse_runtime.abi import tree
from evofuse_runtime.errors import UserError

USUAL_INIT_DEPTH = 6

_DEFINITIONS: WeakKeyDictionary[Tracer, dict[str, Function]] = WeakKeyDictionary()


def user_function(tracer: Tracer, name: str) -> Function:
    """What a name in a field's `functions` stands for, if it is not among the built-in `ARITIES`."""
    return _DEFINITIONS[tracer][name]


def _function(tracer: Tracer, given: Value) -> tuple[str, int]:
    """Its name in a formula, and its arity."""
    if isinstance(given, Function) and not is_from_library(given):
        arguments = given.node.args
        if given.name == "lambda" or arguments.vararg:
            raise UserError("a tree's function needs a name and a fixed number of arguments", help="write a `def`")
        known = _DEFINITIONS.setdefault(tracer, {})
        others = [
            name for name, other in known.items() if other.node is not given.node or other.frame is not given.frame
        ]
        (name,) = tree_text.safe_names([given.name], others)
        known[name] = given
        return name, len(arguments.posonlyargs) + len(arguments.args) - len(arguments.defaults)
    name = given.name if isinstance(given, Function | Builtin) else static_string(given, "each of `functions`")
    name = {"minimum": "min", "maximum": "max"}.get(name, name)
    if name not in tree.ARITIES:
        advice = f"use one of {' '.join(tree.ARITIES)}, or a function that a `def` of yours defines"
        raise UserError(f"`{name}` is not among the built-in functions of trees", help=advice)
    return name, tree.ARITIES[name]


def _variables(given: Value, functions: tuple[str, ...]) -> tuple[str, ...]:
    room = tree.MAX_SYMBOLS - len(functions) - 1
    if not isinstance(given, tuple):
        names = [f"x{number}" for number in range(static_int(given, "`variables`, a number or names,", 0, room))]
    elif len(given) > room:
        raise UserError(f"a tree can have {room:,} variables, not {len(given):,}")
    else:
        names = [static_string(name, "each of `variables`") for name in given]
    return tuple(tree_text.safe_names(names, functions))


def _constants(given: Value) -> tuple[float, ...]:
    ends = np.array(bool(given)) if given is None or given is True else static_array(given, "`constants`")
    if ends.shape == () and ends.dtype == bool:
        return (-1.0, 1.0) if ends else ()
    ends = ends.astype(float)
    if ends.shape != (2,) or not (np.abs(ends) < np.finfo(F32).max / 2).all() or ends[0] > ends[1]:
        raise UserError("`constants` must be True, False, or a finite range such as `(-5, 5)`")
    return tuple(ends.tolist())


@builtin("ga.tree", traced=True)
def _tree(
    tracer: Tracer,
    functions: Value,
    variables: Value,
    constants: Value = True,
    max_size: Value = 50,
    max_depth: Value = 10,
    *,
    weighted: Value = False,
    init: Value = "balanced",
    init_size: Value = None,
    init_depth: Value = None,
) -> GenomeValue:
    """Formulas of at most `max_size` nodes and `max_depth` levels. A function reads `tree.size` and `tree.depth`.

    `functions` are your own, or of `+ - * / ** min max neg square sqrt exp log sin cos tan tanh abs`. `variables` is a
    number or a list of names, and with `weighted` each use of one has a factor. `constants` is the range of new ones,
    True for `(-1, 1)`, or False. `init` is `"balanced"`, `"ramped"`, `"grow"` or `"full"`, within `init_size` and
    `init_depth`.

    genome = ga.tree(["+", "-", "*", "/", sin, cos], variables=["x", "y"], max_size=30)
    """
    if not isinstance(functions, tuple) or not functions:
        message = f"`functions` must be a list of functions, not {describe(functions)}"
        raise UserError(message, help='such as `["+", "*", sin]`')
    by_arity = sorted(dict(_function(tracer, given) for given in functions).items(), key=lambda pair: pair[1])
    names, arities = zip(*by_arity, strict=True)
    size = static_int(max_size, "`max_size`", 1, tree.MAX_SIZE)
    depth = static_int(max_depth, "`max_depth`", 1, tree.MAX_DEPTH)
    method = static_string(init, "`init`", INITS)
    usual_depth = depth if method == "balanced" else min(depth, USUAL_INIT_DEPTH)
    field = Field(
        "tree",
        I64.name,
        tree.used_words(size),
        init=method,
        functions=names,
        arities=arities,
        variables=_variables(variables, names),
        weighted=static_bool(weighted, "`weighted`"),
        constants=_constants(constants),
        max_depth=depth,
        init_limits=(
            size if init_size is None else static_int(init_size, "`init_size`", 1, size),
            usual_depth if init_depth is None else static_int(init_depth, "`init_depth`", 1, depth),
        ),
    )
    if not (field.variables or field.constants or 0 in arities):
        raise UserError("these trees have nothing for a leaf", help="give them variables or constants")
    return GenomeValue(Genome((field,)))


@builtin("ga.formula")
def _formula(kind: Value, text: Value) -> Structure:
    """One tree, from a formula as results show it. `start=` also takes formulas themselves.

    known = ga.formula(genome, "x*x + sin(y)")
    """
    field = field_of(kind, "tree", "ga.tree")
    return Structure({"words": Array.of_constants(tree_text.parse(field, static_string(text, "`text`")))}, field)
