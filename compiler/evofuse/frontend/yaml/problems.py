"""What a configuration optimises: a problem that comes with evofuse, or one from the user's file."""

import keyword
import re
import warnings
from pathlib import Path

from evofuse.frontend.syntax.nodes import read_source
from evofuse.frontend.yaml import racing
from evofuse.frontend.yaml.reader import Section
from evofuse_runtime.errors import UserError

BUILT_IN = {"racing": racing.define}  # The first is the default.


def read_problem(path: Path, root: Section, evaluation: Section) -> tuple[Path, str, str]:
    """The pipeline's folder, the lines that define `genome` and `fitness`, and which way is better."""
    leaves_early = evaluation.flag("early_termination", True)
    if (name := root.text("problem") or next(iter(BUILT_IN))) in BUILT_IN:
        return path.parent, *BUILT_IN[name](root, leaves_early)
    file, built_in = path.parent / name, ", ".join(BUILT_IN)
    if file.suffix != ".ga" or not file.stem.isidentifier() or keyword.iskeyword(file.stem):
        advice = f"write `{built_in}`, or a file whose name has letters, digits and `_` and ends in .ga"
        raise root.fault("problem", f"`{name}` does not name a problem", advice)
    try:
        defined = read_source(file).text
    except UserError as error:
        raise root.fault("problem", error.message, error.help) from None
    if re.search(r"^evolve\b", defined, re.MULTILINE):
        advice = "run it as it is, or keep only its `genome` and `fitness`"
        raise root.fault("problem", f"`{name}` is a whole pipeline, with a loop of its own", advice)
    if "direction" not in root:
        raise root.fault("problem", "say which way is better", "add `direction: minimize` or `direction: maximize`")
    if "early_termination" in evaluation:
        warnings.warn(
            f"`early_termination` is for {built_in}: `{name}` itself decides when an evaluation ends", stacklevel=1
        )
    direction = root.choice("direction", ("minimize", "maximize"), "")
    return file.parent, f"\nfrom {file.stem} import genome, fitness\n", direction
