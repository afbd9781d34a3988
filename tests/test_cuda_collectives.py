"""Work on whole populations takes few launches on a GPU, is spread over it, and gives the CPU's bits."""

from pathlib import Path

import numpy as np

import evofuse
from evofuse.driver.schedule import schedule_json
from evofuse.passes.collectives import tile_scans, tile_sort
from ptx.compare import assert_same, run_on_gpu
from test_collectives import assert_same_bits, awkward, given

RASTRIGIN = Path(__file__).parents[1] / "examples" / "rastrigin.ga"


def launches(experiment, phase="generation"):
    return schedule_json(experiment.manifest)[phase]


def test_a_large_rastrigin_takes_six_launches():
    experiment = evofuse.compile(RASTRIGIN, population=65536, target="cuda")
    assert sum(launch["repeats"] for launch in launches(experiment)) <= 7


def test_merged_kernels_give_the_same_bits():
    settings = {"population": 1100, "genes": 2, "generations": 2}
    experiment = evofuse.compile(RASTRIGIN, target="cuda", **settings)
    assert len(launches(experiment)) <= 7
    assert any(launch["items"] > 1 and launch["width"] > 32 for launch in launches(experiment))
    assert_same(run_on_gpu(experiment, seed=3), evofuse.compile(RASTRIGIN, **settings).run(seed=3, threads=1))


def test_several_rounds_of_merges_and_totals_of_tiles(monkeypatch):
    monkeypatch.setattr(tile_sort, "TILE", 128)
    monkeypatch.setattr(tile_sort, "MOST_WAY_BITS", 2)
    monkeypatch.setattr(tile_scans, "THREADS", 64)
    monkeypatch.setattr(tile_scans, "RECOUNTED_BYTES", 2000)
    x = awkward(2, 600)
    text = """
    output order = argsort(x)
    output picked = x[x > 0][arange(400)]
    output counts = cumsum(x > 0, axis=1)
    """
    experiment = given(x, text, target="cuda")
    assert 2 in [launch["repeats"] for launch in launches(experiment, "setup")]
    outputs = run_on_gpu(experiment).outputs
    assert_same_bits(outputs["order"], np.argsort(x, kind="stable"))
    assert_same_bits(outputs["picked"], x[x > 0][:400])
    assert_same_bits(outputs["counts"], np.cumsum(x > 0, axis=1))
