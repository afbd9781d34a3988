"""The code in the language's reference, the tutorial and the README does what those pages say."""

import ast
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

from evofuse.driver import pipeline
from evofuse.frontend.syntax.nodes import Source
from evofuse.frontend.tracing.scope import BUILTINS
from evofuse.frontend.tracing.values import Namespace
from evofuse_runtime.errors import UserError
from support import run

PAGES = {
    name: (Path(__file__).parent.parent / "docs" / f"{name}.md").read_text()
    for name in ("language", "lists", "trees", "tutorial", "../README")
}
BLOCKS = {
    f"{name}-{number}": block
    for name, page in PAGES.items()
    for number, block in enumerate(re.findall(r"(?s)```python\n(.*?)```", page))
}


def check(text):
    pipeline.check(Source("page.ga", text), {})


def section(title):
    return re.search(rf"(?s)# {title}\n(.*?)\n#", PAGES["language"])[1]


@pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)
def test_code_blocks(block, tmp_path):
    """A comment after an `output` is its value."""
    promised = re.findall(r"(?m)^output (\w+) = .*# (.*)$", block)
    if "import evofuse" in block:
        script = tmp_path / "script.py"
        script.write_text(block)
        result = runpy.run_path(str(script))["result"]
        assert result.compiled and result.fun < 1e-6
        return
    if not promised:
        check(block)
        return
    outputs = run(block).outputs
    for name, value in promised:
        np.testing.assert_array_equal(outputs[name], ast.literal_eval(value))


def test_each_habit_is_refused_and_its_fix_is_not():
    rows = [re.findall("`(.*?)`", line) for line in section("Python's habits").splitlines() if line.startswith("| `")]
    assert rows
    for habit, *fixes in rows:
        with pytest.raises(UserError):
            check(habit)
        for fix in fixes:
            check(fix)


def test_every_built_in_name_is_listed():
    listed = set(re.findall(r"`(\w+)[`(]", section("Built-in functions")))
    assert {name for name, value in BUILTINS.items() if not isinstance(value, Namespace)} <= listed
