"""The reference of operators, which is generated from their declarations."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from evofuse.driver import pipeline
from evofuse.frontend.syntax.nodes import Source
from evofuse.tools import reference
from evofuse.tools.cli import app
from evofuse_dialects.ga import GA

SECTIONS = reference.sections()
GENOMES = {
    "real": "ga.real(4, low=0, high=1)",
    "mlp": "nn.mlp([2, 1])",
    "binary": "ga.binary(4)",
    "permutation": "ga.permutation(4)",
}


@pytest.mark.parametrize(("option", "page"), [("--markdown", "docs/operators.md"), ("--library", "docs/library.md")])
def test_the_page_is_current(option, page):
    written = (Path(__file__).parents[1] / page).read_text("utf-8")
    assert written == ops(option).stdout, f"run `evofuse ops {option} > {page}`"


def test_every_entry_has_a_description_and_an_example():
    entries = [entry for section in SECTIONS.values() for entry in section]
    assert [entry.name for entry in entries if not entry.paragraphs or f"{entry.name}(" not in entry.example] == []


@pytest.mark.parametrize("entry", SECTIONS["Crossover"] + SECTIONS["Mutation"], ids=lambda entry: entry.name)
def test_the_example_of_a_crossover_or_mutation_is_accepted(entry):
    kind = next(op.suits[0] for op in GA.operations if entry.name == op.OPERATION_NAME)
    pop = f"pop = ga.init(4, {GENOMES[kind]}) |> ga.evaluate_population(minimize=sum)"
    pipeline.check(Source("test.ga", f"{pop}\nmothers, fathers, children = pop, pop, pop\n{entry.example}\n"), {})


def ops(*arguments):
    return CliRunner().invoke(app, ["ops", *arguments])


def test_the_command_lists_every_operator_and_describes_one():
    listed = ops().stdout.split()
    assert all(entry["name"] in listed for entry in json.loads(ops("--json").stdout)["operators"])
    text = ops("sbx_crossover").stdout
    assert text.startswith('ga.sbx_crossover(mothers, fathers, eta=20.0, probability=1.0, children=1, field="")')
    assert "`probability` from 0 to 1" in text
    assert "Genomes: real, mlp." in text


def test_a_misspelt_name_gets_a_suggestion():
    answer = ops("gausian_mutate")
    assert answer.exit_code == 2
    assert "`gaussian_mutate`" in answer.stderr
