"""The reference of operators and other built-ins, generated from their declarations and docstrings."""

import ast
import inspect
import itertools
import math
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import evofuse.frontend.program  # noqa: F401  (It fills the table of built-ins.)
from evofuse import stdlib
from evofuse.frontend.library import parsed
from evofuse.frontend.syntax.nodes import read_source
from evofuse.frontend.syntax.parser import parse
from evofuse.frontend.tracing.scope import BUILTINS
from evofuse.frontend.tracing.values import Builtin
from evofuse.tools.examples import algorithm_summary
from evofuse_dialects.declare import Argument, Count, Number, Word
from evofuse_dialects.ga import GA
from evofuse_dialects.ga.base import Operator, PopulationOperand, Variation
from evofuse_runtime.errors import WrongSetting, suggest

NAMESPACES = ("ga", "nn", "physics", "rng")
# By the name of the module that declares an entry. Any other module has a section under its own name, at the end.
TITLES = {
    "genomes": "Genomes",
    "populations": "Populations",
    "flattening": "Populations",
    "scores": "Scores and constraints",
    "selection": "Selection",
    "crossover": "Crossover",
    "mutation": "Mutation",
    "replacement": "Replacement",
    "lists": "Lists",
    "networks": "Networks",
    "neat": "NEAT",
    "trees": "Trees",
    "niches": "Niches",
    "archive": "Quality diversity",
    "islands": "Islands",
    "physics": "Physics",
    "random": "Random numbers",
}
INTRODUCTION = """\
# Operators

Every `ga`, `nn`, `physics` and `rng` name of the language, and the standard library. `evofuse ops NAME` shows one
entry, and `evofuse ops --markdown` writes this page from the declarations. To write a new operator, see
[adding an operator](adding-an-operator.md).
"""
ALGORITHMS_INTRODUCTION = """\
`from algorithms import cma_es` takes one, and `evofuse new cma-es` writes a copy to change. `goal` is `minimize=f` or
`maximize=f`."""
LIBRARY_INTRODUCTION = """\
# Library

The names of Python, NumPy and SciPy that compile, in a [pipeline](language.md#imports) and in a
[Python function](python-fitness.md) alike. Each means what it does there, but for the few differences that
[the language](language.md) lists. An argument that it does not take is refused.
`evofuse ops --library` writes this page.
"""
INTERNAL_MODULES = ("lifted", "pandas")  # `minimize` writes Python's objects with these.
WIDTH = 100


@dataclass(frozen=True)
class Entry:
    name: str
    signature: str
    paragraphs: list[str]
    example: str
    facts: list[str]
    section: str
    family_notes: list[str]  # What holds for all the operators of its section.

    @property
    def summary(self) -> str:
        return "".join(self.paragraphs[:1]).partition(". ")[0].removesuffix(".") + "."


def _paragraphs(docstring: str | None) -> list[str]:
    return [part for part in inspect.cleandoc(docstring or "").split("\n\n") if part]


def _description(docstring: str | None) -> tuple[list[str], str]:
    """The paragraphs, and the example that ends them."""
    paragraphs = _paragraphs(docstring)
    example = paragraphs.pop() if paragraphs[1:] and not paragraphs[-1].endswith(".") else ""
    return [" ".join(paragraph.split()) for paragraph in paragraphs], example


def _signature(function: Builtin) -> str:
    if function.on_syntax:
        return f"{function.name}(…)"
    parameters = list(inspect.signature(function.body).parameters.values())[function.traced :]
    plain = inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])
    return function.name + str(plain).replace("'", '"')


def _allowed(argument: Argument[Any]) -> str | None:
    match argument:
        case Number() | Count() if argument.low > -math.inf:
            has_top = argument.high < Count().high
            return f"from {argument.low:g} to {argument.high:g}" if has_top else f"at least {argument.low:g}"
        case Word() if argument.choices:
            return "one of " + ", ".join(f'`"{choice}"`' for choice in argument.choices)
        case PopulationOperand() if argument.scored:
            return "scored"
    return None


def _facts(op: type[Operator]) -> Iterator[str]:
    limits = [f"`{name}` {allowed}" for name, argument in op.arguments.items() if (allowed := _allowed(argument))]
    if limits:
        yield f"Arguments: {'; '.join(limits)}."
    if issubclass(op, Variation):
        yield f"Genomes: {', '.join(op.suits)}."
    yield "Scope: per individual." if op.per_individual else "Scope: whole population."


def _entry(function: Builtin, op: type[Operator] | None) -> Entry:
    module = sys.modules[(op or function.body).__module__]
    paragraphs, example = _description((op or function.body).__doc__)
    topic = module.__name__.rpartition(".")[2]
    return Entry(
        name=function.name,
        signature=_signature(function),
        paragraphs=paragraphs,
        example=example,
        facts=list(_facts(op)) if op else [],
        section=TITLES.get(topic, topic.capitalize()),
        family_notes=[" ".join(note.split()) for note in _paragraphs(module.__doc__)[1:]] if op else [],
    )


def _library_entry(definition: stdlib.Definition) -> Entry:
    node = cast(ast.FunctionDef, parsed(definition))
    (title, *notes), _ = _description(ast.literal_eval(stdlib.files()[definition.file].header))
    signature = f"{node.name}({ast.unparse(node.args)})".replace("'", '"')
    return Entry(node.name, signature, *_description(ast.get_docstring(node)), [], title.removesuffix("."), notes)


def sections() -> dict[str, list[Entry]]:
    ops = {op.OPERATION_NAME: op for op in GA.operations if issubclass(op, Operator)}
    grouped: dict[str, list[Entry]] = {title: [] for title in TITLES.values()}
    functions = (member for space in NAMESPACES for member in BUILTINS[space].members.values())
    entries = [_entry(function, ops.get(function.name)) for function in functions]
    for entry in (*entries, *map(_library_entry, stdlib.modules()[""].values())):
        grouped.setdefault(entry.section, []).append(entry)
    # The order of definition follows the order of imports, which differs from one process to another.
    order = [*TITLES.values(), *sorted(grouped.keys() - set(TITLES.values()))]
    return {title: sorted(grouped[title], key=lambda entry: entry.name) for title in order}


def overview() -> str:
    """Every name, with one sentence each."""
    grouped = sections()
    column = max(len(entry.name) for entries in grouped.values() for entry in entries) + 4
    lines = []
    for title, entries in grouped.items():
        lines += ["", title]
        for entry in entries:
            name = f"  {entry.name}".ljust(column)
            lines.append(textwrap.fill(entry.summary, WIDTH, initial_indent=name, subsequent_indent=" " * column))
    return "\n".join([*lines[1:], "", "`evofuse ops NAME` tells more about one."])


def find(name: str | None) -> list[Entry]:
    """The entries of this name, which may lack its `ga.` or other prefix. Without a name, all of them."""
    entries = [entry for section in sections().values() for entry in section]
    if found := [entry for entry in entries if name in (None, entry.name, entry.name.partition(".")[2])]:
        return found
    assert name is not None
    known = [entry.name if "." in name else entry.name.rpartition(".")[2] for entry in entries]
    raise WrongSetting(f"there is no operator `{name}`", help=suggest(name, known) or "`evofuse ops` lists them all")


def describe(name: str) -> str:
    parts = []
    for entry in find(name):
        parts += [entry.signature, *(textwrap.fill(text, WIDTH) for text in (*entry.paragraphs, *entry.family_notes))]
        parts += ["\n".join(entry.facts), textwrap.indent(entry.example, "    ")]
    return "\n\n".join(filter(None, parts))


def markdown() -> str:
    """The page `docs/operators.md`."""
    grouped = sections()
    parts = [INTRODUCTION, "| topic | names |", "|---|---|"]
    for title, entries in grouped.items():
        links = ", ".join(f"[`{entry.name}`](#{entry.name.replace('.', '')})" for entry in entries)
        parts.append(f"| {title} | {links} |")
    parts = ["\n".join(parts)]
    for title, entries in grouped.items():
        parts += [f"## {title}", *dict.fromkeys(note for entry in entries for note in entry.family_notes)]
        for entry in entries:
            parts += [f"### {entry.name}", f"`{entry.signature}`", *entry.paragraphs]
            parts += [
                "\n".join(f"- {fact}" for fact in entry.facts),
                entry.example and f"```python\n{entry.example}\n```",
            ]
    return "\n\n".join(filter(None, parts))


def _algorithm_entry(name: str, file: Path) -> str:
    node = next(node for node in parse(read_source(file)) if isinstance(node, ast.FunctionDef) and node.name == name)
    signature = f"{name}({ast.unparse(node.args)})".replace("'", '"')
    return f"- {algorithm_summary(file)}\n  `{signature}`"


def library_markdown() -> str:
    """The page `docs/library.md`."""
    parts = [LIBRARY_INTRODUCTION.rstrip(), "## algorithms", ALGORITHMS_INTRODUCTION]
    parts.append("\n".join(itertools.starmap(_algorithm_entry, stdlib.algorithms().items())))
    for module, names in sorted(stdlib.modules().items()):
        if module and names and not module.startswith(INTERNAL_MODULES):
            parts += [f"## {module}", textwrap.fill(" ".join(f"`{name}`" for name in sorted(names)), 120)]
    return "\n\n".join(parts)
