"""The ops that give a pipeline its shape. The compiler makes them; users do not call them."""

from evofuse_dialects.constraints import F64, I32, I64, MEMREF, SCALAR, memref
from evofuse_dialects.declare import Body, InvalidOp, Operand, Operands, Static, Word, require_types
from evofuse_dialects.ga.base import GaOp
from evofuse_dialects.ga.types import POPULATION, Population
from evofuse_dialects.mlir import ir

CARRIED = POPULATION | MEMREF | SCALAR


class Yield(GaOp, name="yield", traits=[ir.IsTerminatorTrait]):
    """Ends a body and gives its results."""

    returns = False
    yielded = Operands(of=CARRIED)


def yielded_by(body: ir.Block) -> list[ir.Value]:
    ops = body.operations
    if not (len(ops) and isinstance(last := ops[len(ops) - 1], Yield)):
        raise InvalidOp("must end its body with `ga.yield`")
    return last.yielded


class Evolve(GaOp, name="evolve"):
    """The generation loop, which carries the values `initial` under `names`.

    The first is the population that evolves and the second its best individual ever. The body yields the next values
    and then 0, or the code of a reason to stop. A negative `generations` means no end.
    """

    gives = CARRIED
    generations = Operand(of=I64)
    initial = Operands(of=CARRIED)
    names = Static[tuple[str, ...]]()
    body = Body()

    def check(self) -> None:
        types = [value.type for value in self.initial]
        if len(self.names) != len(types):
            raise InvalidOp(f"carries {len(types)} values, but has {len(self.names)} names")
        require_types("the arguments of its body", list(self.body.arguments), types)
        require_types("what its body yields", yielded_by(self.body), [*types, "i64"])


class Record(GaOp, name="record"):
    """Writes a generation's row of the history, and gives the better of `champion` and the population's best."""

    gives = (POPULATION,)
    population = Operand(of=POPULATION)
    champion = Operand(None, of=POPULATION)
    generation = Operand(of=I64)
    logged = Operands(of=F64)
    columns = Static[tuple[str, ...]]()

    def check(self) -> None:
        if len(self.logged) != len(self.columns):
            raise InvalidOp(f"logs {len(self.logged)} values, but has {len(self.columns)} columns")


class Result(GaOp, name="result"):
    """What the run reports: its last population, and the best individual or the first front.

    The best is the `champion`, or the population's own if there is none, or the better of the two if it is `contested`.
    """

    returns = False
    population = Operand(of=POPULATION)
    champion = Operand(None, of=POPULATION)
    contested = Static[bool](False)


class Fused(GaOp, name="fused"):
    """Operators that run as one kernel. Child i passes through all of them before anything is stored."""

    gives = (POPULATION,)
    body = Body()

    def check(self) -> None:
        require_types("what its body yields", yielded_by(self.body), [self.result.type])


class KeepsType(GaOp):
    """An op whose result has the type of its one operand."""

    gives = (POPULATION,)

    def check(self) -> None:
        require_types("the result", self.given, [self.operands[0].type])


class Gather(KeepsType, name="gather"):
    """Reads, in a kernel, the genomes that a population refers to."""

    population = Operand(of=POPULATION)


class Clip(KeepsType, name="clip"):
    """Brings each gene of the field `field`, or of all, within its bounds."""

    population = Operand(of=POPULATION)
    field = Word("")


class Take(GaOp, name="take"):
    """The individuals at the `indices` in a memref, which has a run of them for each island."""

    gives = (POPULATION,)
    population = Operand(of=POPULATION)
    indices = Operand(of=memref(I32))

    @classmethod
    def of(cls, population: ir.Value, indices: ir.Value) -> ir.Value:
        source = Population.of(population)
        taken = source.resized(indices.type.shape[0] // source.islands)
        return cls.build([taken.type], population=population, indices=indices).result


class Read(GaOp, name="read"):
    """Fills a memref with something about each individual: `fitness`, the `genes` of a group of fields and so on."""

    returns = False
    population = Operand(of=POPULATION)
    destination = Operand(of=MEMREF, written=True)
    what = Word(
        choices=(
            "genes",
            "row",
            "fitness",
            "violation",
            "behaviours",
            "diversity",
            "pareto_rank",
            "crowding_distance",
            "order",
            "duplicates",
        )
    )
    group = Static[int](0)


class Variable(GaOp, name="variable"):
    """Storage for a population that differs from path to path."""

    gives = (POPULATION,)


class Assign(GaOp, name="assign"):
    returns = False
    variable = Operand(of=POPULATION)
    population = Operand(of=POPULATION)


class Current(KeepsType, name="current"):
    """The population that was last assigned to a variable."""

    variable = Operand(of=POPULATION)
