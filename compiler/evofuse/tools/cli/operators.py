"""`ops`."""

import dataclasses
from typing import Annotated

import typer

from evofuse.tools.cli.common import AsJson, print_json
from evofuse_runtime.errors import WrongSetting


def show_operators(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Such as sbx_crossover or nn.mlp.")] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the whole reference as Markdown.")] = False,
    library: Annotated[bool, typer.Option("--library", help="List the names of Python, NumPy and SciPy.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the operators and other built-ins, or describe one."""
    from evofuse.tools import reference

    if markdown and (name or as_json):
        raise WrongSetting("`--markdown` prints the whole reference", help="give it without a name and `--json`")
    if library and (name or as_json or markdown):
        raise WrongSetting("`--library` lists every module", help="give it alone")
    if library:
        print(reference.library_markdown())
    elif as_json:
        print_json({"operators": [dataclasses.asdict(entry) for entry in reference.find(name)]})
    else:
        print(reference.markdown() if markdown else reference.describe(name) if name else reference.overview())
