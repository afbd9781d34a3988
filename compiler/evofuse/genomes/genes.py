"""How the genes of a field are stored, and what is known about them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I64, DType
from evofuse.genomes.network import copy_used
from evofuse_dialects.ga.types import Field, Genome
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi.manifest import ValueLayout


def wide_dtype(field: Field) -> DType:
    """The dtype in which users' functions see the genes."""
    return I64 if np.dtype(field.dtype).kind == "i" else np.dtype(field.dtype)


def stored_genes(field: Field, memref: ir.Value) -> Buffer:
    """A memref of valid genes."""
    dtype, possible = np.dtype(field.dtype), (*field.low, *field.high, *field.values)
    return Buffer(memref, dtype, (int(min(possible)), int(max(possible))) if dtype.kind == "i" and possible else None)


def store_genes(field: Field, row: Buffer, genes: Array) -> None:
    """Of a NEAT network, only the part that is used."""
    if field.kind == "neat":
        copy_used(genes.__getitem__, row)
    else:
        Array.over(row, writable=True).assign(genes)


def network_settings(field: Field) -> dict[str, Any]:
    """What an exported NEAT network says of its kind."""
    sizes = dict(zip(("inputs", "outputs"), field.layers, strict=True))
    return sizes | {"activation": field.activation, "output": field.output, "recurrent": field.recurrent}


def form_of(genome: Genome, buffers: Sequence[str], dtype: Callable[[Field], DType]) -> ValueLayout:
    """How the runtime reads one genome, from a buffer for each field."""

    def part(field: Field, buffer: str) -> ValueLayout:
        if field.kind == "neat":
            return ValueLayout("neat", buffer, dtype(field).name, (field.length,), network=network_settings(field))
        network = {"layers": list(field.layers), "activation": field.activation, "output": field.output}
        layers = network if field.kind == "mlp" else {}
        kind = "choice" if field.labels else "text" if field.kind == "text" else "array"
        return ValueLayout(
            kind,
            buffer,
            dtype(field).name,
            () if field.scalar else (field.length,),
            labels=field.labels,
            network=layers,
        )

    parts = {field.name: part(field, buffer) for field, buffer in zip(genome.fields, buffers, strict=True)}
    return ValueLayout("record", parts=parts) if genome.is_record else parts[""]
