"""The pipeline that searches a kind of genome."""

import ast
from dataclasses import dataclass

from evofuse.tools.minimize.space import Space
from evofuse_runtime.errors import UserError

_PIPELINE = """\
param population = {population}
param generations = {generations}
{definitions}
pop = ga.init(population, {genome}, start={start}){rounded} |> ga.evaluate_population({goal})
{within}{loop}"""

_WITHIN = """
# A step that ends on a bound or beyond it goes halfway there instead, so that no crowd gathers on the bound.
def within(step, parent, low, high, dtype):
    halfway = dtype(0.5 * parent + 0.5 * where(step <= low, low, high))
    return where((low < step) & (step < high), step, where((low < halfway) & (halfway < high), halfway, parent))
"""

_WHOLE = """
def whole(x):
    return where(array({marks}), floor(x + 0.5), x)
"""

_UNPACKED = """
def unpacked(x):
    values = concatenate([array([part]).reshape(-1) for part in {call}])
    assert len(values) == {count}, "it must return {count} numbers"{require}
    return {objectives}
"""

_DIFFERENTIAL = """
lows, highs = zeros({n}) + {low}, zeros({n}) + {high}

def trial(x, base, a, b):
    weight = rng.uniform(0.4, 0.9)
    rate = 0.1 if rng.uniform() < 0.5 else 0.95  # The one suits genes that act alone, the other those that interact.
    always = rng.integer(len(x))
    reach = rng.uniform() ** 4

    def gene(j):
        draw = rng.uniform()
        crosses = j == always or draw < rate
        # Equal genes have no difference to move by, so they get a random step, from the draw's later digits.
        spread = 2 * (1000 * draw - floor(1000 * draw)) - 1
        step = weight * (a[j] - b[j]) if a[j] != b[j] else reach * spread * (highs[j] - lows[j])
        return within({dtype}(base[j] + step), x[j], lows[j], highs[j], {dtype}) if crosses else x[j]

    return [gene(j) for j in range(len(x))]

evolve pop for generations:
    others = ga.random_select(pop)
    trials = ga.map(pop, ga.tournament_select(pop, size=3), others, ga.random_select(pop, unlike=others), trial)
    pop = ga.pairwise_replacement(pop, ga.evaluate_population(trials{rounded}, {goal}))
"""

_GENETIC = """
evolve pop for generations:
    mothers = ga.tournament_select(pop, size=2)
    fathers = ga.tournament_select(pop, size=2, unlike=mothers)
    children = ga.crossover(mothers, fathers, probability=0.9) |> ga.mutate(){repair}
    children = ga.evaluate_population(children, {goal})
    pop = {survivors}
"""

_ARGUMENTS = ("n", "low", "high", "dtype")


@dataclass(frozen=True)
class _Field:
    """`name` is empty unless the genome is a record. The arguments are text."""

    name: str
    kind: str
    arguments: dict[str, str]

    @property
    def dtype(self) -> str:
        return self.arguments.get("dtype", "float64").strip("'")

    def of(self, genome: str) -> str:
        return f"{genome}.{self.name}" if self.name else genome

    def within(self) -> str:
        bounds = f"{self.arguments['low']}, {self.arguments['high']}"
        return f"within({self.of('child')}, {self.of('mother')}, {bounds}, {self.dtype})"

    def python_type(self) -> str | None:
        """The type in which a Python function gets a lone number."""
        if "n" in self.arguments:
            return None
        if self.kind == "ga.choice" and (values := self.arguments.get("values", "")):
            numbers = [node.value for node in ast.walk(ast.parse(values)) if isinstance(node, ast.Constant)]
            return "int" if "inf" not in values and all(type(number) is int for number in numbers) else None
        return {"ga.real": "float", "ga.integer": "int"}.get(self.kind)


def _fields(node: ast.expr, name: str = "") -> list[_Field]:
    if not isinstance(node, ast.Call):
        return []
    if (kind := ast.unparse(node.func)) == "ga.record":
        return [field for keyword in node.keywords for field in _fields(keyword.value, str(keyword.arg))]
    given = dict(zip(_ARGUMENTS, node.args, strict=False)) | {str(each.arg): each.value for each in node.keywords}
    return [_Field(name, kind, {argument: ast.unparse(value) for argument, value in given.items()})]


def _changed(genome: str, values: dict[str, str]) -> str:
    """A genome with other values for some of its fields."""
    return values.get("") or f"{genome}.replace({', '.join(f'{name}={value}' for name, value in values.items())})"


class Algorithm:
    """The function returns `objectives` numbers, and then `constraints` more."""

    def __init__(self, direction: str, space: Space, objectives: int = 1, constraints: int = 0) -> None:
        self.direction, self.space, self.objectives, self.constraints = direction, space, objectives, constraints
        try:
            self.fields = _fields(ast.parse(space.genome.strip(), mode="eval").body)
        except SyntaxError:
            raise UserError(f"{space.genome!r} is not a genome", help="use one of `evofuse.ga`") from None

    @property
    def has_bits(self) -> bool:
        return any(field.kind == "ga.binary" for field in self.fields)

    def as_python_calls(self, function: str) -> tuple[list[str], str]:
        """Definitions, and a fitness that treats a compiled function as it would one in Python.

        It is given lone numbers as Python's own `int` and `float`, and may return its numbers in lists or arrays.
        """
        numbers = {field.name: f"{kind}({field.of('x')})" for field in self.fields if (kind := field.python_type())}
        call = f"{function}({_changed('x', numbers) if numbers else 'x'})"
        if (count := self.objectives + self.constraints) == 1:
            return [], f"lambda x: {call}" if numbers else function
        require = f"\n    ga.require(values[{self.objectives}:] <= 0)" if self.constraints else ""
        objectives = ", ".join(f"values[{number}]" for number in range(self.objectives))
        return [_UNPACKED.format(call=call, count=count, require=require, objectives=objectives)], "unpacked"

    def pipeline(self, definitions: list[str], function: str, population: int = 50, generations: int = 1000) -> str:
        goal = f"{self.direction}={function}"
        starts = [f'param {name} = path("{name}.npy")' for name in self.space.params]
        rounding = [_WHOLE.format(marks=self.space.whole)] if self.space.whole else []
        rounded = " |> ga.map(whole)" if rounding else ""
        reals = [field for field in self.fields if field.kind == "ga.real" and {"low", "high"} <= {*field.arguments}]
        if reals and not reals[0].name and "n" in reals[0].arguments and self.objectives == 1:
            loop = _DIFFERENTIAL.format(
                **reals[0].arguments | {"dtype": reals[0].dtype, "goal": goal, "rounded": rounded}
            )
        else:
            survivors = "ga.generational_replacement(pop, children, elitism=2)"
            if self.objectives > 1:
                survivors = "ga.concat(pop, children) |> ga.nsga2_select(count=population)"
            child = _changed("child", {field.name: field.within() for field in reals})
            repair = f"\n    children = ga.map(children, mothers, lambda child, mother: {child})" if reals else ""
            loop = _GENETIC.format(goal=goal, survivors=survivors, repair=repair + rounded)
        return _PIPELINE.format(
            population=population,
            generations=generations,
            definitions="\n".join(definitions + starts + rounding),
            genome=self.space.genome,
            start=self.space.start,
            rounded=rounded,
            goal=goal,
            within=_WITHIN if reals else "",
            loop=loop,
        )
