"""Scoring a population again after the loop, as its last generation would have.

A fitness function may read variables that live only inside the loop, and a branch may choose between functions. So the
statements of the loop that it takes for that are traced once more.
"""

import ast
from collections.abc import Iterable, Mapping, Sequence

from evofuse.analysis.dependences import in_loop
from evofuse.analysis.scores import Slices, evaluations
from evofuse.builder.array import Array
from evofuse.builder.ops import defining_op, descendants, ops_of
from evofuse.frontend import scopes, statements
from evofuse.frontend.library.operators import evaluate_population
from evofuse.frontend.memory import Scorer
from evofuse.frontend.paths import Mark
from evofuse.frontend.syntax import Evolve
from evofuse.frontend.tracer import Frame, Tracer
from evofuse.frontend.values import Builtin, Function, PopulationValue, Unusable, Value, map_arrays
from evofuse_dialects.ga import structure
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError

SUBJECT = "scored again"  # A name that no variable can have.


def score_again(tracer: Tracer, loop: Evolve, population: PopulationValue, slices: Slices) -> PopulationValue | None:
    """Gives None if the function holds on to a value that is gone after the loop, such as a helper's argument."""
    ops = evaluations(population.value)
    ops = list(filter(in_loop, ops)) or ops
    scorers = [tracer.memory.scorers[op.site] for op in ops]
    is_chosen = in_loop(ops[0]) and not slices.are_alike(ops)
    frame, mark, replay = tracer.frame, Mark(tracer), _Replay(tracer.frame, loop)
    if is_chosen:
        body = replay.needed(loop.body, {scorer.calls[0]: scorer for scorer in scorers})
    else:
        last = replay.scoring(scorers[0])
        body = [*replay.needed(loop.body, {}), last]
    frame.env = {name: map_arrays(Array.read_only, value) for name, value in mark.env.items()}
    frame.env |= replay.builtins | {SUBJECT: population}
    try:
        end = statements.block(tracer, body, frozenset([SUBJECT]))
    except UserError:
        end = None
    frame.env = dict(mark.env)
    if end is None or _reads_from_loop(mark):
        mark.rewind()
        return None
    return end.env[SUBJECT]


class _Replay:
    """Goes backwards through the loop, and keeps what the scoring needs."""

    def __init__(self, frame: Frame, loop: Evolve) -> None:
        self.frame, self.loop = frame, loop
        self.carried = {name for name, value in frame.env.items() if not isinstance(value, Unusable)}
        self.wanted: set[str] = set()
        self.builtins: dict[str, Value] = {}

    def scoring(self, scorer: Scorer) -> ast.stmt:
        def score(tracer: Tracer, population: Value, minimize: Value = None, maximize: Value = None) -> Value:
            given = {"minimize": minimize, "maximize": maximize} if call.keywords else scorer.functions
            return evaluate_population(tracer, population, **given)

        name = f"scorer {len(self.builtins)}"
        self.builtins[name] = Builtin(name, score, traced=True)
        call = ast.Call(ast.Name(name, ast.Load()), [ast.Name(SUBJECT, ast.Load())], [])
        statement = ast.Assign([ast.Name(SUBJECT, ast.Store())], call)
        for node in ast.walk(statement):
            ast.copy_location(node, self.loop.target)
        match scorer.calls:
            case [ast.Call() as own] if own in ast.walk(self.loop):  # The loop may make a closure in each generation.
                call.keywords = [keyword for keyword in own.keywords if keyword.arg in scorer.functions]
                self._want(scopes.reads(call), self.frame)
            case _:
                for function in scorer.functions.values():
                    if isinstance(function, Function):
                        self._want(scopes.reads(function.node), function.frame)
        return statement

    def needed(self, body: Sequence[ast.stmt], scorers: Mapping[ast.AST, Scorer]) -> list[ast.stmt]:
        kept: list[ast.stmt] = []
        for node in reversed(body):
            changed = scopes.bound([node]) | scopes.written([node])
            if isinstance(node, ast.If):
                then, otherwise = (self.needed(side, scorers) for side in (node.body, node.orelse))
                if then or otherwise:
                    self._want(scopes.reads(node.test), self.frame)
                    kept.append(ast.copy_location(ast.If(node.test, then, otherwise), node))
            elif calls := [inner for inner in ast.walk(node) if inner in scorers]:
                kept.append(self.scoring(scorers[calls[0]]))
            elif changed & self.wanted and not changed & self.carried:
                self._want(scopes.reads(node), self.frame)
                kept.append(node)
        return kept[::-1]

    def _want(self, names: Iterable[str], frame: Frame) -> None:
        """These names, and those that the functions among them read."""
        for name in set(names) - self.wanted:
            self.wanted.add(name)
            home = frame
            while name not in home.env and home.parent:
                home = home.parent
            if isinstance(function := home.env.get(name), Function):
                self._want(scopes.reads(function.node), function.frame)


def _reads_from_loop(mark: Mark) -> bool:
    """Whether anything since the mark uses a value from inside the loop."""

    def is_inside(value: ir.Value) -> bool:
        op = defining_op(value)
        return in_loop(op) if op else isinstance(owner := value.owner.owner.opview, structure.Evolve) or in_loop(owner)

    ops = ops_of(mark.point.block)
    new = [inner for op in ops[ops.index(mark.op) :] for inner in (op, *descendants(op))]
    own = {value for op in new for value in op.results}
    return any(is_inside(value) for op in new for value in op.operands if value not in own)
