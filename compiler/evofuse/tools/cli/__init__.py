"""The command line. A command is a function in a module here, which is imported only when it is asked for."""

import gc
import importlib
import io
import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

COMMANDS = {
    "run": "running.run",
    "resume": "running.resume",
    "sweep": "sweeping.sweep",
    "compile": "building.compile_file",
    "check": "building.check",
    "ir": "building.show_ir",
    "new": "exchange.new",
    "translate": "exchange.translate",
    "export": "exchange.export",
    "ops": "operators.show_operators",
    "report": "pictures.report",
    "graph": "pictures.graph",
}


def _command(name: str) -> Any:
    from evofuse.tools.cli.common import reporting

    module, function = COMMANDS[name].split(".")
    single = typer.Typer(add_completion=False)
    single.command(name)(reporting(getattr(importlib.import_module(f"{__name__}.{module}"), function)))
    return typer.main.get_command(single)


class _Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        # A misspelt name needs them all, for the suggestion.
        for name in ({cmd_name} & COMMANDS.keys() or COMMANDS.keys()) - self.commands.keys():
            self.add_command(_command(name))
        return self.commands.get(cmd_name)


app = typer.Typer(
    cls=_Commands,
    help="A graph compiler for genetic algorithms.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        from evofuse.installation import release

        print(f"evofuse {release()}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal's encoding must not cost the result.
    # Imports make many objects and no garbage, so looking for it among them, now and at the exit, only costs time.
    gc.disable()
    try:
        importlib.import_module("evofuse.api")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    gc.freeze()
    gc.enable()
    app(prog_name="evofuse")
