"""Long genomes stay in registers from the parents' loads to the fitness, and give the CPU's bits."""

import re

import pytest

from evofuse.targets.cuda import registers
from evofuse.targets.cuda.register_plan import RegisterPlan
from ptx.compare import assert_same, run_on_gpu
from support import build, thorough
from test_cuda_examples import EXAMPLES, assemble, compiled

PIPELINE = """
param rate = 0.12
def cost(x):
    return {cost}
pop = ga.init({population}, ga.real({genes}, low=-5.12, high=5.12, dtype={dtype}))
pop = pop |> ga.evaluate_population(minimize=cost)
evolve pop for 2:
    mothers = ga.tournament_select(pop, size=2)
    fathers = ga.tournament_select(pop, size=2)
    pop = ga.{crossover} |> ga.{mutation} |> ga.evaluate_population(minimize=cost)
"""
DEFAULTS = {
    "population": 6,
    "genes": 1000,
    "dtype": "float32",
    "cost": "sum(x * x - 10 * cos(2 * pi * x) + 10)",
    "crossover": "uniform_crossover(mothers, fathers)",
    "mutation": "gaussian_mutate(rate=rate, std=0.05)",
}
NEIGHBOURS = "sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2) + x[0] * x[-1]"
QUICK = {
    "merged": {"genes": 700, "mutation": "gaussian_mutate(rate=0.1, std=0.05)"},
    "neighbours": {"genes": 257, "cost": NEIGHBOURS, "dtype": "float64"},
}
CASES = QUICK | {
    **{
        f"{genes} {dtype}": {"genes": genes, "dtype": dtype}
        for genes in (30, 100, 257, 1000, 4000)
        for dtype in ("float32", "float64")
    },
    "long neighbours": {"cost": NEIGHBOURS},
    "reversed": {"cost": "sum(x * x[::-1]) + sum(x[32:] * x[:-32])"},
    "several sums": {"cost": "-20 * exp(-0.2 * sqrt(mean(x * x))) - exp(mean(cos(2 * pi * x))) + max(x) + std(x)"},
    "running sum": {"genes": 300, "cost": "sum(cumsum(x) ** 2)"},
    "sbx": {"genes": 300, "crossover": "sbx_crossover(mothers, fathers)", "mutation": "polynomial_mutate(rate=0.1)"},
    "blend": {"crossover": "blend_crossover(mothers, fathers)", "mutation": "creep_mutate(rate=0.1, step=0.1)"},
    "two points": {"crossover": "two_point_crossover(mothers, fathers)", "mutation": "uniform_mutate(rate=0.1)"},
    "weighted": {"mutation": "gaussian_mutate(rate=0.1, std=0.05)", "cost": "sum(arange(1000) * abs(x) ** 1.5)"},
    "a block each": {"genes": 20_000, "population": 3},
    "a launch each": {"population": 1030},
    "dense": {"mutation": "gaussian_mutate(rate=0.9, std=0.05)"},
    "never": {"mutation": "gaussian_mutate(rate=0, std=0.05)"},
    "sometimes": {"mutation": "gaussian_mutate(rate=0.01, std=0.05, probability=0.5)"},
}


def pipeline(case, **changes):
    return PIPELINE.format(**DEFAULTS | CASES[case] | changes)


def breeding_kernel(experiment):
    """The PTX of the kernel that makes and evaluates the children."""
    kernels = re.findall(r"\.entry evofuse_step.*?^\}", experiment.artifact.code.decode(), re.S | re.M)
    return max((kernel for kernel in kernels if "shfl.sync" in kernel), key=lambda kernel: kernel.count("fma.rn"))


@pytest.mark.parametrize("case", [pytest.param(case, marks=() if case in QUICK else thorough) for case in CASES])
def test_gives_the_cpus_bits(case, monkeypatch):
    plans = []
    monkeypatch.setattr(registers, "RegisterPlan", lambda *given: plans.append(RegisterPlan(*given)) or plans[-1])
    gpu, cpu = (build(pipeline(case), target=target) for target in ("cuda", "cpu"))
    if case in QUICK:
        scanning = [plan for plan in plans if any(loop.addition for loop in plan.loops.values())]
        assert [(len(plan.written_back), len(plan.merges)) for plan in scanning] == [(1, case == "merged")]
    for rate in (0.12, 0.5):
        assert_same(run_on_gpu(gpu, seed=3, rate=rate), cpu.run(seed=3, rate=rate, threads=1))


@pytest.fixture(scope="module")
def large():
    return compiled(EXAMPLES / "rastrigin.ga", "cuda", population=65_536, genes=1000)


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_large_rastrigin_leaves_half_of_the_occupancy(large, architecture, tmp_path):
    entry = re.match(r"\.entry (\w+)", breeding_kernel(large))[1]
    report = assemble(large, architecture, tmp_path, "--entry", entry)
    assert int(re.search(r"Used (\d+) registers", report)[1]) <= 64
    assert set(re.findall(r"(\d+) bytes stack frame", report)) == {"0"}


def test_large_rastrigin_loads_no_gene_that_it_has_stored(large):
    kernel = breeding_kernel(large)
    code = [(name, re.findall(r"%\w+", rest)) for name, rest in re.findall(r"^\s+([a-z][\w.]+)\s(.*);", kernel, re.M)]
    floats = {register for name, operands in code if name.endswith(".f32") for register in operands}
    loaded = {operands[0] for name, operands in code if name == "ld.global.b32"} & floats
    genes = set(loaded)
    for _ in range(2):  # A value may come from further down, round a loop.
        for name, operands in code:
            if name.startswith(("selp", "fma", "mov")) and genes & {*operands[1:]}:
                genes.add(operands[0])
    stores = [name for name, operands in code if name.startswith("st.") and genes & {*operands}]
    assert {name for name in stores if not name.startswith("st.param")} == {"st.global.b32"}
    assert len(loaded) == 2 * stores.count("st.global.b32") >= 32, "one from each parent, with many in flight"


@thorough
@pytest.mark.parametrize("case", CASES)
def test_a_limit_on_registers_causes_no_spill(case, tmp_path):
    experiment = build(pipeline(case, population=4096), target="cuda")
    for architecture in ("sm_80", "sm_90"):
        assemble(
            experiment, architecture, tmp_path, "--entry", re.match(r"\.entry (\w+)", breeding_kernel(experiment))[1]
        )
