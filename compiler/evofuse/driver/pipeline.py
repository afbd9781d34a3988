"""The order of the passes: one head for all targets, and then the target's tail."""

import importlib
import pkgutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from llvmlite.binding import parse_bitcode

import evofuse_dialects
from evofuse import lowering, stdlib
from evofuse.analysis.size import is_long_module
from evofuse.builder.ops import blocks_of
from evofuse.driver.child_process import in_child_process
from evofuse.driver.compilation import Compilation
from evofuse.driver.forks import one_compile_at_a_time
from evofuse.driver.garbage_collection import collection_paused
from evofuse.driver.options import Options
from evofuse.driver.safe_points import interrupts_at_safe_points
from evofuse.driver.schedule import STAGE as SCHEDULE
from evofuse.frontend.program import PIPELINE, build_graph
from evofuse.frontend.syntax.nodes import Source
from evofuse.installation import release
from evofuse.lowering.core.graph import Lowering
from evofuse.passes.collectives import schedule_collectives
from evofuse.passes.expand import expand_dialects, expand_elementary
from evofuse.passes.fuse import forward_variables, fuse
from evofuse.passes.hoist_invariants import hoist_invariants
from evofuse.passes.hoist_loads import hoist_loads
from evofuse.passes.loops import linalg_to_loops
from evofuse.passes.lower_parallel import lower_parallel
from evofuse.passes.merge_copies import merge_copies
from evofuse.passes.outline import drop_idle_kernels, outline
from evofuse.passes.ranges import fold_by_ranges
from evofuse.passes.share_buffers import share_buffers
from evofuse.passes.single_island import restrict_to_single_island
from evofuse.passes.tag_faults import tag_faults
from evofuse.passes.temporaries import remove_temporaries
from evofuse.passes.tile_products import tile_products
from evofuse.targets.llvm import run_passes
from evofuse.targets.target import Build, Step, Target
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.artifact import Artifact
from evofuse_runtime.abi.faults import FaultCode
from evofuse_runtime.errors import Span, WrongSetting, suggest
from evofuse_runtime.params.settings import callables, original

T = TypeVar("T")

RECURSION_LIMIT = 20_000  # The frontend follows the nesting of a source, through every call.

for _module in pkgutil.walk_packages(lowering.__path__, f"{lowering.__name__}."):
    importlib.import_module(_module.name)


@dataclass(frozen=True)
class Snapshot:
    """The program after one pass."""

    name: str
    stage: str | None
    seconds: float
    text: str


def _target(options: Options) -> Target:
    if options.target == "cuda":
        from evofuse.targets.cuda.target import Cuda

        return Cuda(options.one_block)
    from evofuse.targets.cpu.processors import processor
    from evofuse.targets.cpu.target import Cpu

    return Cpu(processor(options.cpu, options.triple))


def _steps(options: Options, target: Target) -> list[Step[Compilation]]:
    def parse(build: Compilation) -> None:
        build.graph = build_graph(
            build.source, build.settings, options.capacity_factor, options.single_island_of, options.rescore
        )
        build.module = build.graph.module
        build.source_lines = {name: source.lines for name, source in build.graph.sources.items()}
        forward_variables(build.module)

    def single_island(build: Compilation) -> None:
        pipeline = ir.SymbolTable(build.module.operation)[PIPELINE]
        restrict_to_single_island(pipeline, options.single_island_of, build.graph.cross_island_reads)

    def lower(build: Compilation) -> None:
        build.lowering = Lowering(
            blocks_of(ir.SymbolTable(build.module.operation)[PIPELINE])[0], target.tuning.has_blocks
        )

    def collectives(build: Compilation) -> None:
        schedule_collectives(build.module, target.tuning, build.lowering.names)

    def cut(build: Build) -> None:
        pipeline = ir.SymbolTable(build.module.operation)[PIPELINE]
        target.shape_loops(blocks_of(pipeline)[0])
        outline(build.module, pipeline, target.is_large)

    def tidy(build: Build) -> None:
        run_passes(build.module, "mem2reg", "canonicalize", "cse", "loop-invariant-code-motion")

    return [
        Step("parse", parse, stage="graph"),
        *([Step("single-island", single_island)] if options.single_island_of else []),
        Step("hoist-invariants", lambda build: hoist_invariants(build.module)),
        Step("fuse", lambda build: fuse(build.module, options.fuse), stage="fused"),
        Step("merge-copies", lambda build: merge_copies(build.module)),
        Step("lower-populations", lower),
        Step("remove-temporaries", lambda build: remove_temporaries(build.module)),
        Step("expand-dialects", lambda build: expand_dialects(build.module, target.tuning.has_blocks), stage="linalg"),
        Step("tile-products", lambda build: tile_products(build.module, target.tiling)),
        Step("schedule-collectives", collectives),
        Step("linalg-to-loops", lambda build: linalg_to_loops(build.module, target.lanes.width, target.grain)),
        Step("tag-faults", lambda build: tag_faults(build.module)),
        Step("share-buffers", lambda build: share_buffers(build.module)),
        # Before `mem2reg`, so that a variable that several kernels share is still memory.
        Step("outline-kernels", cut),
        Step("lower-parallel", lambda build: lower_parallel(build.module)),
        Step("simplify", tidy),
        Step("fold-by-ranges", lambda build: fold_by_ranges(build.module)),
        # After `cse`, which has merged equal calls that it could no longer recognise.
        Step("expand-elementary", lambda build: expand_elementary(build.module)),
        Step("simplify-again", tidy),
        # After the checks that were folded have gone, since a load behind a check cannot be hoisted.
        Step("hoist-loads", lambda build: hoist_loads(build.module)),
        Step("drop-idle-kernels", lambda build: drop_idle_kernels(build.module)),
        *target.steps(),
    ]


@contextmanager
def compiling() -> Iterator[None]:
    with one_compile_at_a_time(), interrupts_at_safe_points(), evofuse_dialects.context(), ir.Location.unknown():
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(limit, RECURSION_LIMIT))
        try:
            with collection_paused():
                yield
        finally:
            sys.setrecursionlimit(limit)


def check(source: Source, settings: Mapping[str, Any]) -> None:
    """Raises UserError for every fault that can be found without running."""
    with compiling():
        build_graph(source, settings)


def snapshots(
    source: Source,
    settings: Mapping[str, Any],
    options: Options,
    until: str | None = None,
    show: Callable[[Compilation, Step[Compilation]], str] = lambda build, _: str(build.module),
) -> list[Snapshot]:
    """The program after each pass, up to the stage `until`. `show` makes text of it while it is MLIR."""
    with compiling():
        build, taken = Compilation(source=source, settings=settings, inspected=True), []
        steps = _steps(options, _target(options))
        stages = [step.stage for step in steps if step.stage]
        if until is not None and until not in stages:
            raise WrongSetting(
                f"the target {options.target} has no stage `{until}`",
                help=suggest(until, [*stages, SCHEDULE]) or f"it has {', '.join(stages)} and {SCHEDULE}",
            )
        if until is not None:
            steps = steps[: [step.stage for step in steps].index(until) + 1]

        def take(step: Step[Compilation]) -> None:
            began = time.perf_counter()
            step.run(build)
            seconds = time.perf_counter() - began
            if build.text is None:
                build.module.operation.verify()
            taken.append(Snapshot(step.name, step.stage, seconds, build.text() if build.text else show(build, step)))

        return _run(build, steps, take, lambda: taken)


def compile_source(
    source: Source, settings: Mapping[str, Any], options: Options, amend: Callable[[ir.Module], None] | None = None
) -> Artifact:
    """`amend` may change the graph before it is fused. Every random draw has its site by then."""
    return _compile(source, settings, options, amend, lambda build: None)[0]


def compile_with_module(source: Source, settings: Mapping[str, Any], options: Options) -> tuple[Artifact, Any]:
    """Also gives the LLVM module that the code was made from."""
    artifact, bitcode = _compile(source, settings, options, None, lambda build: build.optimized.as_bitcode())
    return artifact, parse_bitcode(bitcode)


def _compile(
    source: Source,
    settings: Mapping[str, Any],
    options: Options,
    amend: Callable[[ir.Module], None] | None,
    extract: Callable[[Compilation], T],
) -> tuple[Artifact, T]:
    with compiling():
        target, build = _target(options), Compilation(source=source, settings=settings, inspected=False)

        def take(step: Step[Compilation]) -> None:
            step.run(build)
            if amend and step.stage == "graph":
                amend(build.module)

        code, extracted = _run(build, _steps(options, target), take, lambda: (_artifact(build, target), extract(build)))
        return _with_inputs(code, build), extracted


def _run(
    build: Compilation,
    steps: list[Step[Compilation]],
    take: Callable[[Step[Compilation]], None],
    finish: Callable[[], T],
) -> T:
    """Takes each step. Once a program proves long, the rest is left to a child process, which Ctrl-C can end."""
    remaining = iter(steps)

    def rest() -> T:
        for step in remaining:
            take(step)
        return finish()

    for step in remaining:
        take(step)
        if step.stage and build.text is None and is_long_module(build.module):
            return in_child_process(rest)
    return finish()


def _artifact(build: Compilation, target: Target) -> Artifact:
    graph, lowered, start = build.graph, build.lowering, Span(build.source.file, 1)
    datasets = list(graph.inputs.datasets.values())

    def shown(span: Span) -> Span:
        """A fault within a built-in algorithm is about the arguments that it was given."""
        return graph.algorithm_call if graph.algorithm_call and stdlib.is_algorithm_file(span.file) else span

    described = manifest.Manifest(
        target=target.name,
        triple=target.triple,
        cpu=target.cpu,
        features=target.features,
        arena_bytes=build.arena.size,
        scratch_bytes=build.scratch_bytes,
        buffers=build.arena.slots,
        launches={phase: tuple(launches) for phase, launches in build.launches.items()},
        sites=tuple(
            manifest.Site(shown(build.span(place) or start), message, advice, FaultCode(code))
            for place, message, advice, code in build.sites
        ),
        sources={name: source.text for name, source in graph.sources.items()},
        params=graph.inputs.params,
        inputs=tuple(dataset.describe() for dataset in datasets),
        columns=lowered.columns,
        outputs=graph.outputs,
        carried=lowered.carried,
        populations=lowered.populations,
        pinned=tuple(lowered.pinned),
        last=lowered.last,
        winners=lowered.winners,
        calls=tuple(graph.inputs.calls),
        fitness_changes=graph.fitness_changes,
        score_params=graph.score_params,
        fitness_call=graph.fitness_call,
        imports=graph.imports,
        stop_params=graph.stop_params,
        stop_reasons=graph.stop_reasons,
        one_block_slowdown=build.one_block_slowdown,
        release=release(),
    )
    return Artifact(described, build.code, build.arena.constants)


def _with_inputs(artifact: Artifact, build: Compilation) -> Artifact:
    datasets = build.graph.inputs.datasets.values()
    data = {buffer: dataset.arrays[name] for dataset in datasets for name, buffer in dataset.buffers.items()}
    originals = tuple(original(dataset.reader.origin) for dataset in datasets)
    return replace(artifact, arrays=artifact.arrays | data, originals=originals, functions=callables(build.settings))
