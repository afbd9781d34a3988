"""Atomic accesses and the record of a fault, in the `llvm` dialect that every target shares."""

from collections.abc import Sequence
from typing import Any

from evofuse.builder.control import when
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F64, I64, add_block, create, emit, from_index, function, type_of
from evofuse.builder.scalar import Like, Scalar, lift
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi import manifest

RECORD_FAULT = "record_fault"

RELAXED, ACQUIRE, RELEASE, ACQUIRE_RELEASE = 2, 4, 5, 6
_ADD = 1


def pointer(memref: ir.Value, byte: Like = 0) -> ir.Value:
    base = emit("memref.extract_aligned_pointer_as_index", [memref], ir.IndexType.get())
    address = Scalar(from_index(base), I64) + byte
    return emit("llvm.inttoptr", [address.ir], ir.Type.parse("!llvm.ptr"))


def atomic(action: str, memref: ir.Value, index: Like, inputs: Sequence[Like] = (), ordered: bool = False) -> Scalar:
    """See `kernel.atomic`. An `ordered` access also passes on what the thread wrote before it."""
    place, values, word = pointer(memref, lift(index) * 8), [lift(value).to(I64).ir for value in inputs], type_of(I64)
    both = ACQUIRE_RELEASE if ordered else RELAXED
    if action == "load":
        return Scalar(emit("llvm.load", [place], word, alignment=8, ordering=ACQUIRE if ordered else RELAXED), I64)
    if action == "store":
        create("llvm.store", [*values, place], alignment=8, ordering=RELEASE if ordered else RELAXED)
        return lift(0)
    if action == "add":
        return Scalar(emit("llvm.atomicrmw", [place, *values], word, bin_op=_ADD, ordering=both), I64)
    outcome = ir.Type.parse("!llvm.struct<(i64, i1)>")
    pair = emit("llvm.cmpxchg", [place, *values], outcome, success_ordering=both, failure_ordering=RELAXED)
    return Scalar(emit("llvm.extractvalue", [pair], word, position=ir.DenseI64ArrayAttr.get([0])), I64)


def fault_type() -> ir.Type:
    return ir.MemRefType.get([3], type_of(I64))


def is_healthy(fault: ir.Value) -> Scalar:
    return atomic("load", fault, 0) == manifest.HEALTHY


def out_of_line(cold: bool = False) -> dict[str, Any]:
    """The attributes of a function that only this module calls, and that is not inlined."""
    linkage = ir.Attribute.parse("#llvm.linkage<internal>")
    return {"llvm.linkage": linkage, "llvm.passthrough": ["noinline", "nounwind", *["cold"] * cold]}


def define_record_fault() -> None:
    """The first fault stays. Later ones may only follow from the safe values with which the kernel went on."""
    types = [fault_type(), type_of(I64), type_of(I64), type_of(F64)]
    with ir.InsertionPoint(block := add_block(function(RECORD_FAULT, types, **out_of_line(cold=True)), types)):
        fault, site, item, value = block.arguments
        with when(atomic("compare_exchange", fault, 0, [manifest.HEALTHY, Scalar.of(site) + 1]) == manifest.HEALTHY):
            Buffer.of(fault)[1] = Scalar.of(item)
            Buffer.of(fault)[2] = Scalar.of(value).bits_as(I64)
        create("func.return")
