"""From upstream MLIR dialects to optimised LLVM IR, for any target."""

import functools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import llvmlite.binding as llvm
import numpy as np

from evofuse.builder.ops import after, create, emit, replace
from evofuse_dialects.mlir import PassManager, ir, nested_ops, translate_to_llvm_ir

TO_LLVM_DIALECT = (
    "convert-scf-to-cf",
    "convert-vector-to-llvm",
    "finalize-memref-to-llvm",
    "convert-math-to-llvm",
    "convert-arith-to-llvm",
    "convert-cf-to-llvm",
    "convert-ub-to-llvm",
    "convert-func-to-llvm{use-bare-ptr-memref-call-conv=1}",
    "reconcile-unrealized-casts",
)
# MLIR has already done most of what -O2 would, which takes three times as long as these.
LLVM_PASSES = (
    "sroa",
    "instruction_combine",
    "simplify_cfg",
    "loop_rotate",
    "loop_unroll",
    "sroa",
    "new_gvn",
    "instruction_combine",
    "dead_store_elimination",
    "aggressive_dce",
    "simplify_cfg",
)


def run_passes(module: ir.Module, *passes: str) -> None:
    manager = PassManager.parse(f"builtin.module({','.join(passes)})")
    manager.enable_verifier(False)
    manager.run(module.operation)


@functools.cache
def target_machine(triple: str, cpu: str, features: str = "") -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(cpu, features, opt=2, reloc="pic", codemodel="small")


@contextmanager
def backend_options(options: Mapping[str, bool]) -> Iterator[None]:
    """Each is the opposite of its default, and is set back, since Numba in the same process shares them."""
    for name, value in options.items():
        llvm.set_option("evofuse", f"--{name}={value:d}")
    try:
        yield
    finally:
        for name, value in options.items():
            llvm.set_option("evofuse", f"--{name}={not value:d}")


def translate(module: ir.Module, machine: llvm.TargetMachine, thorough: bool = False) -> llvm.ModuleRef:
    """Optimised LLVM IR for a module of the `llvm` dialect. If `thorough`, all of -O2 runs, which also inlines."""
    for op in nested_ops(module):
        if op.name == "llvm.mlir.constant":
            _spell_as_integer(op)
        elif op.name == "llvm.alloca":
            # LLVM 22.1's SROA joins vector stores that are out of order into a use before its definition. It does not
            # try that on memory with a lifetime marker.
            with after(op), op.location:
                create("llvm.intr.lifetime.start", [op.result])
    parsed = llvm.parse_assembly(translate_to_llvm_ir(module.operation))
    parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = options.loop_interleaving = False
    builder = llvm.create_pass_builder(machine, options)
    manager = builder.getModulePassManager() if thorough else llvm.create_new_module_pass_manager()
    for name in () if thorough else LLVM_PASSES:
        getattr(manager, f"add_{name}_pass")()
    manager.run(parsed, builder)
    return parsed


def _spell_as_integer(op: ir.OpView) -> None:
    """llvmlite's LLVM cannot read the float literals of MLIR's newer one. The optimiser folds these back."""
    kind = op.result.type
    element = kind.element_type if isinstance(kind, ir.VectorType) else kind
    if not isinstance(element, ir.FloatType):
        return
    value, integer = op.attributes["value"], ir.IntegerType.get_signless(element.width)
    with ir.InsertionPoint(op), op.location:
        if isinstance(kind, ir.VectorType):
            floats = np.broadcast_to(np.array(value), kind.shape)
            integer = ir.VectorType.get(kind.shape, integer)
            bits = ir.DenseElementsAttr.get(np.ascontiguousarray(floats).view(f"i{floats.itemsize}"), type=integer)
        else:
            size = element.width // 8
            bits = ir.IntegerAttr.get(integer, int(np.array(value.value, f"f{size}").view(f"i{size}")))
        frozen = emit("llvm.freeze", [emit("llvm.mlir.constant", (), integer, value=bits)], integer)
        replace(op, [emit("llvm.bitcast", [frozen], kind)])
