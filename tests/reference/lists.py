"""Random functions that resize lists, under several names and in branches, loops and helpers."""

import random
import textwrap

HELPERS = """\
def push(target, value):
    target.append(value)
    return target
def digest(items):
    total = len(items)
    for item in items:
        total = (total * 31 + item) % 10007
    return total
"""

_STATEMENTS = [
    "{a}.append({v})",
    "{a}.append({v})",
    "{a}.insert({v} - 4, {v})",
    "{a}.extend([{v}, {v}])",
    "{a} += {b}[:2]",
    "{a} = {b}",
    "{a} = {b}[1:]",
    "{a} = {b}.copy()",
    "{a} = []",
    "{a} = [{v}] * 2",
    "{a} = {a} + [{v}]",
    "{a} = push({b}, {v})",
    "{a}, {b} = {b}, {a}",
    "{a}.reverse()",
    "{a}.sort()",
    "{a}.clear()",
    "{a}[1:3] = [{v}]",
    "del {a}[:{v} % 3]",
    "if {a}:\n    t += {a}.pop()",
    "if {a}:\n    t += {a}.pop({v} % len({a}))",
    "if {a}:\n    {a}[-1] += {v}",
    "if 3 in {a}:\n    {a}.remove(3)",
    "t += {a} < {b}",
    "t += len({a})",
    "rows.append(({v}, {v}))",
    "if rows:\n    p, q = rows.pop(0)\n    t += p * q",
    "rows.sort()",
    "bins[{v} % len(bins)].append({v})",
    "bins.append({a}[:])",
    "bins.append({a})\n{a} = []",
    "bins.insert({v} % 3, [{v}])",
    "bins[-1] = {a} + [{v}]",
    "{a} = bins[{v} % len(bins)]",
    "if len(bins) > 1:\n    {a} = bins.pop(0)",
    "for one in bins:\n    if one:\n        t += one.pop(0)",
]


def _block(rng, depth, in_loop):
    lines = []
    for _ in range(rng.randint(2, 3) if depth else 5):
        test = f"x[{rng.randrange(6)}] + t % 3 > 5"
        if depth < 2 and rng.random() < 0.3:
            head = rng.choice([f"if {test}", "for _ in range(2)", f"for _ in range(x[{rng.randrange(6)}] % 4)"])
            lines.append(f"{head}:\n" + textwrap.indent(_block(rng, depth + 1, in_loop or head[0] == "f"), "    "))
        elif in_loop and rng.random() < 0.1:
            lines.append(f"if {test}:\n    {rng.choice(['break', 'continue', 'return digest(a)'])}")
        else:
            a, b = rng.sample("abc", 2)
            parts = rng.choice(_STATEMENTS).split("{v}")
            text = "".join(f"{part}x[{rng.randrange(6)}]" for part in parts[:-1]) + parts[-1]
            lines.append(text.format(a=a, b=b))
    return "\n".join(lines)


def generate(seed):
    end = "return t + digest(a) + 3 * digest(b) + 5 * digest(c) + digest([p - q for p, q in rows])"
    start = "a, b, c, rows, bins, t = [], [x[0]], [1, 2, 3], [], [[], []], 0"
    body = f"{start}\n{_block(random.Random(seed), 0, False)}\n{end} + digest([digest(one) for one in bins])"
    return f"def lists{seed}(x):\n{textwrap.indent(body, '    ')}\n"
