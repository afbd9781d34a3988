"""What a report says was found, what went wrong, and what was changed on the way."""

import warnings
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import evofuse
from evofuse.tools.cli import app
from evofuse.tools.genomes.pictures import picture_of
from evofuse.tools.report import run as report
from evofuse.tools.report.page import Page
from support import thorough

EXAMPLES = Path(__file__).parent.parent / "examples"
MARKUP = "<img src=x><b>"

DESIGN = f"""
param generations = 3
param least = 0.5
param last_good = 99

def costs(g):
    ga.require(g.x >= least)
    return g.x, 1 - g.x + g.y, 1 - g.y

genome = ga.record(x=ga.real(low=0, high=1), y=ga.real(low=0, high=1), kind=ga.choice(["{MARKUP}", "{MARKUP}!"]))
pop = ga.init(8, genome) |> ga.evaluate_population(minimize=costs)

evolve pop for generations:
    assert generation <= last_good, "{MARKUP} too late"
    pop = ga.uniform_mutate(pop, rate=0.7) |> ga.evaluate_population(minimize=costs)

output path = [[0, 0], [2, 1], [1, 3]]
output table = [[1, 2, 3], [4, 5, 6]]
output name = "{MARKUP}"
output large = 2**62 + 1
"""


class Reported:
    def __init__(self, folder):
        self.content, self.page = report.content(folder, [], 600), folder / "report.html"
        Page().write(self.page, "run", report.SCRIPTS, self.content)


def run(folder, pipeline, **params):
    return evofuse.compile(pipeline, **params).run(seed=1, threads=1, out=folder / "run")


def resume(folder, **params):
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return evofuse.resume(folder / "run", threads=1, **params)


@pytest.fixture(scope="module")
def mended(tmp_path_factory):
    """A run that has a fault after generation 1, and is resumed with another constraint."""
    folder = tmp_path_factory.mktemp("mended")
    with pytest.raises(evofuse.UserError) as fault:
        run(folder, DESIGN, last_good=1)
    kept_error = (folder / "run" / "error.txt").read_text()
    assert kept_error == f"{fault.value}\n"
    return resume(folder, last_good=99, least=0.2, generations=5), Reported(folder / "run")


def test_the_replay_follows_a_change(mended):
    content = mended[1].content
    assert content["verified"] and not content["notes"] and not content["errors"]
    (change,) = content["changes"]
    assert content["params"] == {"last_good": 1} and {"name": "least", "old": 0.5, "new": 0.2} in change["params"]
    violations = []
    for step in content["steps"]:
        least = 0.5 if step["generation"] <= change["generation"] else 0.2
        violations += [(child["violation"], max(least - child["fitness"][0], 0)) for child in step["children"]]
    shown, right = np.array(violations).T
    assert shown == pytest.approx(right, abs=1e-6) and right.any()


def screen_place(page, selector, number):
    point = page.locator(f"{selector} .trace").first.locator(".point").nth(number)
    point.scroll_into_view_if_needed()
    box = point.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize("phone", [False, pytest.param(True, marks=thorough)])
def test_a_point_of_the_front_is_picked(mended, visit, browser, phone):
    result, reported = mended
    page, front = visit(reported.page, phone=phone), sorted(result.front, key=lambda one: one.fitness)
    press = page.touchscreen.tap if phone and browser == "chromium" else page.mouse.click

    def require_picked(one):
        page.wait_for_selector(f"#solution output:text-is('no. {front.index(one) + 1} of {len(front)}')")
        *scores, verdict, x, y, kind = page.locator(".picked dd").all_inner_texts()
        assert list(map(float, [*scores, x, y])) == pytest.approx([*one.fitness, one.genome["x"], one.genome["y"]])
        assert (verdict, kind) == ("Feasible", one.genome["kind"])

    assert page.locator("section").first.get_attribute("id") == "solution" and len(front) > 2
    require_picked(result.front.pick())
    first, *_, last = [number for number, one in enumerate(front) if one != result.front.pick()]
    press(*screen_place(page, ".scatter", first))
    require_picked(front[first])
    press(*screen_place(page, ".parallel", 3 * last + 2))
    require_picked(front[last])
    page.click("#solution >> text=Previous")
    require_picked(front[last - 1])

    assert str(2**62 + 1) in page.inner_text("#outputs")
    path, table = (page.evaluate(f"document.querySelector('#output{n} .plot').data[0]") for n in (0, 1))
    assert (path["x"], path["y"], table["z"]) == ([0, 2, 1], [0, 1, 3], [[1, 2, 3], [4, 5, 6]])
    assert "least changed after generation 1, from 0.5 to 0.2." in page.inner_text("header")
    assert MARKUP in page.inner_text("#outputs") and not page.locator("img").count()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize(
    ("value", "form"),
    [
        ([True, False], "bits"),
        ([1.5, "nan"], "vector"),
        (["a", "b"], "items"),
        ([], "items"),
        ([[1, 2], [3, 4], [5, 6]], "points"),
        ([{"x": 1, "y": 2}] * 3, "points"),
        ([[1, 2], [3, 4]], "matrix"),
        ([{"size": 1, "name": "a"}], "table"),
        ([[1], [2, 3]], "fields"),
        ([[[1, 2]], [[3, 4]]], "fields"),
    ],
)
def test_a_value_gets_the_form_of_its_shape(value, form):
    assert picture_of(value, 100)["form"] == form


def test_a_large_value_is_cut_and_keeps_its_size():
    picture = picture_of(np.eye(50).tolist(), 100)
    assert (picture["values"], picture["length"], picture["width"]) == (np.eye(10).tolist(), 50, 50)


@thorough
def test_a_fault_and_an_infeasible_front_are_on_the_page(tmp_path, visit):
    with pytest.raises(evofuse.UserError) as fault:
        run(tmp_path, DESIGN, last_good=1, least=2.0)
    page = visit(Reported(tmp_path / "run").page)
    assert page.inner_text("#errors pre").strip() == str(fault.value) and MARKUP in str(fault.value)
    assert "an error" in page.inner_text("header") and "as of generation 1" in page.inner_text("#solution")
    assert "INFEASIBLE" in page.inner_text("#solution") and "best trade-offs" not in page.inner_text("main")
    page.locator("#stepper input").fill(page.locator("#stepper input").get_attribute("max"))
    assert page.inner_text("#stepper .young").count("infeasible") == 8


@thorough
def test_a_fault_before_the_loop_is_on_the_page(tmp_path, visit):
    with pytest.raises(evofuse.UserError):
        run(tmp_path, DESIGN.replace("    ga.require", "    assert g.x > 2, 'too early'\n    ga.require"))
    assert "too early" in visit(Reported(tmp_path / "run").page).inner_text("#errors")


@thorough
def test_a_sweep_shows_the_error_of_a_setting(tmp_path, visit):
    (file := tmp_path / "p.ga").write_text(DESIGN)
    sweep = ["sweep", file, "--grid", "last_good=1,99", "--seeds", 1, "--workers", 1, "--out", tmp_path / "sweep"]
    for arguments in (sweep, ["report", tmp_path / "sweep"]):
        CliRunner().invoke(app, list(map(str, arguments)))
    page = visit(tmp_path / "sweep" / "report.html")
    assert f"{MARKUP} too late" in page.inner_text("#errors") and "last_good=1" in page.inner_text("#errors")
    assert "nan" not in page.inner_text("#results").lower()


@thorough
def test_the_replay_goes_past_a_budget_that_was_raised(tmp_path):
    source = """
        param max_evaluations = 40
        pop = ga.init(8, ga.real(2, low=0, high=1)) |> ga.evaluate_population(minimize=sum)
        evolve pop:
            pop = ga.mutate(pop) |> ga.evaluate_population(minimize=sum)
            stop when 8 * (generation + 2) >= max_evaluations
        """
    first, second = run(tmp_path, source), resume(tmp_path, max_evaluations=80)
    content = Reported(tmp_path / "run").content
    assert content["verified"] and content["changes"][0]["generation"] == first.generations < second.generations


@thorough
def test_the_knapsack_shows_its_items(tmp_path, visit):
    run(tmp_path, EXAMPLES / "knapsack.ga", generations=50)
    result, reported = resume(tmp_path, capacity=500, generations=100), Reported(tmp_path / "run")
    page = visit(reported.page)
    assert page.locator(".bits .on").all_inner_texts() == list(map(str, np.flatnonzero(result.best.genome)))
    assert reported.content["verified"] and "capacity changed after generation 50" in page.inner_text("header")
    assert "Feasible" in page.inner_text("#solution") and str(result.outputs["weight"]) in page.inner_text("#outputs")


@thorough
def test_the_tour_shows_its_route(tmp_path, visit):
    best = run(tmp_path, EXAMPLES / "tour.ga", generations=5).best
    page = visit(Reported(tmp_path / "run").page)
    assert page.locator(".order span").all_inner_texts() == list(map(str, best.genome))
    route = page.evaluate("document.querySelector('#output0 .plot').data[0]")
    assert np.hypot(np.diff(route["x"]), np.diff(route["y"])).round().sum() == best.fitness
