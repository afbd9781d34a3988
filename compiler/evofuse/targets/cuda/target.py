"""The GPU's tail of the pipeline."""

from collections.abc import Sequence

from evofuse.builder.ops import add_block, create
from evofuse.passes.collectives.workers import Tuning
from evofuse.passes.merge_kernels import merge_kernels
from evofuse.targets.arena import Arena
from evofuse.targets.atomics import define_record_fault
from evofuse.targets.cuda.launches import Launches
from evofuse.targets.cuda.mapping import LANES
from evofuse.targets.cuda.nvvm import gpu_to_nvvm
from evofuse.targets.cuda.rollouts import lay_out_rollouts
from evofuse.targets.cuda.split_items import split_items
from evofuse.targets.llvm import run_passes, target_machine, translate
from evofuse.targets.target import Build, Step, Target
from evofuse_dialects.mlir import ir

KERNEL_WORK = 4_000  # One warp does less work than this sooner than another kernel starts.
KERNEL_ITEMS = 512  # With this many, one warp would mostly wait for memory.


class Cuda(Target):
    name = "cuda"
    triple = "nvptx64-nvidia-cuda"
    cpu = "sm_75"  # The driver compiles PTX for any GPU that is not older.
    features = ()
    lanes = LANES
    grain = 4
    tuning = Tuning(merge_chunk=4, scan_block=64, line_per_thread=16, has_blocks=True)

    def __init__(self, one_block: bool = False) -> None:
        self.one_block = one_block
        self.machine = target_machine(self.triple, self.cpu, "+ptx70")

    def is_large(self, items: int, work: float) -> bool:
        return work >= KERNEL_WORK or items >= KERNEL_ITEMS

    def shape_loops(self, pipeline: ir.Block) -> None:
        split_items(pipeline)

    def steps(self) -> Sequence[Step[Build]]:
        return [
            Step("merge-kernels", lambda build: merge_kernels(build.module)),
            Step("lay-out-rollouts", lambda build: lay_out_rollouts(build.module)),
            Step("map-to-threads", self.map_to_threads, stage="gpu"),
            Step("gpu-to-nvvm", lambda build: gpu_to_nvvm(build.module)),
            Step("optimize", self.optimize, stage="llvm"),
            Step("emit-ptx", self.emit_ptx, stage="ptx"),
        ]

    def map_to_threads(self, build: Build) -> None:
        source = build.module
        build.module, build.arena = ir.Module.create(), Arena.plan(source)
        with ir.InsertionPoint(build.module.body):
            body = add_block(create("gpu.module", regions=1, sym_name="kernels"))
        with ir.InsertionPoint(body):
            define_record_fault()
            Launches(build, source).emit(self.one_block)
        run_passes(build.module, "mem2reg", "cse")

    def optimize(self, build: Build) -> None:
        # MLIR's default aligns an int64 to four bytes, which would split every access to one.
        build.module.operation.attributes["llvm.data_layout"] = ir.StringAttr.get(str(self.machine.target_data))
        build.optimized = translate(build.module, self.machine, thorough=True)
        build.text = lambda: str(build.optimized)

    def emit_ptx(self, build: Build) -> None:
        text = self.machine.emit_assembly(build.optimized)
        build.code, build.text = text.encode(), lambda: text
