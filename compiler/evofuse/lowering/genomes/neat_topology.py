"""The structural mutations of NEAT, each on a network that may be edited in place.

An innovation number follows from a connection's two ends, and a new node's id from the connection that it splits. So
the same change gets the same number in any genome, with no table that threads would have to share.
"""

from evofuse.builder.control import Var, branches, check, loop_while, when
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I64, U8
from evofuse.builder.scalar import Like, Scalar, maximum, minimum, select
from evofuse.genomes.kind import short_loop
from evofuse.genomes.network import Network, count_where, hashed, innovation, nth_where, payload
from evofuse_runtime.abi.faults import FaultCode
from evofuse_runtime.abi.neat import HASH_BITS, HEADER, ID_BITS

DEEPEST = (1 << ID_BITS - HASH_BITS) - 2

# What a slot is to the node that is to get a new connection.
FREE, DOWNSTREAM, TAKEN = range(3)


def _index_below(word: Scalar, count: Scalar) -> Scalar:
    return (word.to(I64) * count) >> 32


def _has_capacity(network: Network, genes: int) -> Scalar:
    fits = network.count + genes <= network.capacity
    message = "a network has outgrown its capacity of {} nodes and connections"
    advice = "give `nn.neat` a larger `capacity=`, and compile again"
    check(fits, message, network.capacity, advice, FaultCode.CAPACITY)
    return fits


def _new_node(network: Network, split: Scalar) -> Scalar:
    """It is deeper than both ends, so that later structure has larger innovation numbers."""
    depth = minimum((maximum(network.source(split), network.target(split)) >> HASH_BITS) + 1, DEEPEST)
    number = Var(hashed(network.key(split), HASH_BITS))

    def node() -> Scalar:
        return depth << HASH_BITS | number.get() & (1 << HASH_BITS) - 1

    with loop_while(lambda: network.target(network.place_of(innovation(-1, node()))) == node(), trips=1):
        number.set(number.get() + 1)
    return node()


def add_node(network: Network, word: Scalar) -> None:
    """Disables a connection, and bridges it with a node: weight 1 into that, and the old weight out of it."""
    choices = count_where(network.count, network.is_live_connection)
    with when(choices > 0), when(_has_capacity(network, 3)):
        split = nth_where(network.count, network.is_live_connection, _index_below(word, choices))
        source, target, weight = network.source(split), network.target(split), network.weight(split)
        node, before = _new_node(network, split), network.link(split)
        network.set_gene(split, weight, False)
        after, previous = network.place_of(innovation(-1, target)) + network.inputs, Var(HEADER)
        with network.nodes() as other:
            previous.set(select(network.link(other) == after, other, previous.get()))

        def moved(slot: Like, inserted: Scalar) -> Scalar:
            return slot + (inserted <= slot)

        slot = network.insert(innovation(-1, node), payload(after, 0.0))
        network.set_link(moved(previous.get() + network.inputs, slot) - network.inputs, slot)
        outgoing = network.insert(innovation(node, target), payload(slot, weight))
        network.insert(innovation(source, node), payload(moved(moved(before, slot), outgoing), 1.0))


def _mark_sources(network: Network, target: Scalar, marks: Buffer, recurrent: bool) -> None:
    inputs = network.inputs
    with short_loop(network.count + inputs) as slot:
        marks[slot] = select((slot >= inputs) & network.is_connection(maximum(slot - inputs, 0)), TAKEN, FREE)
    if not recurrent:
        marks[target + inputs] = DOWNSTREAM
        with network.nodes() as node, network.incoming(node) as gene, when(marks[network.link(gene)] == DOWNSTREAM):
            marks[node + inputs] = DOWNSTREAM
    with network.incoming(target) as gene:
        marks[network.link(gene)] = TAKEN


def _postpone(network: Network, target: Scalar, marks: Buffer) -> None:
    """Evaluates the target, and all that it feeds, after every other node."""
    early, late = Var(HEADER), Var(target)
    with network.nodes() as node, when(node != target):
        slot = node + network.inputs
        for side, tail in zip(branches(marks[slot] == DOWNSTREAM), (late, early), strict=True):
            with side:
                network.set_link(tail.get(), slot)
                tail.set(node)
    network.set_link(early.get(), target + network.inputs)
    network.set_link(late.get(), 0)


def add_connection(network: Network, words: tuple[Scalar, Scalar], weight: Scalar, recurrent: bool) -> None:
    """Joins a random node to one of those that may yet feed it. Disabled connections count, as they may come back."""
    inputs, count = network.inputs, network.count
    marks, nodes = Buffer.local(U8, inputs + network.capacity), count - network.connections

    def is_free(slot: Scalar) -> Scalar:
        return marks[slot] == FREE

    tried, target, choices = Var(0), Var(0), Var(0)
    with loop_while(lambda: (choices.get() == 0) & (tried.get() < nodes), trips=1):
        target.set(nth_where(count, network.is_node, (_index_below(words[0], nodes) + tried.get()) % nodes))
        _mark_sources(network, target.get(), marks, recurrent)
        choices.set(count_where(count + inputs, is_free))
        tried.set(tried.get() + 1)
    with when(choices.get() > 0), when(_has_capacity(network, 1)):
        slot = nth_where(count + inputs, is_free, _index_below(words[1], choices.get()))
        source = select(slot < inputs, slot, network.target(maximum(slot - inputs, 0)))
        if not recurrent:
            _postpone(network, target.get(), marks)
        network.insert(innovation(source, network.target(target.get())), payload(slot, weight))


def remove_connection(network: Network, word: Scalar) -> None:
    choices = network.connections
    with when(choices > 0):
        network.remove(nth_where(network.count, network.is_connection, _index_below(word, choices)))
