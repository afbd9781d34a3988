"""Benchmark instances: numbers in lines of different lengths, vehicle routing, and tables with labels."""

import numpy as np
import pytest

import evofuse
from evofuse_runtime import data
from evofuse_runtime.errors import UserError

KNAPSACK = "3\n10\n4 5\n6 7\n8 9"
JOB_SHOP = "2 3\n0 3 1 2 2 2\n0 2 2 1 1 4\n"
IRIS = "5.1,3.5,setosa\n4.9,3.0,setosa\n6.2,2.9,virginica\n"
CVRP = """NAME : three
TYPE : CVRP
DIMENSION : 3
EDGE_WEIGHT_TYPE : EUC_2D
CAPACITY : 30
NODE_COORD_SECTION
1 0 0
2 3 4
3 6 8
DEMAND_SECTION
3 21
1 19
2 0
DEPOT_SECTION
 2
 -1
EOF
"""
PIPELINE = """
param routes = path("three.vrp")
numbers = data.numbers("knapsack.txt")
demands, capacity, depot = data.cvrp(routes)
output items = numbers[2:].reshape(-1, 2)
output spare = capacity - demands
output away = data.tsplib(routes)[depot]
output widths = data.csv("iris.data", header=False)[1]
"""


def test_a_pipeline_reads_them_all(tmp_path):
    other = CVRP.replace(": 30", ": 40").replace(" 2\n -1", " 1\n -1")
    files = {"p.ga": PIPELINE, "knapsack.txt": KNAPSACK, "three.vrp": CVRP, "other.vrp": other, "iris.data": IRIS}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    program = evofuse.compile(tmp_path / "p.ga")
    outputs = program.run(threads=1).outputs
    assert {name: values.tolist() for name, values in outputs.items()} == {
        "items": [[4, 5], [6, 7], [8, 9]],
        "spare": [11, 30, 9],
        "away": [5, 0, 5],
        "widths": [3.5, 3.0, 2.9],
    }
    outputs = program.run(threads=1, routes=tmp_path / "other.vrp").outputs
    assert (outputs["spare"].tolist(), outputs["away"].tolist()) == ([21, 40, 19], [0, 5, 10])


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (f"# ft02\n{JOB_SHOP}", {}, [2, 3, 0, 3, 1, 2, 2, 2, 0, 2, 2, 1, 1, 4]),
        ("instance 7\n1\t-2.5e1 # two\n\n3\nthe end\n\n", {"skip": 1, "footer": 1}, [1.0, -25.0, 3.0]),
        (f"{2**63 - 1}\n", {}, [2**63 - 1]),
    ],
)
def test_numbers_come_in_the_files_order(tmp_path, text, options, expected):
    (path := tmp_path / "instance").write_text(text)
    np.testing.assert_array_equal(data.read("numbers", path, **options)["values"], np.array(expected), strict=True)


@pytest.mark.parametrize(
    ("kind", "text", "said", "line"),
    [
        ("array", KNAPSACK, "data.numbers", 1),
        ("array", "2 3 7\n4 5\n6 7\n", "data.numbers", 1),
        ("array", "3 100\n4\n5\n6\n", "data.numbers", 1),
        ("array", IRIS, "data.csv(path, header=False)", 1),
        ("numbers", "1\n2,5", "`2,5` in row 2", 2),
        ("numbers", "1\nnan", "`nan` in row 2", 2),
        ("numbers", "1\n1e999", "64 bits", 2),
        ("numbers", f"1\n{2**63}", "64 bits", 2),
        ("numbers", "# nothing", "is empty", 1),
        ("cvrp", CVRP.replace("CAPACITY : 30\n", ""), "no CAPACITY", 1),
        ("cvrp", CVRP.replace(": 30", ": 1,000"), "`1,000`", 5),
        ("cvrp", CVRP.replace("1 19", "1 1.9"), "is 1.9", 12),
        ("cvrp", CVRP.replace("1 19\n", ""), "2 cities", 3),
        ("cvrp", CVRP.replace("1 19", "4 19"), "city 4 has a demand", 12),
        ("cvrp", CVRP.replace(" -1", " 3"), "exactly one", 14),
    ],
)
def test_refusals(tmp_path, kind, text, said, line):
    (path := tmp_path / "instance").write_text(text)
    with pytest.raises(UserError) as caught:
        data.read(kind, path)
    assert said in str(caught.value) and caught.value.span.line == line
