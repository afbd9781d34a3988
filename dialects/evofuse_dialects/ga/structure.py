"""The ops that give a pipeline its shape. The compiler makes them; users do not call them."""

from evofuse_dialects.declare import Body, Operand, Operands, Static, Word
from evofuse_dialects.ga.base import GaOp
from evofuse_dialects.mlir import ir


class Yield(GaOp, name="yield", traits=[ir.IsTerminatorTrait]):
    """Ends a body and gives its results."""

    returns = False
    yielded = Operands()


class Evolve(GaOp, name="evolve"):
    """The generation loop, which carries the values `initial` under `names`.

    The first is the population that evolves and the second its best individual ever. The body yields the next values
    and then whether to stop. A negative `generations` means no end.
    """

    generations = Operand()
    initial = Operands()
    names = Static[tuple[str, ...]]()
    body = Body()


class Record(GaOp, name="record"):
    """Writes a generation's row of the history, and gives the better of `champion` and the population's best."""

    population = Operand()
    champion = Operand(None)
    generation = Operand()
    logged = Operands()
    columns = Static[tuple[str, ...]]()


class Result(GaOp, name="result"):
    """What the run reports: its last population, and the best individual or the first front.

    The best is the `champion`, or the population's own if there is none, or the better of the two if it is `contested`.
    """

    returns = False
    population = Operand()
    champion = Operand(None)
    contested = Static[bool](False)


class Fused(GaOp, name="fused"):
    """Operators that run as one kernel. Child i passes through all of them before anything is stored."""

    body = Body()


class Gather(GaOp, name="gather"):
    """Reads, in a kernel, the genomes that a population refers to."""

    population = Operand()


class Clip(GaOp, name="clip"):
    """Brings each gene of the field `field`, or of all, within its bounds."""

    population = Operand()
    field = Word("")


class Read(GaOp, name="read"):
    """Fills a memref with something about each individual: `genes` of a field, `fitness`, `violation` and so on."""

    returns = False
    population = Operand()
    destination = Operand(written=True)
    what = Word(choices=("genes", "row", "fitness", "violation", "diversity", "pareto_rank", "crowding_distance"))
    field = Static[int](0)


class Variable(GaOp, name="variable"):
    """Room for a population that differs from path to path."""


class Assign(GaOp, name="assign"):
    returns = False
    variable = Operand()
    population = Operand()


class Current(GaOp, name="current"):
    """The population that was last assigned to a variable."""

    variable = Operand()
