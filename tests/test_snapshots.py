"""A run keeps the Python function that it began with."""

import sys

import pytest

import evofuse

PIPELINE = """\
pop = ga.init(6, ga.binary(2)) |> ga.evaluate_population(minimize=python("model.py:loss"))
evolve pop for 3:
    pop = ga.mutate(pop) |> ga.evaluate_population(minimize=python("model.py:loss"))
"""
FILES = {
    "model.py": """\
import importlib
from kept_package import units
def loss(x):
    from kept_plain.late import HUNDREDS
    return units() + HUNDREDS + importlib.import_module("kept_named").THOUSANDS + {0} * 10000
""",
    "kept_package/__init__.py": "from .inner import units",
    "kept_package/inner.py": "from . import tens\ndef units():\n    return {0} + tens.TENS",
    "kept_package/tens.py": "TENS = {0}0",
    "kept_plain/late.py": "HUNDREDS = {0}00",
    "kept_named.py": "THOUSANDS = {0}000",
}


def write_model(folder, digit, names=FILES):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(FILES[name].format(digit))


def edited_at_the_start(folder, workers):
    """The fitness values of a run whose files all change once it is ready, before it has made any call."""
    write_model(folder, 1)
    (folder / "p.ga").write_text(PIPELINE)
    with evofuse.compile(folder / "p.ga").session(workers=workers) as session:
        write_model(folder, 2)
        session.setup()
        write_model(folder, 3)
        session.advance()
        return set(session.history.table()["mean"])


@pytest.mark.parametrize("workers", [None, 2])
def test_saving_files_during_a_run_changes_nothing(tmp_path, workers):
    assert edited_at_the_start(tmp_path, workers) == {11111}


def test_the_next_run_of_a_process_sees_each_edited_neighbour(tmp_path):
    write_model(tmp_path, 1)
    (tmp_path / "p.ga").write_text(PIPELINE)
    program = evofuse.compile(tmp_path / "p.ga")
    assert program.run().best.fitness == 11111
    imported = sys.modules["kept_named"]
    assert program.run().best.fitness == 11111 and sys.modules["kept_named"] is imported
    for name, fitness in [("kept_package/tens.py", 11121), ("kept_plain/late.py", 11221), ("kept_named.py", 12221)]:
        write_model(tmp_path, 2, [name])
        assert program.run().best.fitness == fitness
