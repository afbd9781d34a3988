"""The order in which floats are added or multiplied. It depends on their number alone.

Constant folding, the code of an individual and the sums over a population all follow it, on every target.

1. Of n partial results, the k-th starts from the identity and takes in the elements k, k + n, k + 2n and so on.
   `partial_results` gives n.
2. The second half of the partial results is joined to the first, element by element, until one is left.
3. A reduction longer than `BLOCK` does this for each block of that many elements, with the same n for the last block.
   The blocks' results are then reduced in their turn.
"""

from collections.abc import Callable, Iterator

from evofuse.builder.memory import Combine
from evofuse.builder.ops import DType
from evofuse.builder.scalar import Like, Scalar, lift

BLOCK = 1024
SEQUENTIAL_LENGTH = 16  # Up to this length a reduction goes from left to right.
MOST_PARTS = 32
PARTIAL_RESULTS = {SEQUENTIAL_LENGTH: 1, 96: 8, 2**63: MOST_PARTS}  # By the greatest length.


def depends_on_order(combine: Combine, dtype: DType) -> bool:
    return dtype.kind == "f" and combine in (Combine.SUM, Combine.PRODUCT)


def partial_results(length: int) -> int:
    return next(parts for longest, parts in PARTIAL_RESULTS.items() if length <= longest)


def halves(parts: int) -> Iterator[int]:
    """For each round of joining, the h such that partial result k takes in k + h, for all k below h."""
    while parts := parts // 2:
        yield parts


def unrolled(combine: Combine, length: Like, dtype: DType, step: Callable[[Scalar, Scalar], Scalar]) -> Scalar:
    """As `accumulate` for a constant length, with each step written out, so that constants fold."""
    count = lift(length).high
    parts = partial_results(count)

    def of_block(first: int) -> Scalar:
        partial = [combine.identity(dtype)] * parts
        for j in range(first, min(first + BLOCK, count)):
            partial[j % parts] = step(partial[j % parts], lift(j))
        for half in halves(parts):
            partial = [combine(partial[k], partial[k + half]) for k in range(half)]
        return partial[0]

    if count <= BLOCK:
        return of_block(0)
    blocks = [of_block(first) for first in range(0, count, BLOCK)]
    return unrolled(combine, len(blocks), dtype, lambda so_far, block: combine(so_far, blocks[block.low]))
