"""`compile`, `check` and `ir`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from evofuse import api
from evofuse.driver import cache, schedule
from evofuse.driver.options import Options
from evofuse.driver.program import ir_text
from evofuse.tools.cli.common import (
    AsJson,
    Cpu,
    NoFuse,
    PipelineFile,
    Settings,
    Target,
    parse_settings,
    print_json,
    require_suffix,
)
from evofuse.tools.cli.exchange import emit_c
from evofuse_runtime.errors import UserError, WrongSetting

_SUFFIXES = {"llvm": "ll", "asm": "s", "ptx": "ptx"}


def compile_file(
    file: PipelineFile,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="X.evx", help="By default, named after FILE.")
    ] = None,
    settings: Settings = None,
    target: Target = "cpu",
    cpu: Cpu = None,
    no_fuse: NoFuse = False,
    emit: Annotated[Literal["evx", "c"], typer.Option(help="With c: an object file X.o and a header X.h.")] = "evx",
    depfile: Annotated[Path | None, typer.Option(metavar="X.d", help="With c: list the files read, for make.")] = None,
    as_json: AsJson = False,
) -> None:
    """Compile a pipeline and its data into one file."""
    if emit == "c":
        options = Options(target, cpu, not no_fuse)
        emit_c(file, output or Path(f"{file.stem}.o"), depfile, parse_settings(settings), options, as_json)
        return
    if depfile:
        raise WrongSetting("`--depfile` is for `--emit c`", help="leave it out")
    output = require_suffix(output or Path(f"{file.stem}.evx"), ".evx")
    program = api.compile(file, target=target, cpu=cpu, fuse=not no_fuse, params=parse_settings(settings))
    program.save(output)
    described = program.manifest
    read = {wanted.param for wanted in described.inputs}
    changeable = [name for name, param in described.params.items() if param.buffer or name in read]
    if as_json:
        made_for = {"target": described.target, "cpu": described.cpu, "run_time_params": changeable}
        print_json({"file": str(output), **made_for, "seconds": {"compile": program.compile_seconds}})
    else:
        print(f"wrote {output} for {described.cpu}; --set can still change {', '.join(changeable) or 'no param'}")


def check(file: PipelineFile, settings: Settings = None, as_json: AsJson = False) -> None:
    """Look for errors, and run nothing."""
    api.check(file, params=parse_settings(settings))
    print_json({"errors": []}) if as_json else print(f"{file}: no errors")


def show_ir(
    file: PipelineFile,
    stage: Annotated[
        str, typer.Option(metavar="NAME", help="graph, fused, linalg, schedule, vector or gpu, llvm, asm or ptx.")
    ] = "fused",
    folder: Annotated[
        Path | None, typer.Option("--all", metavar="DIR", help="Write the IR after every pass, with each pass's time.")
    ] = None,
    source_lines: Annotated[bool, typer.Option("--source", help="Show the source lines among the MLIR ops.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Show the bodies of the compiler's routines.")] = False,
    settings: Settings = None,
    target: Target = "cpu",
    cpu: Cpu = None,
    no_fuse: NoFuse = False,
    as_json: AsJson = False,
) -> None:
    """Show a pipeline at a stage of its compilation."""
    from evofuse.driver import pipeline
    from evofuse.driver.dumps import Printer

    given, options = parse_settings(settings), Options(target, cpu, not no_fuse)
    if folder is None and stage == schedule.STAGE and as_json:
        print_json(schedule.schedule_json(cache.compiled(api.source_of(file), given, options).manifest))
        return
    if folder is None:
        text = ir_text(api.source_of(file), given, options, stage, full=full, source_lines=source_lines)
        print_json({"stage": stage, "ir": text}) if as_json else print(text)
        return
    taken = pipeline.snapshots(api.source_of(file), given, options, show=Printer(source_lines=source_lines))
    files = {f"{n:02}-{shot.name}.{_SUFFIXES.get(shot.stage or '', 'mlir')}": shot for n, shot in enumerate(taken, 1)}
    table = "".join(f"{shot.seconds * 1000:9.1f} ms  {name}\n" for name, shot in files.items())
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in ({name: shot.text for name, shot in files.items()} | {"times.txt": table}).items():
            (folder / name).write_text(text, "utf-8")
    except OSError as error:
        raise UserError(f"cannot write to `{folder}`: {error.strerror}", help="choose another folder") from None
    passes = [{"name": shot.name, "file": str(folder / name), "seconds": shot.seconds} for name, shot in files.items()]
    print_json({"passes": passes}) if as_json else print(table, end="")
