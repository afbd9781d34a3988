"""Random functions that are both Python and the pipeline language, and running them as Python."""

import functools
import random
from contextlib import contextmanager

import numpy as np

INTEGERS = ("a", "b", "c")
MODULUS = 1009  # Keeps every integer far from overflowing.


class Writer:
    """Writes one function of the integer array `x`, or with `length=0` of the two integers `p` and `q`."""

    def __init__(self, chance, length, helpers, statements):
        self.chance, self.length, self.helpers, self.left = chance, length, helpers, statements
        self.lines, self.depth, self.loops, self.counters, self.fresh = [], 1, 0, [], 0
        self.arrays = ("x", "y") if length else ()

    def pick(self, *options):
        return self.chance.choice(options)

    def one_of(self, *writers):
        return self.chance.choice(writers)()

    def name(self):
        self.fresh += 1
        return f"i{self.fresh}"

    def line(self, text):
        self.lines.append("    " * self.depth + text)

    @contextmanager
    def counting(self, name):
        self.counters.append(name)
        yield
        self.counters.pop()

    def atom(self):
        if self.arrays and self.chance.random() < 0.3:
            return f"{self.pick(*self.arrays)}[{self.chance.randrange(-self.length, self.length)}]"
        return self.pick(*INTEGERS, *INTEGERS, *self.counters, *self.counters, str(self.chance.randint(-4, 9)))

    def index(self, depth=1):
        return f"{self.integer(depth)} % {self.length}{self.pick('', '', f' - {self.length}')}"

    def part(self):
        def bound():
            return self.pick("", str(self.chance.randint(-3, 5)), self.index(0), self.index(0), self.atom())

        return f"{self.pick(*self.arrays)}[{bound()}:{bound()}{self.pick('', '', '', ':-1', ':2', ':-3')}]"

    def items(self, depth):
        name = self.name()
        source = self.one_of(*[self.part] * 2 * bool(self.arrays), lambda: f"range({self.integer(0)} % 5)")
        with self.counting(name):
            test = self.pick("", f" if {self.condition(0)}")
            return f"[{self.integer(depth)} for {name} in {source}{test}]"

    def call(self, depth):
        name, takes_array = self.chance.choice(self.helpers)
        if takes_array and self.arrays:
            return f"{name}({self.pick(*self.arrays)}.copy())"
        return self.atom() if takes_array else f"{name}({self.integer(depth)} % 50, {self.atom()})"

    def integer(self, depth=2):
        if depth == 0:
            return self.atom()
        inner = functools.partial(self.integer, depth - 1)
        plain = [
            lambda: f"({inner()} {self.pick('+', '-', '*', '+', '-', '&', '^')} {inner()})",
            lambda: f"({inner()} {self.pick('+', '-')} {inner()})",
            lambda: f"({inner()} {self.pick('//', '%')} {self.pick('2', '3', '-5', '16', f'({inner()} | 1)')})",
            lambda: f"{self.pick('min', 'max')}({inner()}, {inner()})",
            lambda: f"abs({inner()})",
            lambda: f"({inner()} if {self.condition(depth - 1)} else {inner()})",
            lambda: f"({inner()} {self.pick('and', 'or')} {inner()})",
            lambda: self.pick("int(f)", "t[0]", "t[-1]"),
            lambda: f"int(sum({self.items(depth - 1)}))",
        ]
        of_arrays = [
            lambda: f"{self.pick(*self.arrays)}[{self.index(depth - 1)}]",
            lambda: f"{self.pick(*self.arrays)}[{self.index(depth - 1)}]",
            lambda: f"{self.pick('sum', 'len')}({self.part()})",
            lambda: f"{self.pick('argmax', 'argmin', 'sum')}(x - y)",
            lambda: f"sum(x[y > {self.atom()}])",
        ]
        return self.one_of(*plain, *of_arrays * bool(self.arrays), *[lambda: self.call(depth - 1)] * bool(self.helpers))

    def condition(self, depth=1):
        def comparison():
            return f"{self.integer(depth)} {self.pick('<', '<=', '>', '>=', '!=')} {self.atom()}"

        return self.one_of(
            comparison,
            lambda: f"{self.integer(depth)} % {self.pick(2, 3, 5)} == {self.pick(0, 1)}",
            lambda: f"({comparison()} {self.pick('and', 'or', 'and not')} {comparison()})",
            lambda: f"{self.atom()} < {self.atom()} <= {self.integer(depth)}",
            lambda: f"f > {self.atom()}",
        )

    def assignment(self):
        first, second = self.chance.sample(INTEGERS, 2)
        self.line(
            self.one_of(
                lambda: f"{first} = {self.integer()} % {MODULUS} - 9",
                lambda: f"{first} = ({first} + {self.integer(1)}) % {MODULUS}",
                lambda: f"{first} {self.pick('+=', '-=')} {self.integer(1)} % 7",
                lambda: f"{first}, {second} = {second}, ({first} + {self.atom()}) % {MODULUS}",
                lambda: f"f = f * 0.5 + {self.atom()} / 3",
                lambda: f"t = (t[1], {self.atom()})",
                lambda: f"{first}, {second} = t",
            )
        )

    def array_assignment(self):
        target, other = self.chance.sample(self.arrays, 2)
        start, stop, here, there, name = self.index(0), self.index(0), self.index(0), self.index(0), self.name()
        if self.chance.random() < 0.2:
            with self.counting(name):
                return self.line(f"{target} = array([{self.integer()} % 23 for {name} in range({self.length})])")
        return self.line(
            self.one_of(
                lambda: f"{target}[{self.index()}] = {self.integer(1)} % {MODULUS}",
                lambda: f"{target}[{self.index()}] += {self.atom()} % 5",
                lambda: f"{target}[{here}], {target}[{there}] = {target}[{there}], {target}[{here}]",
                lambda: f"{target}[{start}:{stop}] = {self.pick(target, other)}[{start}:{stop}][::-1]",
                lambda: f"{target}[{start}:{stop}] = {self.atom()}",
                lambda: f"{target}[1:] = {target}[:-1]",
                lambda: f"{target} = ({target} * 3 + {other}[::-1] + {self.atom()}) % 31",
                lambda: f"{target} = where({other} > {self.atom()}, {other}, {target})",
                lambda: f"{target}[{other} % 3 == 0] -= 1",
                lambda: f"{target} = {target}[{other} % {self.length}]",
                lambda: f"{target} += {other} % 3",
                lambda: f"x, y = y.copy(), {self.pick('x.copy()', 'cumsum(x) % 17')}",
            )
        )

    def block(self, header, *first_lines, loops=0):
        self.line(header)
        self.depth, self.loops = self.depth + 1, self.loops + loops
        for text in first_lines:
            self.line(text)
        for _ in range(self.chance.randint(1, 3)):
            self.statement()
        if header.startswith(("if", "el")) and self.chance.random() < 0.5:
            self.line(self.pick(f"return {self.result()}", *["break", "continue"] * 2 * bool(self.loops)))
        self.depth, self.loops = self.depth - 1, self.loops - loops

    def branch(self):
        self.block(f"if {self.condition()}:")
        if self.chance.random() < 0.3:
            self.block(f"elif {self.condition()}:")
        if self.chance.random() < 0.4:
            self.block("else:")

    def for_loop(self):
        name = self.name()
        sources = [
            f"range({self.chance.randint(0, 5)})",
            f"range({self.atom()} % 6)",
            f"range({self.atom()} % 4, {self.atom()} % 9, 2)",
            f"range({self.atom()} % 7, 0, -1)",
            f"({self.atom()}, {self.atom()})",
            *([f"{self.part()}.copy()[:6]"] if self.arrays else []),
        ]
        header = f"for {name} in {self.pick(*sources)}:"
        with self.counting(name):
            self.block(header, loops=1)

    def while_loop(self):
        name = self.name()
        self.line(f"{name} = 0")
        with self.counting(name):
            if self.chance.random() < 0.3:
                self.block("while True:", f"{name} += 1", f"if {name} > {self.atom()} % 6:", "    break", loops=1)
            else:
                self.block(f"while {name} < 6 and {self.condition()}:", f"{name} += 1", loops=1)

    def long_loop(self):
        """Like a simulation: up to hundreds of passes, whose number differs between individuals."""
        end = self.pick("break", f"return {self.result()}")
        lines = [f"a = (a * 31 + {self.atom()} + step) % {MODULUS}", "if a < 15:", f"    {end}"]
        with self.counting("step"):
            if self.chance.random() < 0.5:
                self.block("for step in range(200):", *lines, loops=1)
            else:
                self.line("step = 0")
                self.block("while step < 300:", "step += 1", *lines, loops=1)

    def statement(self):
        self.left -= 1
        simple = [self.assignment] * 3 + [self.array_assignment] * 3 * bool(self.arrays)
        nested = [self.branch] * 4 + [self.for_loop, self.for_loop, self.while_loop] * (self.loops < 2)
        self.one_of(*simple, *nested * (self.left > 0 and self.depth < 5))

    def result(self):
        digest = " + sum((x + 2 * y) * weights)" if self.arrays else ""
        return f"(a + 3 * b + 7 * c + t[0] + int(f * 64){digest} + {self.atom()}) % {MODULUS**2}"

    def function(self, name, long=False):
        self.line("a, b, c, y = x[0], x[1], x[2], x[::-1] + 1" if self.arrays else "a, b, c = p, q, 2")
        self.line("f, t = 1, (a, 1)")
        self.statement()
        if long:
            self.long_loop()
        while self.left > 0:
            self.statement()
        self.line(f"return {self.result()}")
        return "\n".join([f"def {name}({'x' if self.arrays else 'p, q'}):", *self.lines, ""])


def generate(seed, length, style):
    """The text of the function `f<seed>` of an array, and of its helpers.

    In the style "genes", the branches and loops are those of one gene. In the style "long" there is a long loop.
    """
    chance, helpers, texts = random.Random(seed), [], []
    if style == "genes":
        texts.append(Writer(chance, 0, [], 9).function(f"gene{seed}"))
        genes = f"array([gene{seed}(x[j], x[j - 1] + j) for j in range({length})])"
        return f"{texts[0]}def f{seed}(x):\n    return sum({genes} * weights)\n"
    for name, size in ((f"scalar{seed}", 0), (f"array{seed}", length)):
        texts.append(Writer(chance, size, [], 2).function(name))
        helpers.append((name, bool(size)))
    writer = Writer(chance, length, helpers, 5 if style == "long" else 9)
    return "".join([*texts, writer.function(f"f{seed}", long=style == "long")])


def as_python(text):
    """The functions of a text."""
    names = ("arange", "argmax", "argmin", "array", "cumsum", "sum", "where", "zeros")
    exec(text, scope := {name: getattr(np, name) for name in names})
    return scope
