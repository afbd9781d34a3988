"""The loop's state between two generations, as named arrays that say nothing of how the code lays it out.

Populations with one kind of genome share a table of their distinct genomes, in order of first appearance, and each
individual's `row` is a place in that table. The table is named after the first of them. If some are
individuals from before the loop, which `unlike=` must still recognise, `shared/` gives the place of each, or -1.
"""

from collections.abc import Mapping

import numpy as np

from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.archive import READY_FOR
from evofuse_runtime.abi.manifest import ROW, Manifest, PopulationLayout, ValueLayout, fields, stride_of
from evofuse_runtime.devices.device import Device
from evofuse_runtime.errors import UserError
from evofuse_runtime.genomes import kind_of
from evofuse_runtime.genomes.kind import VariableLengthKind
from evofuse_runtime.results.populations import blocks, read_columns, read_genes

State = dict[str, np.ndarray]

LARGE_BYTES = 1 << 28
DEAD_STRETCH = 1 << 16  # Genes.


class ForeignState(UserError):
    """The state does not belong to a program of this shape."""

    def __init__(self, detail: str) -> None:
        super().__init__(
            f"the saved state does not fit this pipeline: {detail}",
            help="a run cannot go on with other sizes or types; start a new one, with `start=` for the best genomes",
        )


class CapacityOverflow(ForeignState):
    def __init__(self) -> None:
        super().__init__("a genome needs more `capacity`")


def _resized(kind: VariableLengthKind, genomes: np.ndarray, length: int) -> np.ndarray:
    if (resized := kind.resized(genomes, length)) is None:
        raise CapacityOverflow
    return resized


def _refit(described: Manifest, state: State) -> State:
    """The state may come from code with another capacity for genomes that grow."""
    changed = State()
    for key, field in (table for family in families(described) for table in tables(family).items()):
        if not isinstance(kind := kind_of(field), VariableLengthKind) or key not in state:
            continue
        changed[key] = _resized(kind, state[key], length := field.shape[0])
        # A variable may hold one such genome.
        for name, buffer in described.carried.items():
            row = state.get(f"carried/{name}")
            if row is not None and described.buffers[buffer].length // 2 == length != len(row) and kind.is_valid(row):
                changed[f"carried/{name}"] = _resized(kind, row[None], length)[0]
    return state | changed


def _pool(layout: PopulationLayout) -> str:
    return fields(layout.genome)[0].buffer


def families(described: Manifest) -> list[dict[str, PopulationLayout]]:
    found: dict[str, dict[str, PopulationLayout]] = {}
    for name, layout in described.populations.items():
        found.setdefault(_pool(layout), {})[name] = layout
    return list(found.values())


def tables(family: Mapping[str, PopulationLayout]) -> dict[str, ValueLayout]:
    name, layout = next(iter(family.items()))
    return {f"genes/{name}/{part}": field for part, field in (layout.genome.parts or {"all": layout.genome}).items()}


def release_dead_rows(device: Device, described: Manifest) -> None:
    """Gives back the memory of long stretches of dead genomes, so that a copy of the living ones needs no more."""
    if described.arena_bytes < LARGE_BYTES:
        return
    parity = int(device.read(manifest.GENERATION)[0]) % 2
    for family in families(described):
        layout = next(iter(family.values()))
        results = [own for own in (described.last, described.winners) if own and _pool(own) == _pool(layout)]
        living = [
            *(read_columns(device, own, parity)[ROW] for own in family.values()),
            *(read_columns(device, own)[ROW] for own in results),
            _pinned_rows(device, described, layout),
        ]
        edges = np.unique(np.concatenate([[-1, layout.capacity], *living]))
        for field in fields(layout.genome):
            stride = stride_of(described, layout, field)
            for gap in np.flatnonzero(np.diff(edges) * stride > DEAD_STRETCH):
                device.forget(field.buffer, int(edges[gap] + 1) * stride, int(edges[gap + 1]) * stride)


def export_state(device: Device, described: Manifest) -> State:
    release_dead_rows(device, described)
    state = {name: device.read(name).copy() for name in (manifest.GENERATION, manifest.STOPPED)}
    parity = int(state[manifest.GENERATION][0]) % 2
    for name, buffer in described.carried.items():
        length = described.buffers[buffer].length // 2
        state[f"carried/{name}"] = device.read(buffer, parity * length, (parity + 1) * length).copy()
    for family in families(described):
        columns = {name: read_columns(device, layout, parity) for name, layout in family.items()}
        rows = np.concatenate([own[ROW] for own in columns.values()])
        distinct = rows[np.sort(np.unique(rows, return_index=True)[1])]
        layout = next(iter(family.values()))
        places = np.full(layout.capacity, -1, np.int64)
        places[distinct] = np.arange(len(distinct))
        if ((shared := places[_pinned_rows(device, described, layout)]) >= 0).any():
            state[f"shared/{next(iter(family))}"] = shared
        for name, own in columns.items():
            state |= {f"population/{name}/{part}": values for part, values in (own | {ROW: places[own[ROW]]}).items()}
        for key, field in tables(family).items():
            state[key] = read_genes(device, field, stride_of(described, layout, field), distinct)
    return state


def import_state(device: Device, described: Manifest, state: State) -> None:
    """After `setup`, which makes all that the loop reads but never changes."""
    state = _refit(described, state)

    def saved(key: str, dtype: str, *shape: int) -> np.ndarray:
        if key not in state:
            raise ForeignState(f"it lacks `{key}`")
        if (values := state[key]).dtype != dtype or values.shape != shape:
            raise ForeignState(f"`{key}` is {values.dtype} of shape {values.shape}, not {dtype} of shape {shape}")
        return values

    parity = int(saved(manifest.GENERATION, "int64", 1)[0]) % 2
    for name, buffer in described.carried.items():
        slot = described.buffers[buffer]
        device.write(buffer, saved(f"carried/{name}", slot.dtype, slot.length // 2), parity * (slot.length // 2))
    for family in families(described):
        places = {name: saved(f"population/{name}/{ROW}", "int64", layout.count) for name, layout in family.items()}
        count, layout = 1 + max(int(own.max()) for own in places.values()), next(iter(family.values()))
        pinned = _pinned_rows(device, described, layout)
        free = np.delete(np.arange(layout.capacity), pinned)[:count]
        if len(free) < count or min(own.min() for own in places.values()) < 0:
            raise ForeignState("an individual has no genome")
        for key, field in tables(family).items():
            genes = saved(key, field.dtype, count, *field.shape).reshape(count, -1)
            _write_genes(device, field, stride_of(described, layout, field), free, genes)
        if (key := f"shared/{next(iter(family))}") in state:
            shared = saved(key, "int64", len(pinned))
            free[shared[shared >= 0]] = pinned[shared >= 0]
        for name, own in family.items():
            for part, buffer in own.columns.items():
                dtype, key = described.buffers[buffer].dtype, f"population/{name}/{part}"
                values = free[places[name]].astype(dtype) if part == ROW else saved(key, dtype, own.count)
                device.write(buffer, values, parity * own.count)
    for name in (manifest.GENERATION, manifest.STOPPED):
        device.write(name, saved(name, "int64", 1))
    if READY_FOR in described.buffers:
        device.write(READY_FOR, -1)


def _write_genes(device: Device, field: ValueLayout, stride: int, rows: np.ndarray, genes: np.ndarray) -> None:
    """Into ascending rows of a pool. The rows between them stay as they are."""
    for block in blocks(genes):
        own, rows = rows[: len(block)], rows[len(block) :]
        first, end = int(own[0]) * stride, (int(own[-1]) + 1) * stride
        stored = np.array(device.read(field.buffer, first, end))
        stored.view(field.dtype).reshape(-1, stride)[own - own[0], field.offset : field.offset + genes.shape[1]] = block
        device.write(field.buffer, stored, first)


def _pinned_rows(device: Device, described: Manifest, layout: PopulationLayout) -> np.ndarray:
    own = (pinned for pinned in described.pinned if _pool(pinned) == _pool(layout))
    return np.concatenate([np.empty(0, np.int32), *(device.read(part.columns[ROW], 0, part.count) for part in own)])
