"""The compile cache spares every compile that it can, and is never stale."""

import os

import numpy as np
import pytest

import evofuse
from evofuse.driver import cache, pipeline
from evofuse_runtime.errors import UserError

SOURCE = """\
from parts import twice
param n = 2
param scale = 1.5
param derived = scale * 2
param table = path("table.csv")
param same = table
output values = twice(sum(data.csv(same)["x"])) * derived + sum(ones(n))
output sized = zeros(data.array("size.csv")[0])
"""


@pytest.fixture
def compiles(monkeypatch, tmp_path):
    """A list with an entry for each compile, in a working folder with a small pipeline and an empty cache."""
    calls, compile_source = [], pipeline.compile_source
    monkeypatch.setattr(pipeline, "compile_source", lambda *given: calls.append(given) or compile_source(*given))
    monkeypatch.setenv("EVOFUSE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    files = {"main.ga": SOURCE, "parts.ga": "def twice(x):\n    return 2 * x\n", "table.csv": "x\n1.0\n2\n"}
    for name, text in (files | {"size.csv": "2\n9\n"}).items():
        (tmp_path / name).write_text(text)
    return calls


def value(**params):
    return evofuse.compile("main.ga", **params).run().outputs["values"]


def test_numbers_and_data_of_the_same_shape_compile_nothing(compiles, tmp_path):
    assert value(scale=1) == 14
    assert value() == 20
    (tmp_path / "other.csv").write_text("note;x\na;2,5\nb;7,5\n")
    assert value(table="other.csv") == 62
    assert value(table=np.array([(4.0,), (1.0,)], [("x", float)])) == 32
    (tmp_path / "table.csv").write_text("x\n5.0\n2\n")
    assert value() == 44
    assert len(compiles) == 1


def test_other_params_have_entries_of_their_own(compiles, tmp_path):
    (tmp_path / "other.csv").write_text("x\n2.5\n7.5\n")
    for _ in range(2):
        assert [value(derived=1.0), value(), value(n=3), value(same="other.csv")] == [8, 20, 21, 62]
    assert len(compiles) == 4


def test_no_change_goes_unnoticed(compiles, tmp_path, monkeypatch):
    assert value() == 20
    (tmp_path / "parts.ga").write_text("def twice(x):\n    return 4 * x\n")
    assert value() == 38
    (tmp_path / "table.csv").write_text("x\n1.0\n2\n3\n")
    assert value() == 74
    (tmp_path / "size.csv").write_text("3\n9\n")
    assert evofuse.compile("main.ga").run().outputs["sized"].shape == (3,)
    monkeypatch.setattr(cache, "host_features", frozenset)
    assert (value(), len(compiles)) == (74, 5)
    (tmp_path / "table.csv").unlink()
    with pytest.raises(UserError, match=r"main\.ga:7.*table\.csv"):
        value()


def test_a_change_to_evofuse_itself_is_noticed(tmp_path, monkeypatch):
    (module := tmp_path / "deep" / "module.py").parent.mkdir()
    module.write_text("one")
    monkeypatch.setattr(cache, "_folder_of", lambda package: str(tmp_path))
    before = cache._installation.__wrapped__()
    os.utime(module, ns=(1, 1))
    assert cache._installation.__wrapped__() != before


def test_a_program_keeps_its_files_when_the_working_folder_changes(compiles, tmp_path, monkeypatch):
    (tmp_path / "other.csv").write_text("x\n2.5\n7.5\n")
    program = evofuse.compile("main.ga", table="other.csv")
    monkeypatch.chdir(tmp_path / "cache")
    assert program.run(n=3).outputs["values"] == 63


def test_a_damaged_or_unwritable_cache_costs_only_time(compiles, tmp_path, monkeypatch):
    value()
    (entry,) = (tmp_path / "cache" / "programs").iterdir()
    entry.write_bytes(entry.read_bytes()[:-30])
    assert (value(), value(), len(compiles)) == (20, 20, 2)
    monkeypatch.setenv("EVOFUSE_CACHE", str(tmp_path / "main.ga" / "cache"))
    assert value() == 20


def test_the_least_recently_used_entries_go_first(compiles, monkeypatch):
    monkeypatch.setattr(cache, "MAX_FILES", 2)
    for number in (1, 2, 1, 3, 1, 2):
        evofuse.compile(f"output x = {number}")
    assert [source.text[-1] for source, *_ in compiles] == ["1", "2", "3", "2"]
