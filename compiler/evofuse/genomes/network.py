"""Reading and editing a NEAT network in its row. `evofuse_runtime.abi.neat` describes the layout."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evofuse.builder.array import Array
from evofuse.builder.control import Var, loop_while
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F32, I64, U32, U64
from evofuse.builder.scalar import Like, Scalar, lift, select
from evofuse.genomes.kind import USUAL_SIZE, short_loop
from evofuse_runtime.abi import neat
from evofuse_runtime.abi.neat import HEADER

USUAL_FAN_IN = 4
GOLDEN = 0x9E3779B97F4A7C15

Test = Callable[[Scalar], Scalar]


def innovation(source: Like, target: Like) -> Scalar:
    return neat.innovation(lift(source), lift(target).to(I64))


def hashed(key: Scalar, bits: int) -> Scalar:
    return ((key.to(U64) * Scalar(GOLDEN, U64)) >> 64 - bits).to(I64)


def payload(link: Like, weight: Like, enabled: Like = True) -> Scalar:
    bits = (lift(weight).to(F32) + 0.0).bits_as(U32).to(I64)
    return neat.payload(lift(link).to(I64), lift(enabled).to(I64), bits)


def count_where(count: Like, holds: Test) -> Scalar:
    total = Var(0)
    with short_loop(count) as index:
        total.set(total.get() + holds(index))
    return total.get()


def nth_where(count: Like, holds: Test, number: Scalar) -> Scalar:
    """The index at which `holds` for the time `number`, from 0."""
    seen, found = Var(0), Var(0)
    with short_loop(count) as index:
        seen.set(seen.get() + holds(index))
        found.set(found.get() + (seen.get() <= number))
    return found.get()


class Network:
    def __init__(self, words: Buffer, inputs: int) -> None:
        self.words = words
        self.inputs = inputs
        self.capacity = neat.capacity_of(len(words))

    def as_array(self) -> Array:
        return Array.over(self.words, writable=True)

    @property
    def count(self) -> Scalar:
        return self.key(HEADER).within(0, self.capacity)

    @property
    def connections(self) -> Scalar:
        return self.payload(HEADER).to(U32).to(I64)

    def key(self, position: Like) -> Scalar:
        return self.words[neat.key_word(lift(position))]

    def payload(self, position: Like) -> Scalar:
        return self.words[neat.payload_word(lift(position))]

    def set_key(self, position: Like, key: Like) -> None:
        self.words[neat.key_word(lift(position))] = key

    def set_payload(self, position: Like, value: Scalar) -> None:
        self.words[neat.payload_word(lift(position))] = value

    def target(self, position: Like) -> Scalar:
        return neat.target_of(self.key(position))

    def source(self, position: Like) -> Scalar:
        return neat.source_of(self.key(position))

    def is_connection(self, position: Like) -> Scalar:
        return neat.is_connection(self.key(position))

    def is_node(self, position: Like) -> Scalar:
        return ~self.is_connection(position)

    def weight(self, position: Like) -> Scalar:
        return self.payload(position).to(U32).bits_as(F32)

    def enabled(self, position: Like) -> Scalar:
        return neat.is_enabled(self.payload(position))

    def is_live_connection(self, position: Like) -> Scalar:
        return self.is_connection(position) & self.enabled(position)

    def link(self, position: Like) -> Scalar:
        return neat.link_of(self.payload(position))

    def set_link(self, position: Like, slot: Like) -> None:
        self.set_payload(position, neat.with_link(self.payload(position), lift(slot).to(I64)))

    def set_gene(self, position: Like, weight: Like, enabled: Like) -> None:
        self.set_payload(position, payload(self.link(position), weight, enabled))

    @contextmanager
    def nodes(self) -> Iterator[Scalar]:
        """The position of each node, in the order of evaluation. The body may relink the nodes up to this one."""
        slot = Var(self.link(HEADER))
        with loop_while(lambda: slot.get() != 0, trips=USUAL_SIZE // USUAL_FAN_IN):
            position = slot.get() - self.inputs
            slot.set(self.link(position))
            yield position

    @contextmanager
    def incoming(self, node: Scalar) -> Iterator[Scalar]:
        position = Var(node + 1)
        with loop_while(lambda: self.is_connection(position.get()), trips=USUAL_FAN_IN):
            yield position.get()
            position.set(position.get() + 1)

    def place_of(self, key: Scalar) -> Scalar:
        """The position that a gene with this key has, or would have."""
        return count_where(self.count, lambda position: self.key(position) < key)

    def _shift_links(self, first: Scalar, by: int) -> None:
        with short_loop(self.count + 1) as number:
            link = self.link(number + HEADER)
            self.set_link(number + HEADER, select(link >= first + self.inputs, link + by, link))

    def insert(self, key: Scalar, value: Scalar) -> Scalar:
        """Adds a gene, which must fit, and gives its slot. Its link counts slots as they were before."""
        count, position = self.count, self.place_of(key)
        with short_loop(2 * (count - position) + 1) as back:
            word = neat.used_words(count) - 1 - back
            self.words[word + 2] = self.words[word]
        self.set_key(position, key)
        self.set_payload(position, value)
        self.set_key(HEADER, count + 1)
        self.set_payload(HEADER, self.payload(HEADER) + neat.is_connection(key))
        self._shift_links(position, 1)
        return position + self.inputs

    def remove(self, connection: Scalar) -> None:
        count = self.count
        with short_loop(2 * (count - connection) - 1) as step:
            word = neat.key_word(connection) + step
            self.words[word] = self.words[word + 2]
        self.set_key(HEADER, count - 1)
        self.set_payload(HEADER, self.payload(HEADER) - 1)
        self._shift_links(connection, -1)
