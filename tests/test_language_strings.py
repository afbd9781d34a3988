"""Strings that are built from genes mean what they do in Python."""

import pytest

import evofuse
from evofuse_runtime.errors import UserError
from support import assert_agrees_with_python, build

FUNCTIONS = """
from collections import Counter

MAZE = ["S.#", ".#.", "..G"]
PAYOFF = {("C", "C"): 3, ("C", "D"): 0, ("D", "C"): 5, ("D", "D"): 1}
LONG = "the quick brown fox jumps over the lazy dog"

def dna(x):
    return "".join("ACGT"[i] for i in x)

def searches(x):
    s = dna(x)
    found = s.count("G") + 10 * s.count("AA") + 100 * s.find("CG") + 1000 * ("T" * 2 in s) + 2000 * (s[-1] not in "GC")
    return found + 10000 * (s.startswith("A") + 2 * s.endswith("GT") + 4 * (s[:2] == s[2:4]) + 8 * (s[: x[0]] < "CA"))

def letters(x):
    guess = [chr(ord("a") + g) for g in x]
    guess[1] = "d"
    text = "".join(guess).upper()
    hits = sum(1 for a, b in zip("abcdabcd", guess) if a == b) + 10 * guess.count("d") + 100 * ("b" in guess)
    return hits + 1000 * ord(text[x[0]]) + 1000000 * sum(c in text.lower() for c in LONG) + text.isalpha()

def numerals(x):
    bits = "".join(str(g % 2) for g in x)
    return int(bits, 2) + 1000 * int(str(x[0] * 457 - 500) + "1") + len(str(int(x[1]) ** 9)) * bits.isdigit()

def grown(x):
    s = ""
    for g in x:
        if g > 0:
            s += "ab" if g == 1 else "c"
    return len(s) + 100 * s.count("bc") + (1000 if s[::-1].startswith("c") else 0) + (5000 if s[8:] else 0)

def states(x):
    state, score = "flat", 0
    for step in range(40):
        g = x[step % len(x)]
        if state == "flat" and g > 1:
            state = "long" if g == 2 else "short"
        elif g == 0:
            state = "flat"
        score += len(state) + (state == "long") * 100
    return score

def game(x):
    mine, move, score = [], "CD"[x[0] % 2], 0
    for _ in range(20):
        other = mine[-1] if mine else "C"
        score += PAYOFF[move, other] + 100 * ("D" in mine)
        mine.append(move)
        move = "CD"[x[1 + 2 * (move == "D") + (other == "D")] % 2]
    return score

def cells(x):
    steps = [(a % 3, b % 3) for a, b in zip(x, x[1:])]
    return sum(1 + (MAZE[a][b] == "#") + 10 * len(MAZE[a]) for a, b in steps if MAZE[b][0] != "S")

def counted(x):
    s = dna(x)
    return len(set(s)) + 10 * Counter(s)["A"] + 100 * sum({"AC": 1, "GG": 5}.get(s[i : i + 2], 0) for i in range(7))

def affixes(x):
    s = dna(x)
    return s.startswith(("A", "CG")) + 2 * s.endswith(("T", "AA")) + 4 * (s[:2] == ("A", "A")) + 8 * s.endswith(())

def conversions(x):
    return int("9007199254740993") % 10 + 10 * bool("0") + 100 * (round(1e307 * (1 + int(x[0])), 2) < 1e308)

def each(x):
    return [f(x) for f in (searches, letters, numerals, grown, states, game, cells, counted, affixes, conversions)]
"""


def test_strings_agree_with_python():
    assert_agrees_with_python(FUNCTIONS, genes=8)


def test_bits_are_written_as_digits():
    def decoded(bits):
        return abs(int("".join(map(str, bits)), 2) - 0b101101)

    result = evofuse.minimize(decoded, evofuse.ga.binary(6), generations=30)
    assert result.compiled and result.best.genome.tolist() == [1, 0, 1, 1, 0, 1]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("a = [c for c in 'ab' + chr(n)]; a.append(1)", "both letters and numbers"),
        ("a = [c for c in 'ab' + chr(n)]; a[0] = 1", "a list of letters cannot hold an integer"),
        ("a = str(n / 2)", "only compiled for integers"),
        ("output a = chr(n)", "cannot be an output"),
    ],
)
def test_refusals(lines, message):
    with pytest.raises(UserError, match=message):
        build(f"param n = 65\n{lines}\n")
