import numpy as np
import pytest
from scipy import stats

from evofuse.builder.ops import U64
from evofuse.builder.random import philox
from evofuse.builder.scalar import Scalar
from evofuse.driver.pipeline import compiling
from support import build, run


def test_philox_gives_the_known_answers(public_data):
    lines = [line.split() for line in (public_data / "rng/kat_vectors").read_text().splitlines()]
    cases = [[int(word, 16) for word in line[2:]] for line in lines if line[:2] == ["philox4x32", "10"]]
    assert cases
    with compiling():
        for case in cases:
            assert [word.constant for word in philox(case[:4], Scalar(case[4] | case[5] << 32, U64))] == case[6:]


def plain_philox(counter, key):
    a, b, c, d = counter
    low, high = key % 2**32, key >> 32
    for _ in range(10):
        (first_high, first_low), (second_high, second_low) = (
            divmod(a * 0xD2511F53, 2**32),
            divmod(c * 0xCD9E8D57, 2**32),
        )
        a, b, c, d = second_high ^ b ^ low, second_low, first_high ^ d ^ high, first_low
        low, high = (low + 0x9E3779B9) % 2**32, (high + 0xBB67AE85) % 2**32
    return a, b, c, d


def splitmix(state):
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ state >> shift) * factor % 2**64
    return state ^ state >> 31


def test_compiled_draws_are_philox():
    draws = run("output draws = rng.uniform(size=100)", seed=77).outputs["draws"]
    key = splitmix(splitmix(77 + 0x9E3779B97F4A7C15))
    words = [plain_philox((j, 0, 0, 0), key) for j in range(50)]
    assert list(draws) == [((call[i] << 32 | call[i + 1]) >> 12) / 2**52 for i in (0, 2) for call in words]


@pytest.mark.parametrize(("genes", "dtype"), [(5, "float64"), (45, "float32"), (301, "float32"), (301, "float64")])
def test_every_way_to_draw_mutations_has_the_same_distribution(genes, dtype):
    """The length and the rate choose between a word for each gene, bit slices, and skipping from hit to hit."""
    rates, count = [0, 0.004, 0.12, 0.29, 0.5, 0.93, 1], 90_000 // genes
    outputs = run(
        f"""
        zero = ga.init({count}, ga.real({genes}, low=-99, high=99, dtype={dtype})) |> ga.map(lambda x: 0 * x)
        param unknown = 0.0
        def mutated(rate):
            return ga.genomes(ga.gaussian_mutate(zero, rate=rate + unknown, std=2))
        rates = {rates}
        all_noise = zeros((len(rates), {count}, {genes}))
        for i in range(len(rates)):
            all_noise[i] = mutated(rates[i])
        output noise = all_noise
        """
    ).outputs
    for rate, noise in zip(rates, outputs["noise"], strict=True):
        hits = noise != 0
        if rate in (0, 1):
            assert hits.sum() == pytest.approx(rate * hits.size, abs=rate)
            continue
        assert stats.binomtest(int(hits.sum()), hits.size, rate).pvalue > 1e-4
        assert stats.chisquare(hits.sum(axis=0)).pvalue > 1e-4
        assert abs(np.corrcoef(hits[:, 1:].ravel(), hits[:, :-1].ravel())[0, 1]) < 0.02
        assert stats.kstest(noise[hits] / 2, "norm").pvalue > 1e-4


def test_a_draw_with_a_key_depends_only_on_that_and_the_seed():
    program = build("""
        def draw(key):
            return rng.normal(size=4, key=key)
        pop = ga.init(2, ga.real(4, low=-9, high=9)) |> ga.evaluate_population(minimize=lambda x: draw(3)[1])
        late = zeros(4)
        evolve pop for 3:
            late = rng.normal(size=4, key=generation)
        output late = late
        output looped = [draw(key) for key in range(50)]
    """)
    first, second = program.run(seed=0), program.run(seed=1)
    np.testing.assert_array_equal(first.outputs["late"], first.outputs["looped"][3])
    assert first.best.fitness == first.outputs["late"][1]
    assert len(np.unique([first.outputs["looped"], second.outputs["looped"]])) == 400
