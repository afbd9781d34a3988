"""Only a kind's own files may ask whether a genome is of that kind. All others ask the interface."""

import ast
import re
from pathlib import Path

import pytest

from evofuse.genomes.registry import KINDS

ROOT = Path(__file__).parents[1]
PACKAGES = [ROOT / "compiler", ROOT / "runtime", ROOT / "dialects"]
CLASSES = {kind.__name__: name for name, kind in KINDS.items()}
NAME = re.compile(rf"""["'](?:ga\.|nn\.)?({"|".join(KINDS)})["']""")


def kinds_tested(text):
    """The line and the kind of each test by name. `?` stands for a list of kinds that has a name itself."""
    tree = ast.parse(text)
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and ".genomes" in str(node.module)]
    classes = {
        one.asname or one.name: CLASSES[one.name] for node in imports for one in node.names if one.name in CLASSES
    }
    for node in ast.walk(tree):
        match node:
            case ast.Compare(left=ast.Attribute(ast.Name("field"), "kind"), comparators=[ast.Name(listed)]):
                yield from [(node.lineno, "?")] * listed.isupper()
            case ast.Compare() | ast.Match() if re.search(r"\bkind\b", written := ast.unparse(node)):
                if isinstance(node, ast.Match):
                    written = " ".join(ast.unparse(case.pattern) for case in node.cases)
                yield from ((node.lineno, kind) for kind in NAME.findall(written))
            case ast.Call(ast.Name("isinstance" | "issubclass"), [_, wanted]) | ast.MatchClass(wanted):
                names = (part.id for part in ast.walk(wanted) if isinstance(part, ast.Name))
                yield from ((node.lineno, classes[name]) for name in names if name in classes)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("field.kind == 'real'", "real"),
        ("kind in ('ga.binary', 'other')", "binary"),
        ("field.kind not in ORDERED", "?"),
        ("match field.kind:\n    case 'text': pass", "text"),
        ("from evofuse.genomes.neat import Neat\nisinstance(kind, int | Neat)", "neat"),
    ],
)
def test_the_scan_finds_each_way_to_name_a_kind(text, kind):
    assert [found for _, found in kinds_tested(text)] == [kind]


def test_no_other_file_tests_for_a_kind_by_name():
    texts = {file: file.read_text("utf-8") for package in PACKAGES for file in package.rglob("*.py")}
    found = [
        f"{file.relative_to(ROOT)}:{line}: {kind}"
        for file, text in texts.items()
        if re.search(r"\.kind\b|\.genomes\b", text)
        for line, kind in kinds_tested(text)
        if not file.stem.startswith(kind)
    ]
    for file in (ROOT / "compiler").rglob("*.ga"):
        found += [
            f"{file.relative_to(ROOT)}: {line}" for line in re.findall(r".*genome\.kind\b.*", file.read_text("utf-8"))
        ]
    assert found == []
