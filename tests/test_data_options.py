"""No row is dropped or reinterpreted on a guess: a table shows its layout, or an option states it."""

import csv
import gzip
import hashlib
import io
import json
import random
import shutil
import tracemalloc
import warnings

import numpy as np
import pytest
from typer.testing import CliRunner

import evofuse
from evofuse.driver import pipeline
from evofuse.tools.cli import app
from evofuse_runtime import data
from evofuse_runtime.abi.manifest import Manifest
from evofuse_runtime.data import files, table
from evofuse_runtime.errors import UserError
from evofuse_runtime.store import evx


@pytest.fixture
def read(tmp_path):
    def read(text, column=None, name="table.csv", **options):
        """A column of `data.csv`, or without one `data.array`."""
        (path := tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        if column is None:
            return data.read("array", path, **options)["values"].tolist()
        return data.read("csv", path, [column], **options)[column].tolist()

    return read


@pytest.mark.parametrize(
    ("text", "column", "expected"),
    [
        ('item,n\n"# 10 screw",1\nbolt,2', "n", [1, 2]),
        ("x,y\n#y,x\n1,2\n3,4", "x", [1, 3]),
        ("Stock, in May\n# x,y\n1,2\n3,4", "x", [1, 3]),
        ('item,n\n# 5" nails, "long\nnut,1\n"two\n# lines",2\n# the end', "n", [1, 2]),
        ("colour,n\n#ff0000,1\n# two more\n#00ff00,2\n#0000ff,3", "n", [1, 2, 3]),
        ("x y\n1 2\n# 3 4\n5 6", "y", [2, 6]),
        ('x,y\n1,2\n"",""\n3,4', "y", [2, 4]),
        ("y\n1\n\n  \n2\n", "y", [1, 2]),
        ('"two\nlines",y\n1,2', "y", [2]),
        ("a,b\n1.250,3\n980,4", "a", [1.25, 980]),
        ("a\tb\n1.250\t0.5\n980\t4", "a", [1.25, 980]),
        ("way,y\nmean,1\nmedian,2\nmean,3", "y", [1, 2, 3]),
        ("Stock list, spring\n# x\n1\n2", None, [1, 2]),
        ("Report 2024\n\nid,n\n#1,5\n#2,6", "n", [5, 6]),
        ("x,y\n# a note\n1,5\n2,250", "y", [5, 250]),
        ("2theta,counts\n1,2\n3,4", None, [[1, 2], [3, 4]]),
        ("Stock list, spring\nx,y\n1,2", None, [[1, 2]]),
    ],
)
def test_what_a_table_shows_needs_no_option(read, text, column, expected):
    assert read(text, column) == expected


@pytest.mark.parametrize(
    ("text", "column", "line", "option", "value", "expected"),
    [
        ("item,n\nnut,1\n# 10 screw,5\nbolt,9", "n", 3, "comments", False, [1, 5, 9]),
        ("item,n\nnut,1\n# 10 screw,5\nbolt,9", "n", 3, "comments", True, [1, 9]),
        ("item,n\n#1,5\nbolt,9", "n", 2, "comments", False, [5, 9]),
        ("x,y\n1,2\n#3,4\n5,6", "y", 3, "comments", True, [2, 6]),
        ("# x,y\n1,2\n#3,4\n5,6", "y", 3, "comments", True, [2, 6]),
        ("x,y\n1,2\n#####,4\n5,6", "y", 3, "comments", False, [2, 4, 6]),
        ("#1,2\n3,4", None, 1, "comments", True, [[3, 4]]),
        ("a\tb\n1.250\t3\n980\t4\n2.400\t5", "a", 2, "decimal", ".", [1.25, 980, 2.4]),
        ("a\n1.250\n980\n2.400", "a", 2, "decimal", ".", [1.25, 980, 2.4]),
        ("a\n1,250\n980", "a", 2, "decimal", ",", [1.25, 980]),
        ('a,b\n1.250,"0,5"\n980,1', "a", 2, "decimal", ".", [1.25, 980]),
        ("x\n1,5\n2,5", None, 2, "decimal", ",", [1.5, 2.5]),
        ("x\n1,5\n2,5", None, 2, "separator", ",", [[1, 5], [2, 5]]),
        ("x\n1 250\n2 500", None, 2, "separator", " ", [[1, 250], [2, 500]]),
        ("name,y\na,2\nb,4\nAverage,3", "y", 4, "footer", 1, [2, 4]),
        ("name,y\na,2\nb,4\nAverage,3", "y", 4, "footer", 0, [2, 4, 3]),
        ("name,y\na,2\nb,4\nTotal,6\n,\n\n", "y", 4, "footer", 2, [2, 4]),
        ("x,y\ny,x\n1,2", "x", 2, "skip", 1, [2]),
        ("x,y\nlost,lost\n1,2", None, 2, "skip", 1, [[1, 2]]),
        ("12 kg,heavy\n1,2\n3,4", None, 1, "header", True, [[1, 2], [3, 4]]),
        ("2020,2021\n1,2", "2021", 1, "header", True, [2]),
        ("2020,2021\n1,2", "1", 1, "header", False, [2021, 2]),
        ("nut,1\nbolt,2", "1", None, "header", False, [1, 2]),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(read, text, column, line, option, value, expected):
    if line:
        with pytest.raises(UserError) as caught:
            read(text, column)
        assert caught.value.span.line == line
        assert f"`{option}={value!r}`".replace("'", '"') in caught.value.help
    assert read(text, column, **{option: value}) == expected


@pytest.mark.parametrize(
    ("text", "column", "options", "cause", "line"),
    [
        ('y\n1\n2\n""\n4', "y", {}, "is empty", 4),
        ("y\n1\n#N/A\n4", "y", {}, "not a number", 3),
        ("y,z\n#DIV/0!,1\n4,2", "y", {}, "not a number", 2),
        ("n/a,\n1,2\n3,4", None, {}, "not a number", 1),
        ("a;b\n1.250;1", "a", {"decimal": ","}, "another decimal mark", 2),
        ("x,y\n1,2", None, {"header": False}, "not a number", 1),
        ("notes\nx,y\n1,2\n3,?", "y", {"skip": 1}, "not a number", 4),
        ("x,y\n1,2", "x", {"skip": 9}, "no rows", 1),
        ("x,y\n1,2", "x", {"footer": 9}, "no rows", 1),
        ("3\n10\n4 5\n6 7\n8 9", None, {}, "1 cell, but most have 2", 1),
    ],
)
def test_refusals(read, text, column, options, cause, line):
    with pytest.raises(UserError, match=cause) as caught:
        read(text, column, **options)
    assert caught.value.span.line == line


def test_skip_and_footer_leave_out_any_lines(read):
    text = 'Model 7, "first\nb1 = 500 250\n3 4\n\nx:y\n1:2\n\n3:4\nFrom: a, "book\n2 pages\n\n'
    assert read(text, "y", separator=":", skip=3, footer=2) == [2, 4]
    assert read(text, separator=":", skip=5, footer=2) == [[1, 2], [3, 4]]


@pytest.mark.parametrize("name", ["Misra1a", "Rat43"])
def test_prose_above_a_short_table(public_data, name):
    path = public_data / "nist" / f"{name}.dat"
    for options in ({}, {"skip": 60}):
        np.testing.assert_array_equal(data.read("array", path, **options)["values"], np.loadtxt(path, skiprows=60))


def test_prose_is_left_out_only_if_it_holds_no_row_of_numbers(read):
    prose = "Data: 1 Response (y)\n2 Observations\n\nb1 = 1 0.7 6.5\nb2 = 5 4 3.2\nb3 = 5 4 3.2\n"
    assert read(f"{prose}\nData: y x\n1.5 2\n3 4\n") == [[1.5, 2], [3, 4]]
    for text in (f"{prose}7 8\n\ny x\n1.5 2\n3 4\n", "y x\n1 2 kg\n\n3 4\n5 6\n"):
        with pytest.raises(UserError, match="cells"):
            read(text)


def test_gzip_files(read, monkeypatch):
    packed = gzip.compress(b"x\ty\n" + b"1\t2\n" * 1000)
    assert read(packed, "y", "a.tsv.gz") == [2] * 1000
    with pytest.raises(UserError, match="damaged"):
        read(packed[:-9], "y", "a.tsv.gz")
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 2000)
    with pytest.raises(UserError, match="unpacks to more"):
        read(packed, "y", "b.tsv.gz")


@pytest.mark.parametrize("separator", ",;\t|")
def test_what_the_csv_module_writes_is_read_whole_or_refused(read, separator):
    rng = random.Random(1)
    labels = ["nut", "# 10 screw", "#1", "#", "a,b", "1;2", "8 mm", "", 'a "b"', "two\n# lines", "x y", "n/a", "Total"]
    accepted = 0
    for _ in range(200):
        rows = [(rng.choice(labels), rng.randrange(99), rng.choice(labels)) for _ in range(rng.randint(1, 4))]
        stream = io.StringIO()
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        csv.writer(stream, delimiter=separator, quoting=quoting).writerows([("item", "n", "note"), *rows])
        expected = [row[1] for row in rows]
        assert read(stream.getvalue(), "n", separator=separator, skip=0, comments=False, footer=0) == expected
        try:
            assert read(stream.getvalue(), "n") == expected
            accepted += 1
        except UserError:
            pass
    assert accepted > 120


def test_a_long_table_takes_a_few_times_its_size(tmp_path):
    values = np.random.default_rng(1).integers(10**5, 10**6, (100_000, 2))
    np.savetxt(path := tmp_path / "long.csv", values, "%d", ",", header="x,y", comments="")
    tracemalloc.start()
    found = data.read("csv", path, ["y"])["y"]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(found, values[:, 1])
    assert peak < 8 * path.stat().st_size


PIPELINE = """\
param items = path("items.txt")
param title = 1
param generations = 2
table = data.csv(items, separator=":", decimal=",", skip=title, header=False)
output weights = table[1]
output last = data.csv(items, separator=":", decimal=",", skip=2, header=False)[1]
output grid = data.array("grid.txt", header=True, footer=1)
output lap = physics.track("track.txt", skip=1).length
pop = ga.init(8, ga.real(2, 0, 1)) |> ga.evaluate_population(maximize=lambda x: x @ table[1])
evolve pop for generations:
    pop = pop |> ga.gaussian_mutate(rate=0.5, std=0.1) |> ga.evaluate_population(maximize=lambda x: x @ table[1])
"""


def test_options_go_wherever_a_program_goes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = {"main.ga": PIPELINE, "items.txt": "7:7\nnut:1,250\nbolt:2,000", "other.txt": "8:8\nnut:3,500\nbolt:4,000"}
    texts |= {"grid.txt": "1,2\n3,4\n5,6", "track.txt": "9,9,9,9\n0,0,1,1\n30,0,1,1\n30,40,1,1"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    experiment = evofuse.compile("main.ga")
    outputs = experiment.run(out="run").outputs
    found = {name: np.asarray(outputs[name]).tolist() for name in ("weights", "last", "grid", "lap")}
    assert found == {"weights": [1.25, 2], "last": [2], "grid": [[3, 4]], "lap": 120}
    assert evofuse.resume("run", generations=3).outputs["weights"].tolist() == [1.25, 2]

    monkeypatch.setattr(pipeline, "compile_source", None)
    layouts, layout = [], table.Layout
    monkeypatch.setattr(
        table, "Layout", lambda text, *rest, **named: layouts.append(text.file) or layout(text, *rest, **named)
    )
    table._parse.cache_clear()
    assert evofuse.compile("main.ga", items="other.txt").run().outputs["weights"].tolist() == [3.5, 4]
    assert len(layouts) == 4  # One pass for each call of a reader.
    experiment.save("main.evx")
    assert evofuse.load("main.evx").with_params({"items": "other.txt"}).run().outputs["weights"].tolist() == [3.5, 4]

    written = evx.read(tmp_path / "main.evx").manifest.to_json()
    for described in written["inputs"]:
        del described["options"]
    assert [described.options for described in Manifest.from_json(written).inputs] == [{}] * 4


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ('separator="ab"', "one character"),
        ('decimal=";"', "one of"),
        ("skip=-1", "from 0"),
        ("header=0", "True or False"),
        ('sep=";"', "no argument"),
    ],
)
def test_a_wrong_option_is_refused_at_its_line(tmp_path, option, cause):
    (tmp_path / "main.ga").write_text(f'\noutput x = data.array("a.csv", {option})\n')
    with pytest.raises(UserError, match=cause) as caught:
        evofuse.compile(tmp_path / "main.ga")
    assert caught.value.span.line == 2


@pytest.mark.parametrize("block_lines", [1, 2, 3, 5])
def test_rows_keep_their_lines_across_blocks(read, monkeypatch, block_lines):
    monkeypatch.setattr(table, "_BLOCK_LINES", block_lines)
    text = 'item,n\na,1\n"b\nb,7\n# b",2\n\n\n# note\nc,3\nd,4\n"e" ,5\nf,'
    assert read(text + "6\n\n\n", "n") == [1, 2, 3, 4, 5, 6]
    with pytest.raises(UserError, match="row 12, column `n` is empty"):
        read(text, "n")


def stored_by_an_earlier_release(tmp_path, text):
    """A run folder as it would be if `text` had been accepted."""
    (tmp_path / "a.csv").write_text("a\n1.5\n2.5\n3.5")
    (tmp_path / "main.ga").write_text(
        'output a = data.csv("a.csv")["a"]\n'
        "pop = ga.init(4, ga.real(2, 0, 1)) |> ga.evaluate_population(maximize=sum)\n"
        "evolve pop for 2:\n    pop = ga.tournament_select(pop, size=2)\n"
    )
    evofuse.compile(tmp_path / "main.ga").run(out=(folder := tmp_path / "run"))
    (folder / "data/0/a.csv").write_text(text)
    metadata = json.loads((folder / "run.json").read_text())
    metadata["files"]["data/0/a.csv"] = hashlib.sha256(text.encode()).hexdigest()
    metadata.pop("release", None)
    (folder / "run.json").write_text(json.dumps(metadata))
    shutil.rmtree(folder / "checkpoints")
    return folder


def test_an_earlier_run_goes_on_with_its_reading_of_an_ambiguous_table(tmp_path):
    folder = stored_by_an_earlier_release(tmp_path, "a,b\n1.5,1\n2.5,1\n# c\n3.5,Mean")
    for _ in ("compiled", "cached"):
        with pytest.warns(RuntimeWarning) as said:
            assert evofuse.resume(folder).outputs["a"].tolist() == [1.5, 2.5, 3.5]
        assert any("as if with `footer=0`" in str(warning.message) for warning in said)


def test_the_command_line_warns_of_such_a_table_once(tmp_path):
    folder = stored_by_an_earlier_release(tmp_path, "a,b\n1.5,1\n2.5,1\n3.5,Mean")
    with warnings.catch_warnings(action="always"):
        said = CliRunner().invoke(app, ["resume", str(folder)]).stderr
    assert said.count("as if with `footer=0`") == 1


def test_an_earlier_run_that_dropped_an_empty_cell_says_so(tmp_path):
    with pytest.raises(UserError, match="an earlier release misread it"):
        evofuse.resume(stored_by_an_earlier_release(tmp_path, 'a\n1.5\n""\n2.5\n3.5'))
