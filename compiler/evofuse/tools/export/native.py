"""A pipeline as an object file and a C header, which run with no Python."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from string import Template
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir

from evofuse.driver import pipeline
from evofuse.driver.options import Options
from evofuse.frontend.syntax.nodes import Source
from evofuse.targets.cpu.processors import processor
from evofuse_runtime.abi import manifest, thread_pool
from evofuse_runtime.abi.archive import CELL
from evofuse_runtime.abi.artifact import Artifact
from evofuse_runtime.abi.manifest import (
    FRONT,
    ROW,
    Manifest,
    PopulationLayout,
    ValueLayout,
    current_value,
    fields,
    stride_of,
)
from evofuse_runtime.errors import UserError
from evofuse_runtime.genomes import kind_of
from evofuse_runtime.genomes.kind import VariableLengthKind
from evofuse_runtime.run.growth import SAVED_CAPACITY_FACTOR

MARK = "/* Written by evofuse"
RUNNER = Path(__file__).with_name("runner.h")
_TESTABLE = ("avx2", "fma", "bmi2", "avx512f", "avx512bw", "avx512dq", "avx512vl")  # By any C compiler's built-in.


def emit(source: Source, settings: Mapping[str, Any], options: Options, name: str) -> tuple[Artifact, bytes, str]:
    """The object file and the header. Their names all begin with `name`, so that a program can link several."""
    artifact, module = pipeline.compile_with_module(
        source, settings, replace(options, capacity_factor=SAVED_CAPACITY_FACTOR)
    )
    if calls := artifact.manifest.calls:
        advice = "write the function in the pipeline's language"
        raise UserError("a C program cannot call this Python function", calls[0].span, advice)
    prefix = re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII)
    contents = _first_contents(artifact)
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name in (thread_pool.RUN, thread_pool.WORK):
            symbol.name = f"{prefix}_{symbol.name}"
        elif not symbol.is_declaration and not symbol.name.startswith("llvm."):
            symbol.linkage = "internal"
    module.link_in(_image(f"{prefix}_evofuse_image", b"".join(contents.values()), module))
    return artifact, processor(options.cpu).machine.emit_object(module), _header(artifact.manifest, prefix, contents)


def _first_contents(artifact: Artifact) -> dict[str, bytes]:
    slots, params = artifact.manifest.buffers, artifact.manifest.params.values()
    values = artifact.arrays | {param.buffer: current_value(param) for param in params if param.buffer}
    return {name: np.asarray(values[name]).astype(slots[name].dtype).tobytes() for name in slots if name in values}


def _image(symbol: str, content: bytes, beside: llvm.ModuleRef) -> llvm.ModuleRef:
    module = ir.Module()
    module.triple, module.data_layout = beside.triple, beside.data_layout
    variable = ir.GlobalVariable(module, kind := ir.ArrayType(ir.IntType(8), len(content)), symbol)
    variable.global_constant, variable.initializer = True, ir.Constant(kind, bytearray(content))
    return llvm.parse_assembly(str(module))


def _string(text: str) -> str:
    plain = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    return f'"{"".join(plain)}"'


def _leaves(name: str, layout: ValueLayout) -> Iterable[tuple[str, ValueLayout]]:
    if layout.buffer:
        yield name, layout
    for key, part in layout.parts.items():
        yield from _leaves(f"{name}.{key}", part)


def _used_length(field: ValueLayout) -> tuple[int, int]:
    """The elements that any genome uses of its row, and those for each gene that the row's first element counts."""
    if isinstance(kind := kind_of(field), VariableLengthKind):
        return kind.used_length(0), kind.used_length(1) - kind.used_length(0)
    return math.prod(field.shape), 0


def _runner() -> str:
    """It is a template, so that the names of the contract are written only in `abi`."""
    names = {name: getattr(manifest, name) for name in ("SEED", "GENERATION", "LIMIT", "FAULT", "VIOLATION")}
    names |= {"THREADS": thread_pool.THREADS, "DISMISSED": thread_pool.DISMISSED, "OBJECTIVE": manifest.OBJECTIVE}
    return Template(RUNNER.read_text("utf-8")).substitute(names, MAX_THREADS=thread_pool.MAX_THREADS)


def _header(described: Manifest, prefix: str, contents: Mapping[str, bytes]) -> str:
    numbers = {name: number for number, name in enumerate(described.buffers)}
    tables: list[str] = []

    def table(kind: str, name: str, rows: Iterable[Iterable[object]]) -> str:
        """Its name and its length. C has no empty arrays."""
        if not (lines := [f"    {{{', '.join(map(str, row))}}},\n" for row in rows]):
            return "NULL, 0"
        tables.append(f"static const evofuse_{kind} {prefix}_{name}[] = {{\n{''.join(lines)}}};\n")
        return f"{prefix}_{name}, {len(lines)}"

    def named(name: str, buffers: Iterable[tuple[str, str | None]]) -> str:
        return table("name", name, ((_string(key), numbers[buffer]) for key, buffer in buffers if buffer in numbers))

    def population(name: str, members: PopulationLayout | None) -> str:
        if members is None:
            return "{0, 0, -1, -1, NULL, 0, NULL, 0}"
        genes = (
            (
                numbers[field.buffer],
                stride_of(described, members, field),
                field.offset,
                *_used_length(field),
            )
            for field in fields(members.genome)
        )
        columns = {key: numbers[buffer] for key, buffer in members.columns.items() if key not in (ROW, FRONT)}
        columns |= {CELL: -1} if members.cells else {}
        scores = table("name", f"{name}_scores", ((_string(key), columns[key]) for key in sorted(columns)))
        elites = columns[manifest.objective(0)] if members.cells else -1
        front = numbers[members.columns[FRONT]] if FRONT in members.columns else -1
        rows, parts = numbers[members.columns[ROW]], table("field", f"{name}_fields", genes)
        return f"{{{members.count}, {rows}, {front}, {elites}, {parts}, {scores}}}"

    slots = (
        (_string(name), slot.offset, slot.length, f"'{kind.kind}'", kind.itemsize, len(contents.get(name, b"")))
        for name, slot in described.buffers.items()
        for kind in [np.dtype(slot.dtype)]
    )
    sites = ([_string(f"{site.span.file}:{site.span.line}: {site.message}")] for site in described.sites)
    outputs = (leaf for name, layout in described.outputs.items() for leaf in _leaves(name, layout))
    parts = [
        f"{prefix}_{thread_pool.RUN}, {prefix}_{thread_pool.WORK}, {prefix}_evofuse_fits, {prefix}_evofuse_image",
        f"{described.arena_bytes}, {described.scratch_bytes}",
        table("buffer", "buffers", slots),
        table("site", "sites", sites),
        named("params", ((name, param.buffer) for name, param in described.params.items())),
        named("outputs", ((name, layout.buffer) for name, layout in outputs)),
        population("last", described.last),
        population("winners", described.winners),
    ]
    fits = " && ".join(f'__builtin_cpu_supports("{name}")' for name in _TESTABLE if name in described.features)
    return "\n".join(
        [
            f"{MARK}, for {described.cpu}. Pass &{prefix}_pipeline to evofuse_open. */",
            "#pragma once\n",
            _runner(),
            f"EVOFUSE_EXTERN int64_t {prefix}_{thread_pool.RUN}(void *, void *, int64_t, int64_t);",
            f"EVOFUSE_EXTERN int64_t {prefix}_{thread_pool.WORK}(void *, void *);",
            f"EVOFUSE_EXTERN const unsigned char {prefix}_evofuse_image[];",
            f"static int {prefix}_evofuse_fits(void) {{ return {fits or 1}; }}\n",
            *tables,
            f"static const evofuse_pipeline {prefix}_pipeline = {{",
            *(f"    {part}," for part in parts),
            "};\n",
        ]
    )
