"""The CPU's tail of the pipeline."""

from collections.abc import Sequence

from evofuse.analysis.costs import ITEMS, VectorizationPlan
from evofuse.analysis.schedule import kernels_of
from evofuse.analysis.size import is_long_kernel
from evofuse.builder.ops import functions_of
from evofuse.passes.collectives.workers import Tuning
from evofuse.targets.arena import Arena
from evofuse.targets.atomics import define_record_fault
from evofuse.targets.cpu.deduplicate_kernels import Duplicate, deduplicate_kernels
from evofuse.targets.cpu.driver import Code, Driver, Job
from evofuse.targets.cpu.lanes import define_seldom
from evofuse.targets.cpu.narrow_forms import add_narrow_forms, narrow_name
from evofuse.targets.cpu.nested_lanes import CpuEmitter
from evofuse.targets.cpu.processors import Processor
from evofuse.targets.cpu.refill import REFILLS, refill_lanes
from evofuse.targets.llvm import TO_LLVM_DIALECT, backend_options, run_passes, translate
from evofuse.targets.outline_loops import outline_loops
from evofuse.targets.target import Build, Step, Target
from evofuse_dialects.mlir import ir

KERNEL_WORK = 20_000  # A parallel loop with less work than this is never worth sharing between threads.
X86_OPTIONS = {
    "x86-cmov-converter": False,  # It makes branches of a bisection's selects, which are then mispredicted.
    "disable-machine-sink": True,  # Sinking past a check spills operands, and parts interleaved iterations.
}


class Cpu(Target):
    name = "cpu"
    grain = 128
    tuning = Tuning(merge_chunk=128, scan_block=4096, line_per_thread=1024, radix_length=1 << 17)

    def __init__(self, processor: Processor) -> None:
        self.processor = processor
        self.triple, self.cpu, self.features = processor.triple, processor.name, processor.features
        self.lanes, self.tiling = processor.lanes, processor.tiling
        self.duplicates: dict[str, Duplicate] = {}

    def is_large(self, items: int, work: float) -> bool:
        return work >= KERNEL_WORK

    def steps(self) -> Sequence[Step[Build]]:
        return [
            Step("deduplicate-kernels", lambda build: self.duplicates.update(deduplicate_kernels(build.module))),
            Step("add-narrow-forms", lambda build: add_narrow_forms(build.module, self.lanes)),
            Step("refill-lanes", lambda build: refill_lanes(build.module, self.lanes)),
            Step("vectorize", self.vectorize, stage="vector"),
            Step("convert-to-llvm", lambda build: run_passes(build.module, *TO_LLVM_DIALECT)),
            Step("optimize", self.optimize, stage="llvm"),
            Step("emit-object", self.emit_object, stage="asm"),
        ]

    def vectorize(self, build: Build) -> None:
        source, kernels = build.module, kernels_of(build.module)
        phases = {kernel.name: kernel.phase for kernel in kernels}
        phases |= {narrow_name(name): "" for name in phases}  # Most runs never use these, so they are kept short.
        build.module, build.arena = ir.Module.create(), Arena.plan(source)
        with ir.InsertionPoint(build.module.body):
            define_record_fault()
            define_seldom()
            functions = functions_of(source)
            emitted = {code.name: code for code in (self.emit(op, build, phases) for op in functions)}
            jobs = []
            for kernel in kernels:
                duplicate = self.duplicates.get(kernel.name, Duplicate(kernel.name, {}))
                code = emitted[duplicate.original]
                jobs.append(job := Job(kernel, code, emitted.get(narrow_name(code.name)), duplicate.buffers))
                reason = (
                    f"{job.narrow.width} at a time on {job.many_threads} threads or more" if job.narrow else code.reason
                )
                build.launched(
                    kernel, width=code.width, item_width=code.item_width, strategy=code.strategy, reason=reason
                )
            driver = Driver(build.arena, jobs, self.processor.is_x86)
            driver.emit()
        build.scratch_bytes = driver.scratch_bytes
        run_passes(build.module, "mem2reg", "cse", "loop-invariant-code-motion")

    def emit(self, function: ir.OpView, build: Build, phases: dict[str, str]) -> Code:
        emitter = CpuEmitter(function, build.sites)
        choices, refills = VectorizationPlan(emitter.body, self.lanes), REFILLS in function.attributes
        is_long = is_long_kernel(emitter.body)
        emitter.follow(choices)
        emitter.interleaves = phases.get(emitter.name) == "step" and not is_long
        signature = emitter.emit(cold=emitter.name not in phases)
        if is_long:
            outline_loops(emitter.entry.owner)
        widths = [strides.width for loop, strides in choices.chosen.items() if ITEMS in loop.op.attributes]
        strategy = "individuals in lanes" if widths else "genes in lanes" if choices.chosen else "scalar"
        items = [node for node in emitter.body.nodes if ITEMS in node.op.attributes and not widths]
        reason = ""
        if items and (obstacle := choices.obstacle(items[0])):
            span = build.span(obstacle[1].op.location)
            reason = f"individuals are not in lanes because of {obstacle[0]}" + (
                f" on line {span.line}" if span else ""
            )
        elif items:
            reason = "individuals in lanes would be no quicker"
        width = max(widths, default=1)
        item_width = 1 if widths else max((lanes.width for lanes in choices.chosen.values()), default=1)
        strategy += ", refilled" * refills
        return Code(emitter.name, signature, width, item_width, choices.cost, refills, strategy, reason)

    def optimize(self, build: Build) -> None:
        build.optimized = translate(build.module, self.processor.machine)
        build.text = lambda: str(build.optimized)

    def emit_object(self, build: Build) -> None:
        machine, optimized = self.processor.machine, build.optimized
        with backend_options(X86_OPTIONS if self.processor.is_x86 else {}):
            if build.inspected:
                assembly = machine.emit_assembly(optimized.clone())
                build.text = lambda: assembly
            build.code = machine.emit_object(optimized)
