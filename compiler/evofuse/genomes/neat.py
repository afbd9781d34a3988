"""NEAT networks as a kind of genome."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from evofuse.builder.array import Array
from evofuse.builder.control import Var, loop_while
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F32, F64, I64, U64
from evofuse.builder.random import Draws
from evofuse.builder.scalar import Like, Scalar, count_ones, maximum, minimum, select
from evofuse.genomes.kind import USUAL_SIZE, Coefficients, StructuredKind, short_loop
from evofuse.genomes.network import Network, count_where, hashed, innovation, payload
from evofuse_dialects.ga.neat import NeatCrossover, NeatMutateTopology, NeatMutateWeights
from evofuse_runtime.abi import neat
from evofuse_runtime.abi.manifest import ValueLayout

NEW_WEIGHT_STD = 2.0


class Neat(StructuredKind):
    noun, plural = "a NEAT network", "NEAT networks"
    constructor = "nn.network(kind, connections)"
    crossover = NeatCrossover
    mutations = (NeatMutateWeights, NeatMutateTopology)
    summary_dtypes = (I64, U64)

    def network(self, words: Buffer) -> Network:
        return Network(words, self.field.layers[0])

    def used_length(self, word: Callable[[Like], Scalar]) -> Scalar:
        return neat.used_words(word(neat.key_word(neat.HEADER)).within(0, neat.capacity_of(self.length)))

    def grown_length(self, factor: int) -> int:
        return neat.used_words(min(neat.capacity_of(self.length) * factor, neat.MAX_GENES))

    def random(self, draws: Draws) -> Array:
        """Every input feeds every output. Weights and biases are normal."""
        inputs, outputs = self.field.layers
        network, fan = self.network(Buffer.local(I64, self.length)), inputs + 1
        weights, count = draws.normals(outputs * fan, F32), outputs * fan
        network.set_key(neat.HEADER, count)
        network.set_payload(neat.HEADER, payload(inputs, 0.0) + inputs * outputs)
        with short_loop(count) as gene:
            output, source = gene // fan, gene % fan - 1
            following = select(output == outputs - 1, 0, gene + fan + inputs)
            network.set_key(gene, innovation(source, output + inputs))
            network.set_payload(gene, payload(select(source < 0, following, source), weights[gene] * NEW_WEIGHT_STD))
        network.set_key(count, neat.END)
        return network.as_array()

    def distance(self, first: Buffer, second: Buffer, by: Coefficients) -> Scalar:
        """The compatibility distance, in one walk over both. Biases count as weights, and nodes never as mismatches."""
        one, other = self.network(first), self.network(second)
        i, j, gap, matching, shared, disjoint = Var(0), Var(0), Var(0.0), Var(0), Var(0), Var(0)
        with loop_while(lambda: (i.get() < one.count) & (j.get() < other.count), trips=USUAL_SIZE):
            a, b = one.key(i.get()), other.key(j.get())
            is_connection = neat.is_connection(minimum(a, b))
            difference = abs(one.weight(i.get()).to(F64) - other.weight(j.get()).to(F64))
            gap.set(gap.get() + select(a == b, difference, 0.0))
            steps = (matching, a == b), (shared, is_connection & (a == b)), (disjoint, is_connection & (a != b))
            for counter, counts in (*steps, (i, a <= b), (j, b <= a)):
                counter.set(counter.get() + counts)
        sizes = one.connections, other.connections
        excess = sizes[0] + sizes[1] - 2 * shared.get() - disjoint.get()
        mismatch = by.scaled(by.excess * excess + by.disjoint * disjoint.get(), maximum(*sizes))
        return mismatch + by.weights * gap.get() / maximum(matching.get(), 1)

    def summary(self, genes: Buffer) -> Sequence[Scalar]:
        """The number of connections, and 64 bits of which each connection flips one."""
        network, bits = self.network(genes), Var(Scalar(0, U64))
        with short_loop(network.count) as gene:
            bits.set(bits.get() ^ network.is_connection(gene).to(U64) << hashed(network.key(gene), 6))
        return network.connections, bits.get()

    def least_distance(self, first: Sequence[Scalar], second: Sequence[Scalar], by: Coefficients) -> Scalar:
        mismatches = maximum(count_ones(first[1] ^ second[1]).to(I64), abs(first[0] - second[0]))
        return by.scaled(minimum(by.excess, by.disjoint) * mismatches, maximum(first[0], second[0]))

    def attributes(self, words: Callable[[], Buffer]) -> dict[str, Callable[[], Scalar]]:
        return {
            "hidden": lambda: (network := self.network(words())).count - network.connections - self.field.layers[1],
            "connections": lambda: count_where((network := self.network(words())).count, network.is_live_connection),
        }

    def layout(self, stored: ValueLayout) -> ValueLayout:
        field = self.field
        sizes = dict(zip(("inputs", "outputs"), field.layers, strict=True))
        settings = {"activation": field.activation, "output": field.output, "recurrent": field.recurrent}
        return replace(stored, kind="neat", network=sizes | settings)
