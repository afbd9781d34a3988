"""The time that examples/arm.ga takes, on one thread, to reach the QD score that pyribs ends with."""

import json
from pathlib import Path

import numpy as np

import evofuse
from benchmarks.inputs import EXAMPLES
from benchmarks.trial import Sample, Trial

SEEDS = 10  # The generations needed differ by up to half between seeds.
MOST_GENERATIONS = 4000


def to_score(algorithm: str, score_file: str) -> Trial:
    target = json.loads(Path(score_file).read_text())
    program = evofuse.compile(EXAMPLES / "arm.ga", algorithm=algorithm, generations=MOST_GENERATIONS)

    def generations_needed(seed: int) -> int:
        reached = program.run(seed=seed, threads=1).history["qd_score"] >= target
        if not reached.any():
            raise RuntimeError(f"no QD score of {target:.0f} in {MOST_GENERATIONS} generations")
        return int(np.argmax(reached))

    runs = [program.with_params({"generations": generations_needed(seed)}) for seed in range(SEEDS)]

    def trial() -> Sample:
        results = [run.run(seed=seed, threads=1) for seed, run in enumerate(runs)]
        return Sample(SEEDS, min(r.archive.qd_score for r in results), sum(r.seconds for r in results))

    return trial
