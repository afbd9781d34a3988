"""What a report holds, against independent references, and the page itself in a browser."""

import itertools
import json
import math
import re
import shutil
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import evofuse
from browsers import in_firefox_too
from evofuse.tools import sweeps
from evofuse.tools.cli import app
from evofuse.tools.report import run as report
from evofuse.tools.report.page import Page

EXAMPLES = Path(__file__).parent.parent / "examples"
HOSTILE = "</script><script>window.attacked=1</script><img src=x onerror=alert(1)><b>"

MIXED = f"""
# {HOSTILE}
param generations = 12
param shift = 0.0

def costs(g):
    return g.x + shift * generation, 1 - g.x + (g.kind == "plain")

genome = ga.record(x=ga.real(low=0, high=1), kind=ga.choice(["plain", "{HOSTILE}"]))
pop = ga.init(10, genome) |> ga.evaluate_population(minimize=costs)

evolve pop for generations:
    mothers = ga.tournament_select(pop, count=5)
    fathers = ga.tournament_select(pop, count=5)
    children = ga.uniform_crossover(mothers, fathers, children=2)
    if generation % 2 == 0:
        children = ga.uniform_mutate(children, rate=0.5)
    pop = ga.concat(pop, ga.evaluate_population(children, minimize=costs)) |> ga.nsga2_select(count=10)

output name = "{HOSTILE}"
"""

LONG = """
genome = ga.record(count=ga.integer(low=0, high=99), x=ga.real(100, low=0.5, high=0.6))
cost = lambda g: g.count + sum(g.x)
pop = ga.init(60, genome) |> ga.evaluate_population(minimize=cost)
evolve pop for 2:
    pop = ga.tournament_select(pop) |> ga.gaussian_mutate(rate=1, std=0.000001, field="x")
    pop = pop |> ga.evaluate_population(minimize=cost)
"""


class Kept:
    def __init__(self, folder, pipeline, chosen=(), **params):
        self.folder, self.populations = folder / "run", {}
        self.result = evofuse.compile(pipeline, **params).run(seed=1, threads=1, out=self.folder, callback=self.keep)
        self.content = report.content(self.folder, chosen, 600)

    def keep(self, session):
        self.populations[session.generation] = session.population

    def page(self):
        Page().write(path := self.folder / "report.html", self.content["name"], report.SCRIPTS, self.content)
        return path


@pytest.fixture(scope="module")
def phrase(tmp_path_factory):
    return Kept(tmp_path_factory.mktemp("phrase"), EXAMPLES / "phrase.ga", range(2, 10))


@pytest.fixture(scope="module")
def racing(tmp_path_factory):
    return Kept(tmp_path_factory.mktemp("racing"), EXAMPLES / "racing.ga", population=72, generations=8, steps=400)


@pytest.fixture(scope="module")
def xor(tmp_path_factory):
    return Kept(tmp_path_factory.mktemp("xor"), EXAMPLES / "xor.ga", population=40, generations=25)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    file = tmp_path_factory.mktemp("mixed") / "<script>&lt;.ga"
    file.write_text(MIXED)
    return Kept(file.parent, file)


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.mark.parametrize("name", ["phrase", "racing", "xor", "mixed"])
def test_probes_change_no_draw(name, request):
    content = request.getfixturevalue(name).content
    assert content["verified"] and not content["notes"]


def word(genes):
    return "".join(genes).replace("␣", " ")


def test_a_stepped_generation_is_the_real_one(phrase):
    mutations = 0
    assert [step["generation"] for step in phrase.content["steps"]] == list(range(2, 10))
    for step in phrase.content["steps"]:
        old, new = (phrase.populations[step["generation"] - age].individuals() for age in (1, 0))
        assert [word(member["genes"]) for member in step["old"]] == [one.genome for one in old]
        fitness = np.array([one.fitness for one in old])
        (chances,) = step["chances"]
        assert chances["shares"] == pytest.approx(fitness / fitness.sum(), abs=0.004)
        for child, real in zip(step["children"], new, strict=True):
            mother, father = (old[parent["place"]].genome for parent in child["parents"])
            assert child["parents"][0]["place"] != child["parents"][1]["place"]
            crossed, mutated = child["steps"]
            assert (word(mutated["genes"]), child["fitness"]) == (real.genome, [real.fitness])
            origins = [
                (own == a) + 2 * (own == b) for own, a, b in zip(word(crossed["genes"]), mother, father, strict=True)
            ]
            assert crossed["origins"] == origins and all(origins)
            kept = [a == b for a, b in zip(crossed["genes"], mutated["genes"], strict=True)]
            assert mutated["origins"] == [origin * same for origin, same in zip(origins, kept, strict=True)]
            mutations += len(mutated["changed"])
    assert 5 < mutations < 35  # Of 864 genes at a rate of 0.02.


def test_gene_distributions_count_the_population(phrase):
    genes = phrase.content["genes"]
    for column, generation in list(enumerate(genes["generations"]))[1:]:
        letters = [one.genome[4] for one in phrase.populations[generation].individuals()]
        shares = [round(1000 * letters.count(word(level)) / 12) for level in genes["genes"][4]["levels"]]
        assert genes["genes"][4]["shares"][:, column].tolist() == shares


def test_only_the_branch_that_ran_is_shown_and_twins_share_parents(mixed):
    assert {1, 2} <= {step["generation"] for step in mixed.content["steps"]}
    for step in mixed.content["steps"]:
        operators = ["ga.uniform_crossover", "ga.uniform_mutate"][: 2 - step["generation"] % 2]
        assert [[own["operator"] for own in child["steps"]] for child in step["children"]] == [operators] * 10
        assert all(not child["steps"][0]["changed"] for child in step["children"])
        parents = [child["parents"] for child in step["children"]]
        assert parents[::2] == parents[1::2]
        for member in step["new"]:
            born = member["child"] is not None
            origin = step["children"][member["child"]]["steps"][-1] if born else step["old"][member["place"]]
            assert member["genes"] == origin["genes"]
    for front in mixed.content["fronts"][1:]:
        assert (mixed.populations[front["generation"]].fitness == front["points"].T).all()


def test_champions_drive_as_they_did_in_the_run(racing):
    champions, (walls,) = racing.content["champions"], racing.content["scenery"].values()
    centre = (walls[:2] + walls[2:]).T / 2
    assert len(champions) > 1 and champions[-1]["fitness"] == racing.result.best.fitness
    assert not racing.content["steps"]
    for champion in champions:
        assert champion["replayed"] == [champion["fitness"]] == [racing.result.history["best"][champion["generation"]]]
        (drive,) = champion["drives"]
        assert drive["time"] == pytest.approx(0.04 * np.arange(1, len(drive["time"]) + 1), rel=1e-4)
        assert drive["crashed"][-1] or len(drive["time"]) == 400
        assert math.dist((drive["x"][0], drive["y"][0]), centre[0]) < math.dist(*centre[:2])
        assert np.hypot(np.diff(drive["x"]), np.diff(drive["y"])).sum() == pytest.approx(champion["fitness"], rel=0.2)
        assert 0.04 * drive["speed"].sum() == pytest.approx(champion["fitness"], rel=0.2)


def test_the_drawn_perceptron_has_the_champions_weights(racing):
    network, genes = racing.content["network"], racing.result.best.genome
    weights = {(source, target): weight for source, target, weight, _ in network["links"]}
    assert [len(column) for column in network["columns"]] == [6, 24, 16, 3] and len(weights) == 619 - 43
    assert (weights["0.2", "1.5"], weights["1.3", "2.7"]) == (genes[2 * 24 + 5], genes[7 * 24 + 3 * 16 + 7])
    assert network["columns"][3][2]["bias"] == genes[-1]


def test_species_and_the_neat_network(xor):
    censuses, network, best = xor.content["species"], xor.content["network"], xor.result.best.genome
    assert [len(census["sizes"]) for census in censuses] == xor.result.history["species_count"][1:].tolist()
    assert {sum(census["sizes"].values()) for census in censuses} == {40}
    depths = {node["id"]: depth for depth, column in enumerate(network["columns"]) for node in column}
    assert len(depths) == 2 + len(best["nodes"]) and len(network["links"]) == len(best["connections"])
    assert all(depths[source] < depths[target] for source, target, *_ in network["links"])


def test_a_run_that_cannot_be_repeated_says_so_and_ends_at_its_checkpoint(mixed, tmp_path):
    shutil.copytree(mixed.folder, folder := tmp_path / "run")
    seen = []
    evofuse.resume(folder, generations=20, shift=0.5, callback=lambda session: seen.append(session.population))
    forgetful = json.loads((folder / "run.json").read_text()) | {"changes": [], "first": None}
    (folder / "run.json").write_text(json.dumps(forgetful))
    content = report.content(folder, [], 600)
    assert not content["verified"] and "By generation 1, running again gives other numbers" in content["notes"][0]
    assert [front["generation"] for front in content["fronts"]] == [0, 20] and not content["steps"]
    assert (seen[-1].fitness == content["fronts"][-1]["points"].T).all()


@pytest.mark.parametrize(("keyword", "name"), [("param ", "f"), ("", "model.py:loss")])
def test_the_python_function_that_ran_is_listed_once(tmp_path, keyword, name):
    (tmp_path / "model.py").write_text("loss, other = sum, max\n")
    (file := tmp_path / "fit.ga").write_text(f"""{keyword}f = python("model.py:loss")
pop = ga.init(4, ga.real(2, low=0, high=1)) |> ga.evaluate_population(minimize=f)
""")
    chosen = {name: f"{tmp_path}/model.py:other"}
    evofuse.compile(file, params=chosen).run(out=tmp_path / "run")
    assert report.content(tmp_path / "run", [], 600)["params"] == chosen


def test_the_command_bounds_a_long_run(tmp_path):
    source = """
        pop = ga.init(100, ga.real(2, low=0, high=1)) |> ga.evaluate_population(minimize=sum)
        evolve pop:
            pop = ga.mutate(pop) |> ga.evaluate_population(minimize=sum)
        """
    evofuse.compile(source).run(out=(folder := tmp_path / "run"), threads=1, callback=lambda run: run.generation > 2)
    with (folder / "history.csv").open("a") as history:
        history.write(f"{10**15},0,0,0,0,0\n{10**15 + 1},0,")  # A run of years, killed in the middle of a line.
    outcome = command("report", folder, "--time-limit", "0.2", "--json")
    assert outcome.exit_code == 0 and "--time-limit allows more" in json.loads(outcome.stdout)["notes"][0]
    assert "--time-limit allows more" in (folder / "report.html").read_text()


def test_wrong_calls_are_explained(phrase, tmp_path):
    shutil.copytree(phrase.folder, damaged := tmp_path / "damaged")
    (damaged / "history.csv").write_text("generation,best\n0,one\n")
    for arguments, message in [
        ([tmp_path], "is not a run's folder"),
        ([damaged], "history.csv` is damaged"),
        ([phrase.folder, "--generation", 10**6], "and so not 1000000"),
        ([phrase.folder, "-o", phrase.folder / "run.json"], "does not end in .html"),
    ]:
        outcome = command("report", *arguments)
        assert outcome.exit_code in (1, 2) and message in outcome.stderr


def test_a_plain_install_has_all_that_pictures_import():
    project = tomllib.loads((EXAMPLES.parent / "pyproject.toml").read_text())["project"]
    installed = {re.match(r"\w+", requirement)[0] for requirement in project["dependencies"]}
    source = "".join(file.read_text() for file in Path(report.__file__).parent.glob("*.py"))
    imported = set(re.findall(r"^ *(?:from|import) (?!evofuse)(\w+)", source, re.MULTILINE))
    assert "plotly" in imported - sys.stdlib_module_names <= installed and "report" in project["optional-dependencies"]


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def entries(page, selector):
    return dict(zip(texts(page, f"{selector} dt"), texts(page, f"{selector} dd"), strict=True))


def assert_apart(boxes):
    for a, b in itertools.combinations(boxes, 2):
        sides = ("x", "width"), ("y", "height")
        assert any(a[at] + a[size] <= b[at] or b[at] + b[size] <= a[at] for at, size in sides)


def assert_suits_a_dark_phone(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for selector, part, is_light in [
        ("body, section, .plot > div > div > .main-svg:first-child", "backgroundColor", False),
        ("h1, h2, section > p", "color", True),
        (".xtick text", "fill", True),
    ]:
        colours = page.locator(selector).evaluate_all(f"all => all.map(own => getComputedStyle(own).{part})")
        assert {int(re.findall(r"\d+", colour)[1]) > 128 for colour in colours} == {is_light}


def test_the_replay_plays(racing, visit):
    page = visit(racing.page())

    def picture():
        return page.locator("#race canvas").evaluate("canvas => canvas.toDataURL()")

    at_the_end = picture()
    page.locator("#race input").fill("0")
    at_the_start = picture()
    page.locator("#race input").fill("8")
    assert len({at_the_end, at_the_start, picture()}) == 3
    page.click("#race .play")
    page.wait_for_selector("#race .play:text-is('Play')")
    assert picture() == at_the_end and page.inner_text("#race output") == "16.0 s"
    page.click("#race .listing button >> nth=0")
    assert picture() != at_the_end and "generation 0" in page.inner_text("#race .chosen")
    assert page.locator("#network circle").count() == 6 + 24 + 16 + 3

    champions = {f"gen {one['generation']}": one["fitness"] for one in racing.content["champions"]}
    distances = {name: text.partition(" m")[0] for name, text in entries(page, "#race .standings").items()}
    assert distances == {name: f"{fitness:,.0f}" for name, fitness in champions.items()}
    page.evaluate("""() => {
        window.labels = {};
        CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
            const { width } = this.measureText(text);
            labels[text] = { x: x - width / 2, y, width, height: 12 };
        };
    }""")
    page.locator("#race input").fill("0")  # All cars stand on one spot.
    labels = page.evaluate("labels")
    assert_apart([labels[name] for name in champions])


def test_keys_step_through_a_generation(phrase, visit):
    mutations = [sum(len(child["steps"][1]["changed"]) for child in own["children"]) for own in phrase.content["steps"]]
    number = int(np.argmax(mutations[:-1]))
    page, step = visit(phrase.page()), phrase.content["steps"][number]
    page.select_option("#stepper select", index=number)
    page.locator("#stepper").scroll_into_view_if_needed()

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.inner_text("#stepper .caption")

    assert "has a fitness" in press("Space") and not page.locator("#stepper .chance").count()
    assert "ga.roulette_select" in press("ArrowRight") and page.locator("#stepper .chance").count() == 12
    assert f"parent A is no. {step['children'][0]['parents'][0]['place'] + 1} " in press("Space")
    assert "ga.uniform_crossover" in press("Space", "Space", "ArrowLeft")
    rows = page.locator("#stepper .bench tr:not(.head)").evaluate_all(
        "rows => rows.map(row => [...row.querySelectorAll('td')].map(gene => gene.style.background))"
    )
    for mother, father, child, origin in zip(*rows, step["children"][0]["steps"][0]["origins"], strict=True):
        assert (child == mother, child == father) == (origin == 1, origin == 2)
    assert "12 children, and 0 who live on" in press(*["Space"] * 35)
    assert page.locator("#stepper .young .changed").count() == mutations[number] > 0
    press("l")
    page.wait_for_function("at => document.querySelector('#stepper select').selectedIndex > at", arg=number)
    press("l")
    assert page.inner_text("#stepper .play") == "Play"


@in_firefox_too
def test_names_stay_text(mixed, visit):
    page = visit(mixed.page())
    page.select_option("#genes select", "kind")
    page.locator("#front input").fill("0")
    page.locator("#stepper input").fill("4")
    assert page.inner_text("h1") == "<script>&lt;.ga" and page.title().startswith("<script>&lt;.ga")
    assert HOSTILE in page.inner_text("#source pre") and HOSTILE in page.inner_text("#outputs")
    assert HOSTILE in page.locator("#genes .ytick").all_text_contents()
    assert page.inner_text("#front output") == "generation 0"
    assert page.evaluate("[window.attacked, document.scripts.length, document.images.length]") == [None, 3, 0]


def test_the_page_of_a_neat_run(xor, visit, browser):
    page = visit(xor.page(), phone=True, dark=True)
    assert_suits_a_dark_phone(page)
    names = {name for census in xor.content["species"] for name in census["sizes"]}
    assert page.locator("#species .scatterlayer .trace").count() == len(names)
    assert page.locator("#network path").count() == len(xor.result.best.genome["connections"])
    page.locator("#stepper input").fill("5")
    assert "ga.neat_" in page.inner_text("#stepper .bench")
    page.select_option("#stepper select", index=len(xor.content["steps"]) - 1)
    assert "bias h0" in (heads := texts(page, "#stepper .old .head th")) and not re.search(r"\d{3}", " ".join(heads))

    best, nodes = xor.result.best.genome, [node for column in xor.content["network"]["columns"] for node in column]
    names = ["in0", "in1", *(f"h{number}" for number in range(len(nodes) - 3)), "out0"]
    assert texts(page, "#network .name") == names and "h0" in names
    weights = [f"{link['weight']:.2f}" for link in best["connections"] if link["enabled"]]
    assert sorted(texts(page, "#network .weight")) == sorted(weights)
    assert_apart(
        page.locator("#network text").evaluate_all("all => all.map(own => DOMRect.fromRect(own.getBBox()).toJSON())")
    )
    circle = page.locator("#network circle").nth(2)
    circle.tap(force=True) if browser == "chromium" else circle.click(force=True)
    name_of = {node["id"]: name for node, name in zip(nodes, names, strict=True)}
    inputs = {name_of[own["source"]]: own["weight"] for own in best["connections"] if own["target"] == nodes[2]["id"]}
    shown = {name: float(text.split()[0]) for name, text in entries(page, "#network .weights").items()}
    assert shown == pytest.approx({"bias": nodes[2]["bias"]} | inputs, rel=1e-4)


def test_long_records_can_be_read_in_the_stepper_and_in_their_distributions(tmp_path, visit):
    kept = Kept(tmp_path, LONG)
    page = visit(kept.page(), phone=True, dark=True)
    page.click("#stepper button:text-is('Back')")
    for _ in range(4):
        page.keyboard.press("Space")
    assert "Child 1 of 60: ga.gaussian_mutate" in page.inner_text("#stepper .caption")
    assert texts(page, "#stepper .old .head th") == ["", "fitness", "chance", "count", "x"]
    frame, chance = (page.locator(f"#stepper {part}").first.bounding_box() for part in (".old", ".chance"))
    assert frame["x"] < chance["x"] and chance["x"] + chance["width"] < frame["x"] + frame["width"]
    before, after = (texts(page, f"#stepper .bench tr:nth-child({row}) td") for row in (2, 3))
    changed = kept.content["steps"][0]["children"][0]["steps"][0]["changed"]
    assert [j for j in range(24) if before[j] != after[j]] == changed and len(changed) > 10
    assert_suits_a_dark_phone(page)

    assert "49 of the 101 genes" in page.inner_text("#genes > p")
    page.locator("#genes .plot >> nth=1 >> .nsewdrag").hover(force=True)
    hint = page.locator("#genes .hovertext").text_content()
    assert re.fullmatch(r"generation 1\d+ to \d+: [\d.]+%", hint)
    low, high, share = map(float, re.findall(r"[\d.]+", hint.removeprefix("generation 1")))
    counts = [one.genome["count"] for one in kept.populations[1].individuals()]
    assert share == pytest.approx(100 * np.mean([low <= count <= high for count in counts]), abs=0.06)


def test_a_sweeps_page_compares_its_settings(tmp_path, visit):
    arguments = "--grid", "generations=5,40", "--seeds", 3, "--workers", 1, "--out", tmp_path / "sweep", "--json"
    results = json.loads(command("sweep", EXAMPLES / "phrase.ga", *arguments).stdout)["results"]
    assert command("report", tmp_path / "sweep").exit_code == 0
    page = visit(tmp_path / "sweep" / "report.html")
    ends = page.evaluate(
        "document.querySelector('#curves .plot').data.filter(own => own.name).map(own => [own.x.at(-1), own.y.at(-1)])"
    )
    assert ends == [[int(row["setting"]["generations"]), row["median"]] for row in results]
    assert page.locator("#results tr").count() == 3 and "generations=40" in page.inner_text("#results")


def test_a_sweeps_page_is_of_the_latest_sweep_and_follows_its_measure(tmp_path, visit):
    program, grid = evofuse.compile(EXAMPLES / "phrase.ga"), {"generations": [7, 5]}
    sweeps.sweep(program, tmp_path, seeds=1, grid=grid, workers=1)

    def interrupt(done, total):
        assert json.loads((tmp_path / "sweep.json").read_text())["seeds"] == 3  # Even if it is killed.
        if done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        options = {"measure": "generations", "workers": 1, "progress": interrupt}
        sweeps.sweep(program, tmp_path, seeds=3, grid=grid, target="SELECTION", **options)
    assert command("report", tmp_path).exit_code == 0
    page = visit(tmp_path / "report.html", phone=True, dark=True)
    assert "target = SELECTION" in page.inner_text("header") and "5 of its 6 runs" in page.inner_text(".note")
    assert "less is better. The best median is 5, with generations=5." in page.inner_text(".verdict")
    assert texts(page, "#results .chosen td:first-child") == ["generations=5"]
    assert "more is better" not in page.inner_text("main").lower()
    assert_suits_a_dark_phone(page)
