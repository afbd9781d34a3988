"""How functions written in the language become built-in names."""

import subprocess
import sys

import pytest

from evofuse import stdlib
from evofuse.driver import cache, pipeline
from evofuse.frontend import library
from evofuse.frontend.builtins.registry import INTRINSICS
from evofuse.frontend.syntax import scopes
from evofuse.frontend.syntax.nodes import Source
from evofuse.frontend.tracing import methods
from evofuse.frontend.tracing.scope import BUILTINS
from evofuse.tools import reference
from evofuse_runtime.errors import UserError
from support import build

FILES = {
    "first.ga": '''"""First things."""

def _helper(x):
    return 2 * x

def doubled(x, extra=0):
    """Twice a number.

    y = doubled(3)
    """
    return _helper(x) + sum([extra])

def element(a, i):
    _expect(a.ndim == 1, "`element` needs a vector, not {}", a)
    return a[i]

def applied(f, x):
    return f(x)
''',
    "second.ga": '''"""Second things."""

def _helper(x):
    return x + 100

def _length():
    total = 0
    for i in range(4):
        total += i
    return total

def counted(step):
    counts = zeros(_length())
    for i in range(5000):
        counts[i % 6] += step
    return counts

def shifted(x):
    return _helper(doubled(x))
''',
}


@pytest.fixture
def small_library(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "numpy").mkdir()
    (tmp_path / "numpy" / "none.ga").write_text('"""Where the methods of arrays are looked for."""\n')
    monkeypatch.setattr(stdlib, "FOLDER", tmp_path)
    indices = (stdlib.files, stdlib.modules, stdlib.public, stdlib.shared, methods._definitions)
    for cached in (*indices, library.parsed):
        cached.cache_clear()
    yield
    for cached in indices:
        cached.cache_clear()


def refusal(text):
    with pytest.raises(UserError) as caught:
        pipeline.check(Source("test.ga", text), {})
    return caught.value


def test_each_file_and_the_user_have_names_of_their_own(small_library):
    program = build("""
        def f(x):
            shifted = shifted(x)
            return shifted
        sum, _helper, element = 0, 0, 7
        def doubled(x):
            return -x
        output values = f(1), doubled(1), element
    """)
    assert list(program.run(seed=0).outputs["values"]) == [102, -1, 7]
    assert list(program.artifact.manifest.sources) == ["test.ga"]
    assert library.parsed.cache_info().currsize == 4


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("y = _helper(1)", "there is no `_helper`"),
        ("y = _expect(True, '')", "there is no `_expect`"),
        ("y = dubled(1)", "did you mean `doubled`?"),
        ("y = doubled(1, extr=2)", "did you mean `extra`?"),
        ("y = shifted('a')", "cannot do arithmetic with a string"),
        ("y = element(eye(2), 0)", "`element` needs a vector, not an array of shape (2, 2)"),
        ("doubled(1)", "its result is not used"),
    ],
)
def test_an_error_is_at_the_calling_line(small_library, line, words):
    error = refusal(f"x = 1\n{line}\n")
    assert words in str(error)
    assert (error.span.file, error.span.line, error.span.text, error.notes) == ("test.ga", 2, line, [])


def test_an_error_in_a_function_that_the_library_calls_keeps_its_line(small_library):
    error = refusal("def f(x):\n    return x + 'a'\ny = applied(f, 1)\n")
    assert (error.span.line, error.notes[0]) == (2, "`f` is called at test.ga:3")


def test_a_fault_is_at_the_call_that_has_it(small_library):
    program = build("param i = 3\noutput a = element(arange(9), i)\noutput b = element(arange(2), i)\n")
    with pytest.raises(UserError, match="index 3 is out of range") as caught:
        program.run(seed=0)
    assert (caught.value.span.file, caught.value.span.line) == ("test.ga", 3)


def test_only_the_loop_that_decides_a_shape_is_unrolled(small_library):
    counts = build("output counts = counted(rng.integer(1) + 1)").run(seed=0).outputs["counts"]
    assert counts.tolist() == [834, 834, 833, 833, 833, 833]


def test_the_reference_has_the_public_names(small_library):
    assert reference.describe("doubled") == "doubled(x, extra=0)\n\nTwice a number.\n\n    y = doubled(3)"
    assert [entry.name for entry in reference.sections()["Second things"]] == ["counted", "shifted"]


def test_a_program_that_uses_none_of_it_reads_none_of_it():
    script = """
from evofuse import stdlib
from evofuse.driver import pipeline
from evofuse.frontend.syntax.nodes import Source
pipeline.check(Source("test.ga", "def solve(x):\\n    return sum(x)\\noutput y = solve(ones(3))"), {})
assert stdlib.files.cache_info().misses == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_every_definition_parses_and_knows_its_names():
    names = [(file.module, name) for file in stdlib.files().values() for name in file.definitions if name[0] != "_"]
    assert len(names) == len(set(names)) and not stdlib.modules()[""].keys() & BUILTINS.keys()
    for file in stdlib.files().values():
        private = [name for name in file.definitions if name.startswith("_")]
        known = {
            *BUILTINS,
            *INTRINSICS,
            *stdlib.public(),
            *stdlib.shared(),
            *stdlib.modules(),
            *private,
            "np",
            "generation",
        }
        for definition in file.definitions.values():
            assert scopes.reads(library.parsed(definition)) <= known


def test_the_compile_cache_is_keyed_by_every_file():
    assert all(str(path) in cache._installation() for path in stdlib.files())
