"""Slips and odd edits to a pipeline's source."""

import random
import re

TOKEN = re.compile(r'"[^"\n]*"|\d+\.?\d*|[^\W\d]\w*|\|>|\*\*|//|[-+*/<>=!]=|\S')
NUMBERS = "0 1 2 3 17 -1 0.5 -0.0 1e308 1e-320 9223372036854775807 2**40 nan inf True None generation".split()  # noqa: SIM905
VALUES = [
    *NUMBERS,
    *('""', '"a"', "[]", "()", "[1, 2]", "[[1.5]]", "(1, 2)", '("a", "b")', "range(3)", "range(0)", "zeros(0)"),
    *("zeros((2, 2))", "(lambda x: x)", "sum", "ga", "rng.uniform()", "rng.integer(3)", "ga.binary(2)", "pop"),
    *("ga.best(pop)", "arange(5)[:rng.integer(3)]", 'path("x")', "[True]", "float32(2)", "zip([1], [2])"),
]
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "@", "&", "<<", "<", "==", "and", "in", "is", "|>", ",", "if 1 else"]
SUFFIXES = ["[0]", "[-1]", "[:1]", "[::-1]", "[:0]", "[None]", "[0, 0]", "[[0]]", ".T", ".shape", "()", ".copy()"]
STATEMENTS = ["break", "continue", "return", "return {}", "stop when {}", "log a = {}", "output a = {}", "assert {}"]
HEADERS = ["if {}:", "for _ in {}:", "for _ in range(2):", "while {}:", "def inner():", "evolve pop for 1:"]


def mutate(text, seed, builtins):
    chance = random.Random(seed)
    text = re.sub(r"(?m)^ *#.*\n| +#.*", "", text)
    for _ in range(chance.choice([1, 1, 1, 2, 3])):
        text = (_edit_line if chance.random() < 0.25 else _edit_token)(text, chance, builtins)
    return text


def _value(text, chance):
    assigned = re.findall(r"(\w+) = ", text) or ["pop"]
    return chance.choice(chance.choice([VALUES, assigned]))


def _edit_line(text, chance, builtins):
    lines = text.splitlines()
    at, other = chance.randrange(len(lines)), chance.choice(lines).strip()
    line, value = lines[at], _value(text, chance)
    indent = line[: len(line) - len(line.lstrip())]
    lines[at : at + 1] = chance.choice(
        [
            [],
            [line, line],
            [indent + other, line],
            [line[: chance.randrange(len(line) + 1)]],
            [line, indent + chance.choice(STATEMENTS).format(value)],
            [indent + chance.choice(HEADERS).format(value), "    " + line],
            [indent + chance.choice(HEADERS).format(value), "    " + line],
        ]
    )
    return "\n".join(lines) + "\n"


def _edit_token(text, chance, builtins):
    token = chance.choice(list(TOKEN.finditer(text)))
    before, word, after = text[: token.start()], token.group(), text[token.end() :]
    value, function = _value(text, chance), chance.choice(builtins)
    if chance.random() < 0.1:
        edits = ["", word + word, chance.choice("()[]:,.=\"'\\\t\né×")]  # noqa: RUF001
    elif word in OPERATORS:
        edits = OPERATORS
    elif before.endswith(("ga.", "nn.", "rng.", "data.", "physics.")):
        space = before[:-1].rsplit(maxsplit=1)[-1][-2:]
        edits = [name.split(".")[1] for name in builtins if f"{space}." in name] or [word]
    elif after.startswith("(") and word.isidentifier():
        edits = [function]
    elif word[0].isdigit():
        edits = [value, chance.choice(NUMBERS)]
    elif word in ")]":
        edits = [word + chance.choice(SUFFIXES), f", {value}{word}", f"{word} {chance.choice(OPERATORS)} {value}"]
    elif (
        word.isidentifier() and not after.startswith((".", "=", " =")) and word not in ("def", "param", "for", "return")
    ):
        edits = [value, value, word + chance.choice(SUFFIXES), f"{function}({word})", f"{function}({word}, {value})"]
    else:
        return _edit_token(text, chance, builtins) if chance.random() < 0.97 else text
    return before + chance.choice(edits) + after


def call(seed, builtins):
    """A pipeline that calls a built-in function with any arguments at all."""
    chance = random.Random(seed)
    values = [*VALUES, *["x", "x[0]", "x > 0", "outer(x, x)", "x[: int(x[0])]", "int(x)", "int(x[1])"] * 5]
    arguments = [chance.choice(values) for _ in range(chance.choice([1, 1, 2, 2, 3]))]
    arguments += [f"{chance.choice(['axis', 'dtype', 'size'])}={chance.choice([*values, 'int', '0', '0', '-1'])}"] * (
        chance.random() < 0.2
    )
    expression = chance.choice(
        [
            *[f"{chance.choice(builtins)}({', '.join(arguments)})"] * 3,
            f"({chance.choice(values)}) {chance.choice(OPERATORS)} ({arguments[0]})",
            f"({chance.choice(values)})[{', '.join(arguments)}]",
        ]
    )
    return (
        "pop = ga.init(3, ga.real(3, -2, 3)) |> ga.evaluate_population(minimize=sum)\nx = ga.best(pop).genome\n"
        + chance.choice(
            ["output a = {}\n", "y = x.copy()\ny[:] = {}\n", "a = 0\nif x[0] > 0:\n    a = {}\noutput a = a\n"]
        ).format(expression)
    )
