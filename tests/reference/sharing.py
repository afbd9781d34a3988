"""Random functions in which arrays are shared: by helpers that change arguments, views, nested lists and tuples."""

import random

from reference.functions import MODULUS, Writer

HELPERS = """\
def bump(v, k):
    v[k % len(v)] += k % 7 + 1
    return v[0] % 50
def same(v):
    return v
def fresh(v):
    w = v + 1
    w[0] = 3
    return w
def either(v, w, k):
    if k % 2 == 0:
        return v
    return w
def halves(v):
    return v[:3], v[3:]
def turn(rows, k):
    rows[0], rows[k % 2] = rows[k % 2], rows[0]
    return k % 3
def poke(rows, k):
    for row in rows:
        row[k % 3] += 1
    return 1
def remember(k, seen):
    def inner():
        seen[1] = (seen[1] + k) % 11
        return seen[1]
    return inner() + inner()
"""
VECTORS, LISTS = ("u", "v", "w"), ("rows", "others")


class SharingWriter(Writer):
    """`x` has six genes, `m` is a 2 by 3 array, `u`, `v` and `w` have three elements, and `pair` holds two such.

    `rows` and `others` are lists of two such arrays, `cells` is one of two lists, and `points` one of two tuples.
    """

    def __init__(self, chance, statements):
        super().__init__(chance, 0, [], statements)

    def atom(self):
        return self.pick(super().atom(), f"{self.pick(*VECTORS, 'cell', 'point')}[{self.chance.randrange(3)}]")

    def side(self):
        return self.pick("0", "1", f"{self.atom()} % 2")

    def vector(self, depth=1):
        name, inner = self.pick(*VECTORS), lambda: self.vector(0)
        views = ["x[:3]", "x[1::2]", f"m[{self.side()}]", f"{name}[::-1]", "m.reshape(6)[2:5]", "m.T.reshape(6)[:3]"]
        items = [f"{self.pick(*LISTS)}[{self.side()}]", f"pair[{self.pick(0, 1)}]"]
        copies = [f"({name} + 1)", f"{name}.copy()", f"array({name})", f"{name}[[2, 0, 1]]", "m.flatten()[:3]"]
        nested = [
            lambda: f"{self.pick('same', 'fresh')}({inner()})",
            lambda: f"either({inner()}, {inner()}, {self.atom()})",
            lambda: f"({inner()} if {self.condition(0)} else {inner()})",
            lambda: f"({inner()} * 2 % 9 + {self.call(0)} % 5)",
        ]
        simple = self.pick(name, name, self.pick(*views), self.pick(*items), self.pick(*copies))
        return self.one_of(*nested) if depth and self.chance.random() < 0.3 else simple

    def call(self, depth):
        return self.one_of(
            lambda: f"bump({self.pick(self.vector(depth), 'x', 'cell')}, {self.atom()})",
            lambda: f"{self.pick('turn', 'poke')}({self.pick(*LISTS, 'cells')}, {self.atom()})",
            lambda: f"remember({self.atom()}, {self.vector(0)})",
        )

    def assignment(self):
        first, second = self.chance.sample(VECTORS, 2)
        rows, side, k = self.pick(*LISTS), self.side(), self.chance.randrange(3)
        self.line(
            self.one_of(
                lambda: f"{first} = {self.vector()}",
                lambda: f"{first}, {second} = {self.pick(f'{second}, {first}', 'halves(x)', 'pair', rows, 'm')}",
                lambda: f"{first}[{k}] = {self.integer(1)} % 50",
                lambda: f"{first}[{k}] += 2",
                lambda: f"{first} += {self.vector(0)} % 3",
                lambda: f"{first}[:] = {self.vector()}",
                lambda: f"a = (a + {self.call(1)}) % {MODULUS}",
                lambda: f"b = sum({first} * 2 + {self.call(0)}) % {MODULUS}",
                lambda: f"c = sum([{self.call(0)} for _ in range(3)]) % {MODULUS}",
                lambda: f"pair = ({self.vector()}, {self.vector()})",
                lambda: f"{rows} = {self.pick(f'[{self.vector()}, {self.vector()}]', 'rows', 'rows[:]', '[*others]')}",
                lambda: f"{rows} = [{self.pick('row', 'row.copy()', first)} for row in {self.pick(*LISTS, 'm')}]",
                lambda: f"{rows}[{side}] = {self.vector()}",
                lambda: f"{self.pick(rows, 'm', 'cells')}[{side}][{k}] += 3",
                lambda: f"m[{side}] = {self.vector()}",
                lambda: f"cell = cells[{side}]{self.pick('', '', '[:]', '.copy()')}",
                lambda: f"cell[{k}] = {self.atom()}",
                lambda: f"cells[{side}] = {self.pick('cell', 'cells[0]', '[a, b, 1]')}",
                lambda: f"point = points[{side}]",
                lambda: f"points[{side}] = {self.pick('point', 'points[1]', '(a, b, 2)')}",
            )
        )

    def result(self):
        names = self.chance.sample([*VECTORS, "x", "m", *LISTS, "pair", "cell", "cells", "point", "points"], 4)
        sums = (
            f"sum(array({name}).flatten()[-{n}:] * arange(2, {n + 2}))"
            for n, name in zip((3, 3, 2, 3), names, strict=True)
        )
        return f"(a + 3 * b + 7 * c + {' + '.join(sums)}) % {MODULUS**2}"

    def function(self, name):
        self.line("a, b, c, f, t = x[0], x[1], 2, 1, (1, 2)")
        self.line("u, v, w, m = x[:3] + 1, x[3:] * 2, arange(3), x.reshape(2, 3) + 2")
        self.line("rows, others, pair = [u + 1, v + 1], [u - 1, v - 1], (w + 1, w + 2)")
        self.line("cells, points, cell = [[a, 1, 2], [3, b, 4]], [(a, 5, 6), (7, b, 8)], [0, 0, 9]")
        self.line("point = points[0]")
        while self.left > 0:
            self.statement()
        self.line(f"return {self.result()}")
        return "\n".join([f"def {name}(x):", *self.lines, ""])


def generate(seed):
    """The text of the function `f<seed>`, which needs the `HELPERS`."""
    return SharingWriter(random.Random(seed), 2 + seed % 6).function(f"f{seed}")
