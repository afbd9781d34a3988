"""The examples that come with evofuse, and copies of its algorithms."""

import itertools
import re
from pathlib import Path

from evofuse import stdlib
from evofuse.installation import examples_folder
from evofuse_runtime.errors import UserError, WrongSetting, suggest

_MENTIONS = re.compile(r'path\("([^"]+)"\)|python\("([^":]+):')
_IMPORTS = re.compile(r"^from (\w+) import", re.MULTILINE)

_SURFACE = """\
param dimensions = 5
param max_evaluations = 20000

def rosenbrock(x):
    return sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

pop = {name}(ga.real(dimensions, low=-5, high=5), minimize=rosenbrock, max_evaluations=max_evaluations)
"""
_FRONT = """\
param dimensions = 10
param max_evaluations = 20000

def zdt1(x):
    distance = 1 + 9 * mean(x[1:])
    return x[0], distance * (1 - sqrt(x[0] / distance))

pop = {name}(ga.real(dimensions, low=0, high=1), minimize=zdt1, max_evaluations=max_evaluations)
"""
_TOUR = """\
param cities = 30
param max_evaluations = 20000

places = rng.uniform(size=(cities, 2))

def tour_length(order):
    return sum(norm(places[order[i]] - places[order[i - 1]]) for i in range(cities))

pop = {name}(ga.permutation(cities), minimize=tour_length, max_evaluations=max_evaluations)
"""
_ARM = """\
param joints = 12
param max_evaluations = 100000

def evenness(angles):
    headings = cumsum(angles)
    ga.behaviour(mean(cos(headings)), mean(sin(headings)))
    return -std(angles)

pose = ga.real(joints, low=-pi, high=pi)
archive = {name}(pose, maximize=evenness, grid=(50, 50), low=-1, high=1, offset=-pi, max_evaluations=max_evaluations)
"""
_TRAP = """\
param max_evaluations = 100000

# The goal lies behind the bottom of a cup, and the only way there leads away from it at first.
def distance_left(moves):
    x, y = 0.0, 0.0
    for dx, dy in moves:
        edge = max(abs(x + dx), y + dy)
        if not (3 < edge < 4.5 and y + dy > -3):
            x, y = x + dx, y + dy
    ga.behaviour(x, y)
    return norm([x, y - 7])

pop = {name}(ga.real((30, 2), low=-1, high=1), minimize=distance_left, max_evaluations=max_evaluations)
"""
_PROBLEMS = {
    "nsga2": _FRONT,
    "nsga3": _FRONT,
    "moead": _FRONT,
    "memetic": _TOUR,
    "map_elites": _ARM,
    "cma_mae": _ARM,
    "novelty_search": _TRAP,
}


def available() -> dict[str, Path]:
    files = sorted([*examples_folder().glob("*.ga"), *examples_folder().glob("*.yaml")])
    return {file.name.removesuffix(".ga"): file for file in files}


def summary(file: Path) -> str:
    comment = itertools.takewhile(lambda line: line.startswith("#"), file.read_text("utf-8").splitlines())
    return " ".join(line.lstrip("# ") for line in comment).partition(". ")[0].removesuffix(".")


def algorithms() -> dict[str, str]:
    """What each is, by its name on the command line."""
    return {name.replace("_", "-"): algorithm_summary(file) for name, file in stdlib.algorithms().items()}


def algorithm_summary(file: Path) -> str:
    """The first line of the file's docstring."""
    return file.read_text("utf-8").partition("\n")[0].strip('"')


def _contents(name: str) -> dict[str, bytes]:
    """The pipeline comes first."""
    if file := available().get(name):
        text = file.read_text("utf-8")
        names = [file.name, *("".join(groups) for groups in _MENTIONS.findall(text))]
        contents = {name: (examples_folder() / name).read_bytes() for name in names}
        for imported in _IMPORTS.findall(text):
            contents |= _contents(imported) if imported in available() else {}
        return contents
    if file := stdlib.algorithms().get(name.replace("-", "_")):
        problem = _PROBLEMS.get(file.stem, _SURFACE).format(name=file.stem)
        return {file.name: file.read_bytes() + f"\n# A problem to try it on.\n{problem}".encode()}
    advice = suggest(name, [*available(), *algorithms()]) or "`evofuse new` lists them"
    raise WrongSetting(f"there is no example `{name}`", help=advice)


def write(name: str, destination: Path) -> list[Path]:
    """Copies an algorithm, or an example and the files that it names. Nothing is written over."""
    copies = {destination / file: content for file, content in _contents(name.removesuffix(".ga")).items()}
    try:
        for path, content in copies.items():
            if path.exists() and path.read_bytes() != content:
                raise WrongSetting(f"`{path}` is there already", help="choose another folder with `--into`")
        for path, content in reversed(copies.items()):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise UserError(f"cannot write to `{destination}`: {error.strerror}", help="choose another folder") from None
    return list(copies)
