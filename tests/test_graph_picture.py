"""`evofuse graph`."""

import itertools
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from evofuse.tools.cli import app

EXAMPLES = Path(__file__).parent.parent / "examples"


def panels(file, folder):
    outcome = CliRunner().invoke(app, ["graph", str(file), "-o", str(folder / "graph.svg")])
    assert outcome.exit_code == 0, outcome.output
    root = ElementTree.parse(folder / "graph.svg").getroot()
    return root, *(root.find(f"{{*}}g[@id='{name}']") for name in ("before", "after"))


def boxes(panel):
    return [[text.text for text in box.findall("{*}text[@class='name']")] for box in panel.findall("{*}g")]


def test_fusion_is_drawn(tmp_path):
    (file := tmp_path / "<b>&.ga").write_text((EXAMPLES / "phrase.ga").read_text())
    root, before, after = panels(file, tmp_path)
    breeding = ["ga.uniform_crossover", "ga.uniform_mutate", "ga.evaluate_population"]
    assert root.find("{*}title").text == "<b>&.ga"
    assert all([name] in boxes(before) for name in breeding) and breeding in boxes(after)
    assert ["ga.init", "ga.evaluate_population"] in boxes(after) and boxes(after).count(["ga.roulette_select"]) == 2
    assert [len(panel.findall("{*}path[@class='arrow']")) for panel in (before, after)] == [11, 8]


@pytest.mark.parametrize("name", ["xor", "islands", "strategy", "zdt1"])
def test_no_operator_is_lost_or_covered(name, tmp_path):
    _, before, after = panels(EXAMPLES / f"{name}.ga", tmp_path)
    assert sorted(itertools.chain(*boxes(before))) == sorted(itertools.chain(*boxes(after)))
    for panel in (before, after):
        places = [
            [float(box.get(key)) for key in ("x", "y", "width", "height")] for box in panel.findall("{*}g/{*}rect")
        ]
        for (x, y, width, height), (u, v, other_width, other_height) in itertools.combinations(places, 2):
            assert x + width < u or u + other_width < x or y + height < v or v + other_height < y
