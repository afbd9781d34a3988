"""examples/arm.ga with pyribs, on a batched NumPy function. MAP-Elites has one emitter, which is its quickest form.

Of the steps from 0.003 to 0.1, `iso_sigma` is the one that ends highest. Bounds would only slow it, so it has none.
"""

import json
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from ribs.archives import GridArchive
from ribs.emitters import EvolutionStrategyEmitter, IsoLineEmitter
from ribs.schedulers import Scheduler
from threadpoolctl import threadpool_limits

from benchmarks.trial import Sample, Trial

EMITTERS, BATCH, CELLS = 15, 36, (100, 100)


def arm(angles: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    headings = np.cumsum(angles, axis=1)
    hands = np.stack([np.cos(headings).sum(axis=1), np.sin(headings).sum(axis=1)], axis=1)
    return 1 - angles.var(axis=1), hands


def scheduler(algorithm: str, joints: int, seed: int) -> Scheduler:
    def grid(**more: Any) -> GridArchive:
        ranges = [(-joints, joints)] * 2
        return GridArchive(solution_dim=joints, dims=CELLS, ranges=ranges, dtype=np.float32, seed=seed, **more)

    straight = np.zeros(joints)
    if algorithm != "cma-mae":
        archive = grid()
        emitter = IsoLineEmitter(archive, x0=straight, iso_sigma=0.02, batch_size=EMITTERS * BATCH, seed=seed)
        return Scheduler(archive, [emitter])
    archive = grid(learning_rate=0.01, threshold_min=0)
    settings: dict[str, Any] = {"ranker": "imp", "selection_rule": "mu", "restart_rule": "basic", "batch_size": BATCH}
    emitters = [
        EvolutionStrategyEmitter(archive, x0=straight, sigma0=0.2, seed=seed * EMITTERS + one, **settings)
        for one in range(EMITTERS)
    ]
    return Scheduler(archive, emitters, result_archive=grid())


def whole_run(algorithm: str, generations: int, joints: int = 100) -> Trial:
    def trial() -> Sample:
        plan = scheduler(algorithm, joints, seed=0)
        with threadpool_limits(1):
            began = perf_counter()
            for _ in range(generations):
                plan.tell(*arm(plan.ask()))
            return Sample(1, float(plan.result_archive.stats.qd_score), perf_counter() - began)

    return trial


def save_score(file: str, **settings: Any) -> None:
    Path(file).write_text(json.dumps(whole_run(**settings)().reached))
