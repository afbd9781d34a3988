"""A mutated pipeline gives a result or an error with its place, and never anything else."""

import contextlib
import re
import subprocess
import sys
from pathlib import Path

from evofuse import stdlib
from evofuse.driver import pipeline
from evofuse.frontend.syntax.nodes import Source
from evofuse.frontend.tracing.scope import BUILTINS
from evofuse_runtime.errors import UserError
from reference import mutations
from support import build

EXAMPLES = sorted((Path(__file__).parent.parent / "examples").glob("*.ga"))
NAMES = sorted(
    name
    for outer, value in BUILTINS.items()
    for name in ([f"{outer}.{inner}" for inner in value.members] if hasattr(value, "members") else [outer])
    if name != "python"
) + sorted(stdlib.public())


def mutant(seed, files=EXAMPLES):
    file = files[seed // 3 % len(files)]
    if seed % 3 == 2:
        return Source(str(file), mutations.call(seed, NAMES))
    text = re.sub(r"param (generations|steps) = \d+", r"param \1 = 2", file.read_text())
    return Source(str(file), mutations.mutate(text, seed, NAMES))


@contextlib.contextmanager
def only_located_errors(source):
    try:
        yield
    except UserError as error:
        for fault in getattr(error, "errors", [error]):
            assert fault.message, source.text
            if "time limit" in fault.message:  # A mutant may loop for ever, which is no one line's fault.
                continue
            assert fault.span is not None, f"{fault}\n{source.text}"
            assert fault.span.file != source.file or 1 <= fault.span.line <= len(source.lines)
    except Exception as error:
        error.add_note(source.text)
        raise


def is_accepted(source):
    with only_located_errors(source):
        pipeline.check(source, {})
        return True
    return False


def run_accepted(seeds, files=EXAMPLES):
    for source in filter(is_accepted, (mutant(seed, files) for seed in seeds)):
        print(source.text, flush=True)
        with only_located_errors(source):
            build(source.text, file=source.file).run(threads=2, time_limit=0.2)


def test_checking():
    assert 20 < sum(is_accepted(mutant(seed)) for seed in range(300)) < 280


def test_running():
    """In a process of its own, where a crash or a hang is a plain failure."""
    command = [sys.executable, "-c", "import test_language_fuzz as fuzz; fuzz.run_accepted(range(1000, 1030))"]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
    assert "ga.init" in done.stdout
