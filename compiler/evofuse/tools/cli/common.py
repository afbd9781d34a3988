"""What all commands share: options, JSON output, and the way that faults become messages and exit statuses."""

import dataclasses
import functools
import json
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from evofuse_runtime.errors import UserError, WrongSetting
from evofuse_runtime.params.settings import Typed

FAULT, WRONG_CALL, INTERRUPTED = 1, 2, 130

PipelineFile = Annotated[Path, typer.Argument(metavar="FILE", help="A .ga pipeline.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Set a param. It may be repeated.")
]
Target = Annotated[str, typer.Option(metavar="cpu|cuda", help="What to run on.")]
Cpu = Annotated[
    str | None, typer.Option(metavar="NAME", help="x86-64-v3, x86-64-v4 or armv8-a. By default, this machine's.")
]
NoFuse = Annotated[bool, typer.Option("--no-fuse", help="Give each operator a kernel of its own.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same result.")]
Threads = Annotated[int | None, typer.Option(metavar="N", help="By default, one for each core.")]


def parse_settings(pairs: Sequence[str] | None) -> dict[str, Any]:
    """Of a name that is set twice, the later value holds."""
    settings: dict[str, Any] = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not equals or not (name.strip().isidentifier() or ".py:" in name):
            raise WrongSetting(f"`--set {pair}` is not a name and a value", help="write `--set name=value`")
        settings[name.strip()] = Typed(value)
    return settings


def require_suffix(output: Path, suffix: str) -> Path:
    if output.suffix.lower() != suffix:
        raise WrongSetting(f"`{output}` does not end in {suffix}", help=f"give it a name such as `-o x{suffix}`")
    return output


def print_json(content: dict[str, Any]) -> None:
    print(json.dumps(content, allow_nan=False))


def _described(error: UserError) -> dict[str, Any]:
    place = dataclasses.asdict(error.span) if error.span else {}
    return {"message": error.message, **place, "notes": error.notes, "help": error.help}


def _warning_printer() -> Callable[..., None]:
    """Each text is printed once. Python forgets what it has shown whenever an import adds a filter."""
    show = functools.cache(lambda text: print(f"warning: {text}", file=sys.stderr))
    return lambda message, *_, **__: show(str(message))


def _is_interruption(error: BaseException) -> bool:
    """While it makes a class, Python wraps Ctrl-C in a RuntimeError. MLIR's callbacks keep only its name."""
    return any(isinstance(part, KeyboardInterrupt) for part in (error, error.__cause__)) or "KeyboardInterrupt" in str(
        error
    )


def reporting(command: Callable[..., None]) -> Callable[..., None]:
    """If the command has an argument `as_json` and that is set, its faults are printed as JSON too."""

    @functools.wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _warning_printer()
                command(**arguments)
            sys.stdout.flush()
        except UserError as error:
            print(error, file=sys.stderr)
            if arguments.get("as_json"):
                result = error.result.to_json() if hasattr(error, "result") else {}
                print_json(result | {"errors": [_described(part) for part in getattr(error, "errors", [error])]})
            raise typer.Exit(WRONG_CALL if isinstance(error, WrongSetting) else FAULT) from None
        except BrokenPipeError:
            raise
        except (OSError, MemoryError) as error:
            print(f"error: {str(error) or 'out of memory'}", file=sys.stderr)
            raise typer.Exit(FAULT) from None
        except (KeyboardInterrupt, RuntimeError) as error:
            if not _is_interruption(error):
                raise
            raise typer.Exit(INTERRUPTED) from None

    return guarded
