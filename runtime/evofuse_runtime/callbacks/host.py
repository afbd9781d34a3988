"""Answering a device that has paused for a Python function."""

import hashlib
import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.artifact import Artifact
from evofuse_runtime.abi.manifest import HostCall, ValueLayout, current_value, fields
from evofuse_runtime.callbacks import functions
from evofuse_runtime.callbacks.evaluators import Evaluator, Processes
from evofuse_runtime.callbacks.tasks import Rows, Stopped, Task
from evofuse_runtime.devices.device import Device
from evofuse_runtime.errors import UserError
from evofuse_runtime.genomes import kind_of

CACHE_BYTES = 256 << 20  # For each function. Past this, the oldest half is forgotten.
ENTRY_BYTES = 200  # What Python needs to keep an entry, beyond its answer.


def with_snapshots(artifact: Artifact) -> Artifact:
    """Whoever runs it then calls the functions as they are now, whatever becomes of their files."""
    snapshots = dict(artifact.snapshots)
    for name in {call.param for call in artifact.manifest.calls} - snapshots.keys():
        if (reference := current_value(artifact.manifest.params[name])) not in (None, functions.PASSED):
            with suppress(UserError):  # The first call reports a missing file. Ask and tell needs none.
                snapshots[name] = functions.snapshot(reference)
    return replace(artifact, snapshots=snapshots)


class Host:
    """One for each session. `workers` is a number of processes, or an evaluator that belongs to the caller."""

    def __init__(self, artifact: Artifact, workers: int | Evaluator | None) -> None:
        self.owns_evaluator = not isinstance(workers, Evaluator)
        if not isinstance(workers, Evaluator):
            workers = Processes(workers) if workers and workers > 1 else Evaluator()
        self.evaluator = workers
        self.functions = {name: current_value(param) for name, param in artifact.manifest.params.items()}
        self.functions |= with_snapshots(artifact).snapshots | artifact.functions
        self.tasks: dict[int, Task] = {}
        self.caches: dict[str, dict[bytes, bytes]] = {}
        self.given = 0  # The individuals that answers were asked for.

    def close(self) -> None:
        if self.owns_evaluator:
            self.evaluator.close()

    def answer(self, device: Device, calls: tuple[HostCall, ...], stopped: Stopped, moment: str) -> None:
        number = int(device.read(manifest.ASKED)[0]) - 1
        call = calls[number]
        if number not in self.tasks or self.tasks[number].call is not call:
            self.tasks[number] = Task(call, self.functions[call.param])
        layouts = [field for argument in call.arguments for field in fields(argument)]
        genes = _read_rows(device, layouts, call.count)
        wanted = np.flatnonzero(device.read(call.where)) if call.where else None
        if wanted is not None:
            if not len(wanted):
                return
            genes = [rows[wanted] for rows in genes]
        self.given += len(genes[0])
        try:
            if call.cache:
                answers = self._through_cache(self.tasks[number], genes, _keys(layouts, genes), stopped)
            else:
                answers = self.evaluator.evaluate(self.tasks[number], genes, stopped)
        except UserError as error:
            error.span = error.span or call.span
            error.notes.append(f"this happened {moment}")
            raise
        if answers is None:
            device.interrupt()
            return
        if wanted is not None:
            answers = [_scattered(rows, wanted, call.count) for rows in answers]
        _write_rows(device, fields(call.answer), answers)

    def _through_cache(self, task: Task, genes: Rows, keys: list[bytes], stopped: Stopped) -> Rows | None:
        layouts = fields(task.call.answer)
        record = np.dtype([(f"f{number}", layout.dtype, layout.shape) for number, layout in enumerate(layouts)])
        shapes = [(layout.kind, layout.shape) for argument in task.call.arguments for layout in fields(argument)]
        known = self.caches.setdefault(f"{task.call.param} {shapes} {record}", {})
        if len(known) * (ENTRY_BYTES + record.itemsize) > CACHE_BYTES:
            for key in list(known)[: math.ceil(len(known) / 2)]:
                del known[key]
        if new := {key: index for index, key in enumerate(keys) if key not in known}:
            answers = self.evaluator.evaluate(task, [rows[list(new.values())] for rows in genes], stopped)
            if answers is None:
                return None
            table = np.empty(len(new), record)
            for number, values in enumerate(answers):
                table[f"f{number}"] = values
            known.update(zip(new, (row.tobytes() for row in table), strict=True))
        everyone = np.frombuffer(b"".join(known[key] for key in keys), record)
        return [everyone[f"f{number}"] for number in range(len(layouts))]


def _read_rows(device: Device, layouts: list[ValueLayout], count: int) -> Rows:
    tables = {name: device.read(name).reshape(count, -1) for name in {layout.buffer for layout in layouts}}
    return [
        np.ascontiguousarray(tables[layout.buffer][:, layout.offset : layout.offset + math.prod(layout.shape)])
        .view(layout.dtype)
        .reshape(count, *layout.shape)
        for layout in layouts
    ]


def _scattered(rows: np.ndarray, places: np.ndarray, count: int) -> np.ndarray:
    table = np.zeros((count, *rows.shape[1:]), rows.dtype)
    table[places] = rows
    return table


def _write_rows(device: Device, layouts: list[ValueLayout], answers: Rows) -> None:
    """The fields that share a buffer come in the order of their offsets."""
    tables: dict[str, Rows] = {}
    for layout, values in zip(layouts, answers, strict=True):
        tables.setdefault(layout.buffer, []).append(values.reshape(len(values), -1))
    for name, columns in tables.items():
        device.write(name, np.concatenate(columns, axis=1))


def _keys(layouts: list[ValueLayout], genes: Rows) -> list[bytes]:
    def key(index: int) -> bytes:
        hashed = hashlib.sha256()
        for layout, rows in zip(layouts, genes, strict=True):
            hashed.update(kind_of(layout).used(rows[index]).tobytes())
        return hashed.digest()

    return [key(index) for index in range(len(genes[0]))]
