"""`python`."""

from pathlib import Path

from evofuse.frontend.builtins.operators import MAX_OBJECTIVES
from evofuse.frontend.builtins.registry import builtin
from evofuse.frontend.tracing.behaviours import MAX_AXES
from evofuse.frontend.tracing.constants import static_bool, static_int, static_string
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import PythonFunction, Value
from evofuse_runtime.callbacks import functions

MAX_CONSTRAINTS = 256


@builtin("python", traced=True)
def _python(
    tracer: Tracer,
    name: Value = None,
    batch: Value = False,
    cache: Value = False,
    objectives: Value = 1,
    constraints: Value = 0,
    behaviours: Value = 0,
) -> PythonFunction:
    """A function in a Python file, for `ga.evaluate_population` or `ga.map`. As a param, Python may pass any callable.

    It takes one genome or, with `batch`, all of them. With `cache`, it sees no genome twice. A fitness function
    returns its `objectives`, then its `constraints`, each of which holds if it is at most 0, and then its `behaviours`.

    loss = python("model.py:loss", batch=True)
    """
    text = None if name is None else static_string(name, "the function's name")
    reference = None if text is None else functions.absolute(text, Path(tracer.frame.source.file).parent)
    function = PythonFunction(
        text or "python()",
        static_bool(batch, "`batch`"),
        static_bool(cache, "`cache`"),
        static_int(objectives, "`objectives`", 1, MAX_OBJECTIVES),
        static_int(constraints, "`constraints`", 0, MAX_CONSTRAINTS),
        static_int(behaviours, "`behaviours`", 0, MAX_AXES),
    )
    tracer.inputs.declare_function(function.param, reference)
    return function
