"""What `itertools.groupby` gives."""

from evofuse.builder.array import Array, as_dim
from evofuse.builder.scalar import Scalar, lift, maximum
from evofuse.frontend.builtins.registry import intrinsic
from evofuse.frontend.tracing import string_lists
from evofuse.frontend.tracing.aliasing import settled
from evofuse.frontend.tracing.indexing import Slice, subscript
from evofuse.frontend.tracing.values import SequenceValue, Value


@intrinsic
def _groups(keys: Value, items: Value, edges: Array) -> SequenceValue:
    """Each key with its items, which lie between two edges."""
    keys, items = (string_lists.array_of(one) if string_lists.are_items(one) else settled(one) for one in (keys, items))

    def group(number: Scalar) -> Value:
        start, stop = edges[number], edges[number + 1]
        return subscript(keys, start), subscript(items, Slice(start, stop, None))

    return SequenceValue(as_dim(maximum(lift(edges.shape[0]) - 1, 0)), group, is_iterator=True)
