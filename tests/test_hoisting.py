"""Work that is the same for all individuals, or in all generations, is done once, with the same bits and faults."""

import textwrap

import numpy as np
import pytest

from evofuse.builder.ops import ancestors
from evofuse.driver import pipeline
from evofuse.frontend.program import build_graph
from evofuse.frontend.syntax.nodes import Source
from evofuse.passes.hoist_invariants import hoist_invariants
from evofuse_dialects.mlir import nested_ops
from evofuse_runtime.errors import UserError
from support import build

PIPELINE = """
param k = 3
pop = ga.init(200, ga.real(6, low=0, high=1)) |> ga.evaluate_population(minimize=sum)
first = ga.genomes(pop)

def f(x, G):
{body}

evolve pop for 3:
    G = ga.genomes(pop)
    pop = ga.tournament_select(pop) |> ga.mutate() |> ga.evaluate_population(minimize=lambda x: f(x, G))
"""
# In each of these, the work that can be hoisted has a `tanh`.
COMMON = {
    "reduction": "return norm(x - mean(tanh(G), axis=0))",
    "product": "return sum((tanh(G).T @ G) @ x)",
    "sort": "return x[0] * sort(tanh(G[:, 0]))[k]",
    "loop": """
        t = 0.0
        for row in G:
            t = t * 0.5 + tanh(row[0])
        for gene in x:
            t += gene
        return t""",
    "by a counter": """
        t = 0.0
        for j in range(1, 6, 2):
            for i in range(2):
                t += (x[j] - mean(tanh(G[:, j - i]))) ** 2
        return t""",
    "arrays by a counter": """
        t = 0.0
        for j in range(6):
            column = tanh(G[:, j])
            t += column[int(x[j] * 199)]
        return t""",
    "generator": "return sum(x[j] * max(tanh(G[:, j])) for j in range(6))",
    "changed afterwards": """
        m = mean(tanh(G), axis=0)
        m[int(x[0] * 5)] += x[1]
        return norm(m)""",
    "branches": """
        if x[0] > 0.5:
            return x[1] * sum(tanh(G))
        if k > 2:
            return x[2] + max(tanh(G))
        return x[3]""",
    "while": """
        t = G[0, 0]
        while t < 50:
            t += tanh(t) + 0.1
        return t * x[0]""",
    "checked index": """
        t = 0.0
        for i in range(190):
            t += tanh(G[i + k, 0])
        return t * x[0]""",
}
VARYING = {
    "draws": "return x[0] + sum(tanh(G[:, 0] + rng.normal(size=200)))",
    "written first": """
        m = G[:, 0] * 1
        m[0] = x[0]
        return sum(tanh(m))""",
    "carried by a loop": """
        m = G[:, 0] * 1
        t = 0.0
        for j in range(6):
            t += sum(tanh(m))
            m[j] = x[j]
        return t""",
    "long, in a branch": """
        t = x[0]
        if x[0] > 2:
            s = 0.0
            for i in range(10**7):
                s += sum(tanh(G + i))
            t += s
        return t""",
    "long for all counters, in a branch": """
        t = x[0]
        for j in range(10**6):
            if x[0] > 2 + j:
                t += sum(tanh(G + j))
        return t""",
    "may not end": """
        t = G[0, 0]
        if x[0] > 2:
            while t > -5:
                t = tanh(t)
        return t + x[0]""",
}


def program(body):
    return PIPELINE.format(body=textwrap.indent(textwrap.dedent(body).strip(), "    "))


def places(body):
    """The innermost `ga` op around each `tanh`, after the pass."""
    with pipeline.compiling():
        module = build_graph(Source("test.ga", program(body)), {}).module
        hoist_invariants(module)
        module.operation.verify()
        calls = [op.opview for op in nested_ops(module) if op.name == "kernel.math" and op.opview.function == "tanh"]
        return {next((outer.name for outer in ancestors(op) if outer.name.startswith("ga.")), "setup") for op in calls}


@pytest.mark.parametrize("case", COMMON)
def test_common_work_leaves_the_function(case):
    assert places(COMMON[case]) == {"ga.evolve"}


@pytest.mark.parametrize("case", VARYING)
def test_other_work_stays(case):
    assert places(VARYING[case]) == {"ga.evaluate_population"}


def test_work_that_no_generation_changes_leaves_the_loop():
    assert places("return norm(x - mean(tanh(first), axis=0))") == {"setup"}
    assert places("return norm(x - mean(tanh(first + rng.normal(common=True)), axis=0))") == {"ga.evolve"}


def with_and_without(text, monkeypatch):
    hoisted = build(text)
    monkeypatch.setattr(pipeline, "hoist_invariants", lambda module: None)
    return hoisted, build(text)


def test_the_bits_are_the_same(monkeypatch):
    bodies = [*COMMON.values(), *VARYING.values(), "return norm(x - mean(tanh(first), axis=0))"]
    helpers = [f"def f{n}(x, G):\n{textwrap.indent(textwrap.dedent(b).strip(), '    ')}" for n, b in enumerate(bodies)]
    text = program("return " + " + ".join(f"f{n}(x, G)" for n in range(len(bodies))))
    text = text.replace("def f(", "\n".join([*helpers, "def f("]))
    hoisted, plain = (built.run(seed=2, threads=2) for built in with_and_without(text, monkeypatch))
    assert hoisted.digest == plain.digest
    assert np.array_equal(hoisted.history["mean"], plain.history["mean"])


def test_a_fault_is_met_by_the_same_individual_and_only_if_it_gets_there(monkeypatch):
    body = """
        t = x[0]
        for j in range(4):
            if x[j] > {limit} and j > 1:
                s = 0.0
                for i in range(200):
                    s += tanh(G[i + j * k, 0])
                t += s
        return t"""
    assert places(body.format(limit=0.9)) == {"ga.evolve"}
    build(program(body.format(limit=2))).run(seed=1)
    messages = []
    for built in with_and_without(program(body.format(limit=0.9)), monkeypatch):
        with pytest.raises(UserError) as error:
            built.run(seed=1, threads=1)
        messages.append(str(error.value))
    assert messages[0] == messages[1]
    assert "200" in messages[0]
