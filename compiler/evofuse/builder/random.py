"""Random numbers from Philox4x32-10: a pure function of a key and a counter, so any order of work gives the same."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from evofuse.builder.array import Array
from evofuse.builder.control import Var, loop, loop_while, when
from evofuse.builder.locations import routine
from evofuse.builder.math import log_normal, sincos_turns
from evofuse.builder.math.calls import log
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import BOOL, F32, F64, I32, I64, U32, U64, DType
from evofuse.builder.running_sum import running_sums
from evofuse.builder.scalar import Like, Scalar, lift, maximum, minimum, select, sqrt

Words = Sequence[Scalar]

MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
SKIPPING_LENGTH = 256  # In a longer table, stretches that no one needs are not drawn.
HITS_AT_ONCE = 64
ONE_WORD_BOUND = 2**20
DENSE_CHANCES = 8  # Up to this many chances cost a word each. More are drawn a bit at a time.
DRAWS = "draws"  # On the loop of a `draw_table`.


def _high_half(a: Scalar, b: Like) -> Scalar:
    return ((a.to(U64) * lift(b).to(U64)) >> 32).to(U32)


@routine("rng.philox")
def philox(counter: Sequence[Like], key: Scalar) -> Words:
    # The words stay in 64 bits, with anything in their upper halves: SIMD multiplies them like that, with no shuffle.
    a, b, c, d = (lift(word).to(U32).to(U64) for word in counter)
    low, high = key.to(U64), key.to(U64) >> 32
    for _ in range(10):
        first, second = (a & 0xFFFFFFFF) * MULTIPLIERS[0], (c & 0xFFFFFFFF) * MULTIPLIERS[1]
        a, b, c, d = (second >> 32) ^ b ^ low, second, (first >> 32) ^ d ^ high, first
        low, high = low + KEY_STEPS[0], high + KEY_STEPS[1]
    return [word.to(U32) for word in (a, b, c, d)]


def _joined(high: Scalar, low: Scalar) -> Scalar:
    return (high.to(U64) << 32) | low.to(U64)


@routine("rng.to_uniform")
def units(words: Words, dtype: DType) -> list[Scalar]:
    """Four float32 or two float64, uniform in [0, 1)."""
    if dtype == F32:
        return [(word >> 8).to(I32).to(F32) * 2.0**-24 for word in words]
    one = lift(1.0).bits_as(U64)
    return [((_joined(*words[i : i + 2]) >> 12) | one).bits_as(F64) - 1.0 for i in (0, 2)]


@routine("rng.to_normal")
def normals(words: Words, dtype: DType) -> list[Scalar]:
    """Four float32 or two float64 from the standard normal distribution, by Box and Muller's method."""
    uniform, result = units(words, dtype), []
    for length, turn in zip(uniform[::2], uniform[1::2], strict=True):
        radius = sqrt(abs(-2.0 * log_normal(1.0 - length)))
        result += [radius * side for side in sincos_turns(turn)]
    return result


def below(words: Iterator[Scalar], bound: Like) -> Scalar:
    """An integer in [0, bound). A bound over 2**20 takes two words, so no chance is off by one part in 4,000."""
    limit = lift(bound)
    if limit.high <= ONE_WORD_BOUND:
        return _high_half(next(words), limit.to(U32)).to(I64).within(0, limit.high - 1)
    return wide_below(next(words), next(words), limit)


@routine("rng.below")
def wide_below(high: Scalar, low: Scalar, bound: Scalar) -> Scalar:
    x1, x0, b1, b0 = high.to(U64), low.to(U64), bound.to(U64) >> 32, bound.to(U32).to(U64)
    middle = x1 * b0 + (x0 * b0 >> 32)
    carried = x0 * b1 + (middle & 0xFFFFFFFF)
    return (x1 * b1 + (middle >> 32) + (carried >> 32)).to(I64).within(0, bound.high - 1)


def draw_table(dtype: DType, calls: int, each: int, draw: Callable[[Scalar], Sequence[Like]]) -> Buffer:
    """Call j of `draw` gives `each` elements: j, j + calls and so on. It must not depend on memory."""
    table = Buffer.local(dtype, max(each * calls, 1))
    with loop(calls, parallel=True, marks={DRAWS: None}) as j:
        for part, value in enumerate(draw(j)):
            table[j + part * calls] = value
    return table


class Draws:
    """The draws of one operator for one individual. Each call of a method gives fresh ones."""

    def __init__(self, key: Scalar, site: int, individual: Scalar, first_stream: Like = 0) -> None:
        self.key, self.site, self.individual = key, site, individual
        self.streams = (first_stream + number for number in itertools.count())

    def stream(self) -> Callable[..., Words]:
        """Four words for each index and, if the caller needs more, for each attempt."""
        number = next(self.streams)
        return lambda index, attempt=0: philox(
            (index, self.individual, self.site, number + (lift(attempt) << 24)), self.key
        )

    def fork(self) -> "Draws":
        """Two streams for code that may or may not be built, so that the others are the same either way."""
        first = next(self.streams)
        next(self.streams)
        return Draws(self.key, self.site, self.individual, first)

    def split(self) -> Callable[[Like], "Draws"]:
        """Draws of its own for each iteration of a loop."""
        stream = self.stream()
        return lambda index: Draws(_joined(*stream(index)[:2]).to(I64), self.site, self.individual)

    def words(self) -> Iterator[Scalar]:
        stream = self.stream()
        return (word for index in itertools.count() for word in stream(index))

    def unit(self) -> Scalar:
        return units(self.stream()(0), F64)[0]

    def _table(
        self,
        count: int,
        dtype: DType,
        values: Callable[[Words], Sequence[Like]],
        needed: Array | None = None,
        each: int = 4,
    ) -> Array:
        calls, stream = -(-count // each), self.stream()
        if needed is None or count <= SKIPPING_LENGTH:
            table = draw_table(dtype, calls, each, lambda j: values(stream(j)))
        else:
            calls = -(-calls // 32) * 32
            table = Buffer.local(dtype, each * calls)
            with loop(calls, parallel=True) as j:
                wanted = lift(False)
                for part in range(each):
                    wanted |= needed[j + part * calls]
                with when(wanted):
                    for part, value in enumerate(values(stream(j))):
                        table[j + part * calls] = value
        return Array((count,), dtype, lambda index: table[index[0]])

    @routine("rng.uniforms")
    def uniforms(self, count: int, dtype: DType, needed: Array | None = None) -> Array:
        """Uniform in [0, 1). `needed` comes from `chances`; where it is false, the element may hold anything."""
        return self._table(count, dtype, lambda words: units(words, dtype), needed, 16 // dtype.itemsize)

    @routine("rng.normals")
    def normals(self, count: int, dtype: DType, needed: Array | None = None) -> Array:
        return self._table(count, dtype, lambda words: normals(words, dtype), needed, 16 // dtype.itemsize)

    @routine("rng.integers")
    def integers(self, count: int, bound: Callable[[Scalar], Scalar], needed: Array | None = None) -> Array:
        """Element j is in [0, bound(j))."""
        bits = self._table(count, U64, lambda words: [_joined(*words[:2]), _joined(*words[2:])], needed, 2)

        def element(index: Sequence[Scalar]) -> Scalar:
            word = bits.element(index)
            return below(iter([(word >> 32).to(U32), word.to(U32)]), bound(index[0]))

        return Array((count,), I64, element, cheap=False)

    @routine("rng.chances")
    def chances(self, count: int, rate: Scalar) -> Array:
        """Each element is true with chance `rate`."""
        if count <= DENSE_CHANCES:
            words, limit = (
                self._table(count, U32, lambda words: words),
                minimum(rate * 2.0**32, 2.0**32 - 1).to(I64).to(U32),
            )
            certain = rate >= 1
            return Array((count,), BOOL, lambda index: (words.element(index) < limit) | certain)
        # The 32 numbers of a word are compared with the rate from their first bit on, until all are decided.
        stream, threshold = self.stream(), (rate * 2.0**52).to(I64).to(U64) << 12
        needed = -(-count // 32)
        masks = Buffer.local(U32, needed + 4 * (count > SKIPPING_LENGTH))  # `_table` may look a little past the end.
        for spare in range(needed, len(masks)):
            masks[spare] = 0
        with loop(needed, parallel=True) as j:
            hits, in_last = Var(select(rate >= 1, ~Scalar(0, U32), 0)), Scalar(2 ** ((count - 1) % 32 + 1) - 1, U32)
            undecided = Var(in_last if needed == 1 else select(j < needed - 1, ~Scalar(0, U32), in_last))
            remaining, attempt = Var(threshold), Var(0)
            with loop_while(lambda: (undecided.get() != 0) & (remaining.get() != 0), trips=3):
                for word in stream(j, attempt.get()):
                    bit = (remaining.get().to(I64) >> 63).to(U32)
                    hits.set(hits.get() | (undecided.get() & ~word & bit))
                    undecided.set(undecided.get() & ~(word ^ bit))
                    remaining.set(remaining.get() << 1)
                attempt.set(attempt.get() + 1)
            masks[j] = hits.get()
        return Array((count,), BOOL, lambda index: masks[index[0] >> 5] & (Scalar(1, U32) << (index[0] & 31)) != 0)

    @routine("rng.each_hit")
    def each_hit(self, count: int, rate: Scalar, dtype: DType, visit: Callable[[Scalar, Scalar], None]) -> None:
        """Calls `visit(j, normal draw)` for each j with chance `rate`, at a cost that follows the number of hits."""
        streams, scale = (self.stream(), self.stream()), (1 / maximum(-log(1 - rate), 1e-30)).to(F32)
        places, noise = Buffer.local(I32, HITS_AT_ONCE), Buffer.local(dtype, HITS_AT_ONCE)
        last, batch, half = Var(Scalar(-1, I32)), Var(0), HITS_AT_ONCE // 2
        with loop_while(lambda: last.get() < count - 1, trips=count // 512 + 1):
            first = batch.get()
            batch.set(first + half)
            with loop(half, parallel=True) as k:
                words = streams[0](first + k)
                pair = normals(words[:2] if dtype == F32 else streams[1](first + k), dtype)
                for side, (word, normal) in enumerate(zip(words[2:], pair, strict=True)):
                    open_unit = ((word >> 8) | 1).to(I32).to(F32) * 2.0**-24
                    places[k + side * half] = minimum(-log_normal(open_unit) * scale, count).to(I32) + 1
                    noise[k + side * half] = normal
            with running_sums(last, places, count) as k:
                visit(last.get().to(I64).within(0, count - 1), noise[k])
