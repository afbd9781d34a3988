"""Emitting each kernel for the launch that it is in, and the entry of that launch."""

from evofuse.analysis.schedule import Kernel, kernels_of
from evofuse.analysis.size import is_long_kernel
from evofuse.builder.ops import functions_of
from evofuse.targets.cuda.entries import Entries
from evofuse.targets.cuda.mapping import Mapping
from evofuse.targets.cuda.merged_entry import Member, MergedEntry
from evofuse.targets.cuda.merging import Candidate, Merged, plan_launches
from evofuse.targets.cuda.occupancy import raise_occupancy
from evofuse.targets.cuda.registers import RegisterEmitter
from evofuse.targets.cuda.threads import MOST_THREADS
from evofuse.targets.outline_loops import outline_loops
from evofuse.targets.target import Build
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi.cuda import GENERATIONS, counts_generations
from evofuse_runtime.abi.manifest import PHASES

SCRATCH_BYTES = 512 << 20  # Past this, fewer threads take more items each.


class Launches:
    def __init__(self, build: Build, source: ir.Module) -> None:
        self.build, self.kernels = build, kernels_of(source)
        items = {kernel.name: kernel.items for kernel in self.kernels}
        functions = {op.attributes["sym_name"].value: op for op in functions_of(source)}
        self.emitters = {name: RegisterEmitter(op, build.sites, items.get(name)) for name, op in functions.items()}
        self.places = {name: place for place, name in enumerate(items)}
        self.entries = Entries(build.arena, len(items))

    def emit(self, one_block: bool) -> None:
        for name, emitter in self.emitters.items():
            if name not in self.places:
                emitter.emit(cold=True)
        for phase in PHASES:
            candidates = [self._candidate(kernel) for kernel in self.kernels if kernel.phase == phase]
            if phase == "step" and (whole := Merged(tuple(candidates))).can_repeat:
                self.build.one_block_slowdown = whole.slowdown
                if one_block or whole.slowdown <= 1:
                    self._merge(whole, GENERATIONS).emit_generations()
                    continue
            planned = list(plan_launches(candidates))
            for launch in planned:
                ends_generation = phase == "step" and launch is planned[-1]
                if isinstance(launch, Candidate):
                    self._alone(launch)
                elif launch.saves_launches or ends_generation:
                    self._merged(launch, ends_generation)
                else:
                    self._alone(launch.members[0])
        self.entries.counters()

    def _candidate(self, kernel: Kernel) -> Candidate:
        emitter = self.emitters[kernel.name]
        return Candidate(kernel, emitter.body, emitter.mapping)

    def _function(self, kernel: Kernel, mapping: Mapping) -> Member:
        emitter = self.emitters[kernel.name]
        emitter.mapping = mapping
        signature, function = emitter.emit(), emitter.entry.owner
        function.attributes["llvm.passthrough"] = ir.Attribute.parse('["alwaysinline", "convergent", "nounwind"]')
        if mapping.width > 1:
            # With `noalias`, LLVM would carry values across a barrier behind which another thread has changed them.
            del function.attributes["arg_attrs"]
        return Member(kernel, mapping, signature, function, self.places[kernel.name])

    def _finish(self, member: Member, grid: tuple[int, int], scratch_bytes: int, **merging: object) -> None:
        if is_long_kernel(self.emitters[member.kernel.name].body):
            outline_loops(member.function)
        self.build.scratch_bytes = max(self.build.scratch_bytes, scratch_bytes)
        width, strategy = member.mapping.width, member.mapping.strategy
        self.build.launched(member.kernel, width=width, item_width=width, strategy=strategy, grid=grid, **merging)

    def _alone(self, candidate: Candidate) -> None:
        kernel, mapping = candidate.kernel, candidate.mapping
        member = self._function(kernel, mapping)
        block_bytes = mapping.block_bytes(member.signature)
        blocks = raise_occupancy(self.emitters[kernel.name], kernel.items) or _blocks(kernel, mapping, block_bytes)
        with member.function.location:
            self.entries.around(kernel, mapping, member.signature, blocks * block_bytes)
        self._finish(member, (blocks, mapping.block), blocks * block_bytes)

    def _merge(self, merged: Merged, name: str) -> MergedEntry:
        block = merged.block
        members = [self._function(each.kernel, each.within(block)) for each in merged.members]
        entry = MergedEntry(self.entries, name, block, members)
        for member in members:
            self._finish(member, (1, block), entry.scratch_bytes, merged=name, host_loops=merged.depth)
        return entry

    def _merged(self, merged: Merged, ends_generation: bool) -> None:
        first, last = merged.members[0].kernel, merged.members[-1].kernel
        entry = self._merge(merged, f"{first.name}_to_{last.name.removeprefix(f'{last.phase}_')}")
        entry.emit(merged.depth, counts=ends_generation and counts_generations(self.build.launches["step"][-1]))


def _blocks(kernel: Kernel, mapping: Mapping, block_bytes: int) -> int:
    wanted = mapping.refilled_blocks or -(-min(kernel.items * mapping.width, MOST_THREADS) // mapping.block)
    return max(min(wanted, SCRATCH_BYTES // max(block_bytes, 1)), 1)
