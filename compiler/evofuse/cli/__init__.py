"""The command line. A command is a function in a module here, which imports what is heavy only when it runs."""

import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from evofuse.cli import building, exchange, operators, pictures, running, sweeping
from evofuse.cli.common import reporting

app = typer.Typer(
    help="A graph compiler for genetic algorithms.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

COMMANDS: dict[str, Callable[..., None]] = {
    "run": running.run,
    "resume": running.resume,
    "sweep": sweeping.sweep,
    "compile": building.compile_file,
    "check": building.check,
    "ir": building.show_ir,
    "new": exchange.new,
    "translate": exchange.translate,
    "export": exchange.export,
    "ops": operators.show_operators,
    "report": pictures.report,
    "graph": pictures.graph,
}
for _name, _command in COMMANDS.items():
    app.command(_name)(reporting(_command))


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"evofuse {version('evofuse')}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal's encoding must not cost the result.
    app(prog_name="evofuse")
