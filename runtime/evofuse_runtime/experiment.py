"""Running a compiled experiment."""

import os
import time
from contextlib import closing

import numpy as np

from evofuse_runtime import manifest, results
from evofuse_runtime.artifact import Artifact
from evofuse_runtime.cpu import CpuDevice
from evofuse_runtime.device import Device
from evofuse_runtime.errors import UserError


def open_device(artifact: Artifact, threads: int) -> Device:
    if artifact.manifest.target == "cuda":
        from evofuse_runtime.cuda import CudaDevice

        return CudaDevice(artifact)
    return CpuDevice(artifact, threads)


class Experiment:
    def __init__(self, artifact: Artifact) -> None:
        self.artifact = artifact
        self.manifest = artifact.manifest

    def run(self, seed: int = 0, threads: int | None = None) -> results.Result:
        described = self.manifest
        with closing(open_device(self.artifact, threads or len(os.sched_getaffinity(0)))) as device:
            for name, values in self.artifact.arrays.items():
                device.write(name, values)
            for param in described.params.values():
                if param.buffer:
                    device.write(param.buffer, param.default if param.value is None else param.value)
            device.write(manifest.SEED, seed)
            began = time.perf_counter()
            self._run(device, "setup")
            limit, done, rows = int(device.read(manifest.LIMIT)[0]), 0, [self._history(device, 0, 0)]
            while done != limit and not device.read(manifest.STOPPED)[0]:
                self._run(
                    device,
                    "step",
                    done + manifest.HISTORY_ROWS if limit < 0 else min(done + manifest.HISTORY_ROWS, limit),
                )
                rows.append(self._history(device, done + 1, done := int(device.read(manifest.GENERATION)[0])))
            self._run(device, "finish")
            winners = results.read_individuals(device, described.winners) if described.winners else []
            several = bool(described.winners and len(described.winners.directions) > 1)
            return results.Result(
                generations=done,
                evaluations=int(device.read(manifest.EVALUATIONS)[0]),
                stopped_by="condition" if device.read(manifest.STOPPED)[0] else "generations",
                best=winners[0] if winners and not several else None,
                front=winners if several else None,
                outputs={name: results.read_value(device, form) for name, form in described.outputs.items()},
                history=dict(zip(described.columns, np.concatenate(rows).T, strict=True)),
                seconds=time.perf_counter() - began,
                digest=results.digest(device, described.last),
            )

    def _run(self, device: Device, phase: str, last_generation: int = 0) -> None:
        device.run(phase, last_generation)
        fault = device.read(manifest.FAULT)
        if fault[0] > 0:
            site = self.manifest.sites[fault[0] - 1]
            raise UserError(
                site.message.replace("{}", f"{fault[2:].view(np.float64)[0]:.15g}"), site.span, site.help or None
            )

    def _history(self, device: Device, first: int, last: int) -> np.ndarray:
        if not self.manifest.columns:
            return np.empty((0, 0))
        return device.read(manifest.HISTORY).reshape(manifest.HISTORY_ROWS, -1)[
            np.arange(first, last + 1) % manifest.HISTORY_ROWS
        ]
