"""From the `gpu` dialect to NVVM. Upstream's pass would turn `sqrt`, `fma` and the like into calls of libdevice."""

from evofuse.builder.ops import (
    I32,
    add_block,
    blocks_of,
    create,
    descendants,
    emit,
    function,
    inline,
    move_here,
    ops_of,
    replace,
    to_index,
    type_of,
)
from evofuse.targets.cuda.threads import WARP
from evofuse.targets.llvm import TO_LLVM_DIALECT, run_passes
from evofuse_dialects.mlir import ir

# Unless told that this many threads on a multiprocessor are enough, ptxas spills registers to make room for more.
RESIDENT_THREADS = 512
REGISTER_LIMIT = "most_registers"  # On a kernel: a limit that ptxas can keep without spills.

_REGISTERS = {"gpu.thread_id": "tid", "gpu.block_id": "ctaid", "gpu.grid_dim": "nctaid"}


def gpu_to_nvvm(module: ir.Module) -> None:
    for op in [op for op in descendants(module.operation) if op.name in (*_REGISTERS, "gpu.func")]:
        with ir.InsertionPoint(op), op.location:
            if op.name == "gpu.func":
                _entry(op)
            else:
                replace(op, [to_index(emit(f"nvvm.read.ptx.sreg.{_REGISTERS[op.name]}.x", (), type_of(I32)))])
    (kernels,) = ops_of(module.body)
    with ir.InsertionPoint(module.body):
        move_here(ops_of(blocks_of(kernels)[0]))
    kernels.erase()
    run_passes(module, *TO_LLVM_DIALECT)


def _register_limit(entry: ir.OpView) -> ir.Attribute | None:
    """That of the kernel which an entry calls."""
    functions = ir.SymbolTable(entry.operation.parent)
    callees = (functions[op.attributes["callee"].value] for op in descendants(entry) if op.name == "func.call")
    return next((op.attributes[REGISTER_LIMIT] for op in callees if REGISTER_LIMIT in op.attributes), None)


def _entry(op: ir.OpView) -> None:
    types = op.attributes["function_type"].value.inputs
    block = op.attributes["known_block_size"]
    is_alone = block[0] <= WARP or "alone" in op.attributes
    least_blocks = ir.IntegerAttr.get(type_of(I32), 1 if is_alone else max(RESIDENT_THREADS // block[0], 1))
    limit = _register_limit(op)
    marks = {"nvvm.kernel": None, "nvvm.maxntid": block}
    marks |= {"nvvm.minctasm": least_blocks} if limit is None else {"nvvm.maxnreg": limit}
    with ir.InsertionPoint(body := add_block(function(op.attributes["sym_name"].value, types, (), **marks), types)):
        inline(blocks_of(op)[0], list(body.arguments))
        create("func.return")
    op.erase()
