import ast
import contextlib
import os
import random
import subprocess
import sys
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evofuse.frontend.syntax.nodes import Evolve, Log, Output, Param, Source, Stop, read_source
from evofuse.frontend.syntax.parser import parse
from evofuse_runtime.errors import Span, UserError, UserErrors


def tree(text):
    return parse(Source("a.ga", text))


def dump(statements, positions=True):
    return [ast.dump(statement, include_attributes=positions) for statement in statements]


def python_tree(text):
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text).body


def error_of(text):
    with pytest.raises(UserError) as caught:
        tree(text)
    return caught.value


PYTHON = [
    "",
    "\n  # only a comment",
    'def f(a, b: int = 2, c=-1,) -> float:\n    """Doc\n    string."""\n    return a, *b\n\n  # end\n',
    "def f():\n\tif a:\n\t\treturn\n\telif b: pass; pass;\n\telse:\n\n\t\tc\nd",
    "for i, (a, *b), c[0].d, in x, y:\n  while not i:\n    break\n  continue\n",
    "a = b, c = [d, *e] = f.g = h[0] = 1,",
    "x: int; y: list[int] = 1, 2; z.w: float = 0",
    *(f"a[0] {operator}= 1, 2" for operator in ["+", "-", "*", "/", "//", "%", "**", "@", "<<", ">>", "&", "|", "^"]),
    "import a.b as c, d\nfrom m.n import a, b as c\nfrom n import (\n  d,\n  e as f,\n)",
    "assert a; assert a < b <= c != d is not e not in f in g is h, 'why'",
    "(a) + (b) * ((c)); -a ** -b ** c; (a)(b).c[d]; (a, b); (); (a,); []; [a]; [a,]",
    "f(x for x in y if a if b for z in w); f((x for x in y), 1); f(*a, b, c=1,)",
    "a[:]; a[::]; a[1:]; a[:2]; a[::3]; a[1:2:]; a[1:2:3, None, :]; a[1,]; a[(1, 2)]; a[:,]",
    "lambda: 0; lambda a, b=1: lambda c: a if b else c",
    "0, 00, 1_000, 0xfe+1, 0o17, 0B11, 1., .5, 1.e3, 1E-3, 1_0.0_1e+1_0, 1e999, 007.5, 1..real",
    r'''"a" 'b' r"\d\"" '\x41\n\u00e9\N{BULLET}\d#', u"", """a"b""", a or"b", True, False, None''',
    "x = 1 + \\\n   2 # comment \\\ny = 'a\\\nb'\nz = [\n1, # one\n\n      2]",
    "log(x); log = 3; f(output=activation); stop = 1; param[0] = 2; evolve.x; when = log if stop else param",
    "for output in log: stop",
    "def f(a, b=1, /, c=2, *d: int, e, f=3, **g,): pass\ndef g(*, a): nonlocal b, c",
    "lambda *a, **b: 0; lambda a, /, *, b=1: 0; f(*a, b=1, **c, **d)",
    "{}; {a}; {a, *b,}; {a: b, **c,}; {a for a in b}; {a: b for c in d if e}; {\n1: 2}",
    "1j, 2.5e-3J, ..., a[..., 0]; del a, b[0], (c, d)",
    "for a in b: break\nelse: c\nwhile (a := b) > c:\n  for d in e: pass\n  else: break\nelse: d",
    "try: raise\nexcept A as b: raise C(d) from b\nexcept (A, B): pass\nexcept: pass\nelse: a\nfinally: b",
    "with a(b) as c, d:\n  e",
    "iffy = not_a + inner + format + r + f + True_",
    "if a:\r\n  b\r\n\r\n  c\rd\r\n\f\ne",
]


@pytest.mark.parametrize("text", PYTHON)
def test_python_gives_the_same_tree_and_positions_as_python(text):
    assert dump(tree(text)) == dump(python_tree(text))


def _joined(templates, parts):
    return st.builds(str.format, st.sampled_from(templates), parts, parts, parts)


OPERATORS = "+,-,*,/,//,%,**,@,<<,>>,&,|,^,<,<=,==,!=,>,>=,and,or,in,is,not in,is not"
SHAPES = [
    *(f"{{}} {operator} {{}}" for operator in OPERATORS.split(",")),
    *("-{}", "~{}", "not {}", "({})", "(\n {} )", "({}, {})", "[{}, *a]", "{} if {} else {}", "lambda a=1: {}"),
    *("{}({}, k={})", "f(*{})", "{}[{}]", "a[{}:{}, ::{}]", "{} .b", "[{} for a, b in {} if {}]", "f({} for a in {})"),
]
EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "log", "stop", "1", "2.5", "'s'", "None"]), lambda inner: _joined(SHAPES, inner), max_leaves=9
)
STATEMENTS = ["{}", "x = {}, {}", "{} = {}", "a[{}] += {}", "if {}:\n {}\nelif {}: pass", "while {}: {}; {}"]


@settings(max_examples=300)
@given(_joined(STATEMENTS, EXPRESSIONS))
def test_generated_programs_agree_with_python(text):
    try:
        expected = dump(python_tree(text))
    except SyntaxError:
        error_of(text)
    else:
        assert dump(tree(text)) == expected


def test_names_are_normalised_and_columns_count_characters():
    text = "\u00b5 = \ufb01t + e\u0301 + \u03c3"
    assert dump(tree(text), positions=False) == dump(python_tree(text), positions=False)
    assert Source("a.ga", text).span(tree(text)[0].value.right) == Span("a.ga", 1, 15, 1, text)


@pytest.mark.parametrize(
    ("piped", "plain"),
    [
        ("a |> f", "f(a)"),
        ("a |> m.f(b, c=1) |> g()", "g(m.f(a, b, c=1))"),
        ("a + 1 | b |> f < c |> g", "f(a + 1 | b) < g(c)"),
        ("not a |> f", "not f(a)"),
        ("(a\n  # why\n  |> f(b)\n|> (lambda x: x))", "(lambda x: x)(f(a, b))"),
    ],
)
def test_a_pipe_is_a_call(piped, plain):
    assert dump(tree(piped), positions=False) == dump(python_tree(plain), positions=False)


def test_a_pipe_is_placed_at_its_stage():
    text = "x = (a\n  |> f(b,\n c))"
    assert Source("a.ga", text).span(tree(text)[0].value) == Span("a.ga", 2, 6, 4, "  |> f(b,")


PIPELINE = """\
param log = 1, 2
evolve pop for n + 1:
    log log = log(2)
    if a: stop when when
evolve pop: pass
output output = [3]
"""


def test_the_added_statements():
    param, loop, endless, output = tree(PIPELINE)
    log, stop = loop.body[0], loop.body[1].body[0]
    assert [type(node) for node in (param, loop, log, stop, output)] == [Param, Evolve, Log, Stop, Output]
    assert [param.name, log.name, output.name, loop.target.id, endless.count] == ["log", "log", "output", "pop", None]
    values = [param.value, loop.count, log.value, stop.test, output.value]
    assert list(map(ast.unparse, values)) == ["(1, 2)", "n + 1", "log(2)", "when", "[3]"]
    assert (loop.lineno, loop.end_lineno, stop.col_offset) == (2, 4, 10)
    assert stop.test in ast.walk(loop)


def test_the_public_programs_parse(public_data):
    paths = sorted((public_data.parent / "programs").glob("*.ga"))
    assert paths
    for path in paths:
        assert any(isinstance(statement, Evolve) for statement in parse(read_source(path)))


# The text, with `§` just before the place to be blamed; a part of the message; a part of the help.
SLIPS = [
    ("if a§  # why\n  b", "missing `:`", "add"),
    ("evolve pop for 10§\n  b", "missing `:`", "add"),
    ("if a: b\nelse§\n  c", "missing `:`", "add"),
    ("def f(a)§\n  return a", "missing `:`", "add"),
    ("if a§:\nb", "indented block", "indent"),
    ("x = f§(1, g(2)\ny = 3", "never closed", "`)`"),
    ("x = §[1,\n 2)", "closed by `)` at line 2", "`]`"),
    ("x = 1§)", "closes nothing", "remove"),
    ("  §x = 1", "unexpected indentation", ":"),
    ("x = 1\n§  y = 2", "unexpected indentation", ":"),
    ("if a:\n    b\n§  c", "matches no block", "indent"),
    ("if a:\n        b\n§\tc", "tabs and spaces", "spaces only"),
    ("if a §= 1: b", "cannot assign", "=="),
    ("stop when a §= 1", "cannot assign", "=="),
    ("f(a[0] §= 1)", "cannot assign", "=="),
    ("x = §\u201ca\u201d", "quotation mark", '`"`'),
    ("x§\u00a0= 1", "no-break space", "plain space"),
    ("x = 2§\u00b2", "superscript", "**2"),
    ("x = a §\u2212 1", "minus sign", "`-`"),
    ("x = §'a\ny = 'b'", "never closed", "quotes"),
    ('x = §"""a"\n', "never closed", "quotes"),
    ('x = §"C:\\Users"', "invalid escape", "/"),
    ('x = §"\\ud800"', "invalid escape", "backslash"),
    ("from m import §*", "unexpected `*`", "from problems import"),
    ("§class A:\n  pass", "`class`", "ga.record"),
    ("def f(a, §*): pass", "must follow", "*args"),
    ("def f(**§a, b): pass", "can follow", "*args"),
    ("def f(*a, §/): pass", "cannot stand", "*args"),
    ("try: §a\nelse: b", "no `except`", "add one"),
    ("x = §f'{a'", "f-string", "{name}"),
    ("§a := 1", "`:=`", "`=`"),
    ("for a in b: c\nelse: §break", "outside", "stop when"),
    ("def f():\n  §global a", "`global`", "argument"),
    ("§@jit\ndef f(): pass", "decorators", "leave"),
    ("stop §if a > 1", "`when`", "stop when"),
    ("stop §a > 1", "`when`", "stop when"),
    ("param n§", "ends before", "param name = value"),
    ("evolve §for 10: pass", "unexpected `for`", "evolve pop for"),
    ("param §lambda = 3", "reserved", "lambda_"),
    ("§lambda = 3", "reserved", "lambda_"),
    ("x = a\n  §|> f", "inside brackets", "whole pipeline"),
    ("x = a |> §f(b) + 1", "`|>`", "brackets"),
    ("x = a if b§", "ends before", "else"),
    ("x = a §&& b", "`&&`", "`and`"),
    ("if a: b\n§else if c: d", "`else if`", "elif"),
    ("x = 1\n§else: e", "no `if`", "indent"),
    ("evolve pop:\n  §break", "outside", "stop when"),
    ("while a:\n  def f(): §continue", "outside", "stop when"),
    ("if a: §return 1", "outside a function", "def"),
    ("a, §f(x) = 1", "cannot assign", "name"),
    ("§a, b += 1", "single target", "each"),
    ("*a, §*b = c", "only one", "remove"),
    ("x = §*a", "unpack", "[*"),
    ("f(a=1, §a=2)", "`a` is given twice", "remove"),
    ("def f(a, §a): pass", "`a` is given twice", "rename"),
    ("def f(a=1, §b): pass", "no default", "last"),
    ("f(a=1, §2)", "without a name", "before"),
    ("x = §2y", "not a number", "2 * x"),
    ("x = §007", "not a number", "leading zero"),
    ("x = §" + "9" * 400, "too large", "float"),
    ("x = §" + "9" * 5000, "too large", "float"),
]


@pytest.mark.parametrize(("marked", "message", "advice"), SLIPS, ids=[slip[0][:30] for slip in SLIPS])
def test_a_slip_is_located_and_explained(marked, message, advice):
    error = error_of(marked.replace("§", ""))
    before = marked.partition("§")[0].split("\n")
    assert message in error.message
    assert advice in error.help
    assert (error.span.line, error.span.column) == (len(before), len(before[-1]) + 1)
    assert not isinstance(error, UserErrors)


def test_faults_in_different_statements_are_reported_together():
    error = error_of("a = = 1\nb = 2\ndef f(x)\n  return x\nc = 1 2\nd = (")
    assert [each.span.line for each in error.errors] == [1, 3, 5, 6]


@pytest.mark.parametrize(
    "nest",
    [
        lambda n: "[" * n + "]" * n,
        lambda n: "(" * n + "a" + ")" * n,
        lambda n: "a" + " + a" * n,
        lambda n: "a" + " ** a" * n,
        lambda n: "-" * n + "a",
        lambda n: "a" + " |> f" * n,
        lambda n: "a" + ".b" * n,
        lambda n: "[" * n + "a" + "]" * n + " = b",
        lambda n: "if a: b\n" + "elif a: b\n" * n,
        lambda n: "".join(" " * i + "if a:\n" for i in range(n)) + " " * n + "b",
    ],
)
def test_nesting_is_limited(nest):
    assert tree(nest(195))
    for depth in (201, 1100):
        assert "200 levels" in error_of(nest(depth)).message


def test_mutated_programs_give_a_tree_or_a_located_error():
    rng = random.Random(0)
    pieces = [*"()[]:,=*.'\"\\#\n\t {\0\u00a0", "|>", "\n  ", " else ", " for ", " lambda ", "stop ", "log ", "1e"]
    for _ in range(3000):
        text = rng.choice([PIPELINE, *PYTHON])
        for _ in range(rng.randint(1, 3)):
            at = rng.randint(0, len(text))
            text = text[:at] + rng.choice(["", rng.choice(pieces)]) + text[at + rng.choice([0, 0, 1, 5]) :]
        try:
            ours = tree(text)
        except UserError as error:
            assert error.help
            assert 1 <= error.span.line <= len(Source("", text).lines)
            assert 1 <= error.span.column <= len(error.span.text) + 1
        else:
            with contextlib.suppress(SyntaxError, ValueError):
                assert dump(ours, positions=False) == dump(python_tree(text), positions=False), text


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_is_saved(tmp_path, mark, line_end):
    path = tmp_path / "a.ga"
    path.write_bytes(mark + "# caf\u00e9\nx = 1\n".replace("\n", line_end).encode())
    assert read_source(path) == Source(str(path), "# caf\u00e9\nx = 1\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read"),
        (b"x = 1\n\xe9", ":2:1: error: this file is not UTF-8"),
        ("x = 1".encode("utf-16"), "not UTF-8"),
        (b"#" * (2**20 + 1), "larger than 1 MB"),
    ],
    ids=["missing", "latin-1", "utf-16", "large"],
)
def test_unreadable_files_are_refused(tmp_path, content, message):
    path = tmp_path / "a.ga"
    if content:
        path.write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_source(path)


def test_the_tables_are_cached_and_a_bad_cache_does_no_harm(tmp_path):
    def parse_in_new_process(folder):
        code = "from evofuse.frontend.syntax.parser import *; print(ast.unparse(parse(Source('', 'a |> f'))[0]))"
        environment = {**os.environ, "EVOFUSE_CACHE": str(folder)}
        result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
        assert (result.stdout, result.stderr) == ("f(a)\n", "")

    parse_in_new_process(tmp_path)
    (tables,) = tmp_path.iterdir()
    written = tables.stat().st_ino
    parse_in_new_process(tmp_path)
    assert tables.stat().st_ino == written
    tables.write_bytes(tables.read_bytes()[:100])
    parse_in_new_process(tmp_path)
    assert tables.stat().st_size > 100
    parse_in_new_process(tables / "under a file")
