"""A genome is the same thing in a Python function and in a result. Callbacks stop a run only on purpose."""

import itertools
import pickle

import numpy as np
import pytest

import evofuse
from evofuse_runtime.genomes.bits import counting

SEARCH = """
param f = python({options})
pop = ga.init(12, {genome}) |> ga.evaluate_population(minimize=f)
evolve pop for 8:
    children = ga.tournament_select(pop) |> ga.mutate() |> ga.evaluate_population(minimize=f)
    pop = ga.concat(pop, children) |> ga.nsga2_select(count=12)
"""
X, Y, W = [1, 1, 0, 1], [1, 0, 0, 1], np.array([2.0, 3.0, 5.0, 7.0])


def search(genome, options=""):
    return evofuse.compile(SEARCH.format(genome=genome, options=options))


COUNTS = (
    "x[0] + x[1]; x @ x; x - y; -x; x + y; x[1:] + x[:-1]; sum(x); x.sum(); x.dot(y); np.dot(x, y); x[2] - x[0]; "
    "-x[0]; np.exp(x); x**2 * 200; x * W; [a + b for a, b in zip(x, y)]; np.concatenate([x, y]) + np.append(y, x); "
    "(x & y) + x; x * y + x; np.outer(x, y) @ x; np.einsum('i,i', x, y); x.reshape(2, 2) @ y.reshape(2, 2); "
    "x.copy() + x; np.roll(x, 1) + x; x[0] + y; np.cumsum(x); x.mean(); np.convolve(x, y); W[1] * x[0]; "
    "x[0] == x[1]; x[2] < x[0]; max(x); W[x[0]]; {1: 5}[x[0]]; np.array([x[0], 2.5]); np.array([x[0], 2]); "
    "float(x[0]); int(x[0]); 1 - x[0]; x[0] << 3; 3 * x[0]; np.sum([x[0], x[1]]); y + x[0]; x[0].item(); "
    "x.reshape(2, 2)[0, 0] + x[1]; (x[0] ^ x[2]) + x[1]; [5, 6][x[0]]; x.astype(float) / 2; "
    "divmod(x[0], 2); np.True_ + x[0]; np.pad(x, 1) + np.pad(y, 1); np.diag(x) + np.diag(y); sum(x[::-2]); "
    "np.triu(np.outer(x, y)) @ np.tril(np.outer(x, y)); np.column_stack([x, y]).T @ np.column_stack([x, y])"
)


@pytest.mark.parametrize("text", COUNTS.split("; "))
def test_bits_count_as_integers_do(text):
    bits = pickle.loads(pickle.dumps({"x": counting(np.array(X, bool)), "y": counting(np.array(Y, bool))}))
    wanted = eval(text, {"x": np.array(X), "y": np.array(Y), "np": np, "W": W})
    assert np.array_equal(np.asarray(eval(text, bits | {"np": np, "W": W}), float), wanted)


MASKS = (
    "W[x]; W[~x]; np.eye(4)[:, x]; W[x & ~y]; W[x ^ y]; W[x * y]; W[x == y]; W[[x[i] for i in range(4)]]; "
    "W[np.array(list(x))]; bool(~x[0]); bool(~x[2]); bool(~(x[0] & x[1])); np.where(x, W, 0); np.flatnonzero(x); "
    "W.sum(where=x); x.any(); (W.astype('f4') * x).dtype; (W.astype('f4') * x[0]).dtype; x.tolist(); "
    "(np.float32(2) * x[0]).dtype; type(np.zeros_like(x, float))"
)


@pytest.mark.parametrize("text", MASKS.split("; "))
def test_bits_mask_as_booleans_do(text):
    plain = {"x": np.array(X, bool), "y": np.array(Y, bool), "np": np, "W": W}
    assert np.array_equal(eval(text, {name: counting(value) for name, value in plain.items()}), eval(text, plain))


def test_bits_count_in_calls_batches_workers_and_results():
    def pair(x):
        return -(x[..., 0] + x[..., 1])

    single, batched = search("ga.binary(3)"), search("ga.binary(3)", "batch=True")
    with batched.ask_tell() as asked:
        while not asked.done:
            asked.tell(pair(asked.ask()))
    for result in (single.run(f=lambda x: -(x[0] + x[1])), batched.run(f=pair, workers=2), asked.result):
        assert result.best.fitness == pair(result.best.genome) == pair(result.population.table()).min() == -2


def test_integers_are_int64_everywhere(tmp_path):
    result = search("ga.integer(3, low=1900, high=2000)").run(f=lambda x: x[0] * x[1] * x[2], out=tmp_path / "run")
    stored, last = np.load(tmp_path / "run" / "best.npy"), result.population
    assert {each.dtype.name for each in (result.best.genome, stored, last.table(), last.genome(0))} == {"int64"}
    assert result.best.fitness == stored[0] * stored[1] * stored[2] > 2**32


def test_a_front_holds_each_genome_once(tmp_path):
    result = search("ga.integer(1, low=0, high=2)", "objectives=2").run(f=lambda x: (x[0], -x[0]), out=tmp_path / "run")
    assert sorted(one.genome[0] for one in result.front) == sorted(np.load(tmp_path / "run" / "front.npy")) == [0, 1, 2]


def test_a_callback_stops_a_run_only_on_purpose():
    def halt(session):
        if session.generation == 3:
            raise StopIteration

    def says_so(session):
        if session.generation == 3:
            return True

    redrawn, flag = itertools.cycle([True, None]), iter([False, False, True])
    last_generations = {
        halt: 3,
        says_so: 3,
        lambda session: session.generation >= 1: 1,
        lambda session: session.generation >= 1 and bool(session): 1,
        lambda _: next(flag): 3,
        lambda _: next(redrawn): 8,  # As a progress bar's `update` does.
        lambda _: (next(redrawn), None): 8,
    }
    program = search("ga.binary(3)")
    assert {each: program.run(f=sum, callback=each).generations for each in last_generations} == last_generations
