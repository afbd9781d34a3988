"""One seed gives one result, however the program is compiled and run."""

import math
import platform
from pathlib import Path

import pytest

from evofuse_runtime.devices.processor import host_features
from support import build

EXAMPLES = Path(__file__).parents[1] / "examples"
NARROWER = ["x86-64-v3"] if platform.machine() == "x86_64" and "avx512f" in host_features() else []

# No size is a multiple of any vector's width, and each has enough work for threads to share.
CASES = {
    "racing": {"population": 37, "generations": 6, "steps": 500},
    "rastrigin": {"population": 211, "genes": 333, "generations": 8},
    "cartpole": {"population": 93, "generations": 4, "steps": 150},
}


def example(name, **options):
    file = EXAMPLES / f"{name}.ga"
    return build(file.read_text(), file=file, **CASES[name], **options)


@pytest.mark.parametrize("name", CASES)
def test_threads_widths_and_fusion_change_nothing(name):
    program = example(name)
    first = program.run(seed=5, threads=1)
    variants = [example(name, fuse=False), *(example(name, cpu=cpu) for cpu in NARROWER)]
    for result in [
        program.run(seed=5, threads=2),
        program.run(seed=5, threads=7),
        *(each.run(seed=5) for each in variants),
    ]:
        assert result.digest == first.digest
        assert result.history["mean"].tobytes() == first.history["mean"].tobytes()
    assert program.run(seed=6, threads=1).digest != first.digest


WALKS = """
def total(genes):
    if genes[0] % 5 == 0:
        return -7.0
    seen = zeros(4)
    for k in range(3):
        wave, steps, length = genes[k] / 7, 0, genes[k] % 400
        while steps < length:
            wave = sqrt(wave + 2) / (1 + wave) + 0.125 * (steps & 3)
            steps += 1
        seen[k] += steps + wave
    return sum(seen) + genes[1]

pop = ga.init(203, ga.integer(3, low=1, high=100000))
output genes = ga.genomes(pop)
output totals = ga.fitness(ga.evaluate_population(pop, minimize=total))
"""


def test_refilled_lanes_compute_what_python_does():
    program = build(WALKS)
    assert any("refilled" in launch.strategy for launch in program.manifest.launches["setup"])

    def total(genes):
        seen = []
        for gene in genes:
            wave = gene / 7
            for step in range(gene % 400):
                wave = math.sqrt(wave + 2) / (1 + wave) + 0.125 * (step & 3)
            seen.append(gene % 400 + wave)
        return -7.0 if genes[0] % 5 == 0 else sum(seen) + genes[1]

    for threads in (1, 3):
        outputs = program.run(threads=threads).outputs
        assert list(outputs["totals"]) == [total(genes) for genes in outputs["genes"]]
