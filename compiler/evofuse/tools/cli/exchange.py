"""`new`, `translate` and `export`, and what `compile --emit c` does."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from evofuse import api
from evofuse.driver.options import Options
from evofuse.tools.cli.common import AsJson, print_json, require_suffix
from evofuse_runtime.errors import UserError, WrongSetting
from evofuse_runtime.store.paths import write_atomically


def new(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Without one, they are listed.")] = None,
    into: Annotated[Path, typer.Option(metavar="DIR", help="Where to write it.")] = Path(),
    as_json: AsJson = False,
) -> None:
    """Write an example and its data, or a copy of an algorithm, to start from."""
    import shlex

    from evofuse.tools import examples

    if name is None:
        listed = {name: examples.summary(file) for name, file in examples.available().items()}
        groups = {"examples": listed, "algorithms": examples.algorithms()}
        tables = (
            "\n".join(f"{a:{max(map(len, group)) + 2}}{b}" for a, b in group.items()) for group in groups.values()
        )
        print_json(groups) if as_json else print("\n\nAlgorithms, to copy and change:\n".join(tables))
        return
    files = list(map(str, examples.write(name, into)))
    advice = f"wrote {', '.join(files)}\nrun it with: evofuse run {shlex.quote(files[0])}"
    print_json({"files": files}) if as_json else print(advice)


def translate(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A ga_config YAML file.")], as_json: AsJson = False
) -> None:
    """Print the pipeline that a YAML configuration stands for."""
    from evofuse.frontend.yaml import translation

    text = translation.translate(file).source.text
    print_json({"pipeline": text}) if as_json else print(text, end="")


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="X.onnx", help="By default, champion.onnx in DIR.")
    ] = None,
    field: Annotated[str | None, typer.Option(metavar="NAME", help="Which of a record's networks.")] = None,
    index: Annotated[int | None, typer.Option(metavar="N", help="Which individual of a front.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a run's best network as ONNX."""
    from evofuse.tools.export import networks

    networks.export_onnx(folder, output := output or folder / "champion.onnx", field, index)
    print_json({"file": str(output)}) if as_json else print(f"wrote {output}")


def emit_c(
    file: Path, output: Path, depfile: Path | None, settings: Mapping[str, Any], options: Options, as_json: bool
) -> None:
    from evofuse.tools.export import native

    require_suffix(output, ".o")
    if options.target != "cpu":
        raise WrongSetting("`--emit c` makes code for a CPU", help="leave out `--target`")
    header = output.with_suffix(".h")
    artifact, code, text = native.emit(api.source_of(file), settings, options, output.stem)
    files = {output: code, header: text.encode()}
    if depfile:
        read = [file, *list(artifact.manifest.sources)[1:], *(wanted.path for wanted in artifact.manifest.inputs)]
        target, *needed = (_for_make(Path(name)) for name in (output, *read) if name)
        files[depfile] = f"{target}: {' '.join(needed)}\n".encode()
    try:
        if header.exists() and not header.read_bytes().startswith(native.MARK.encode()):
            raise WrongSetting(f"`{header}` is there already, and evofuse did not write it", help="use another `-o`")
        for path, content in files.items():
            write_atomically(path, content)
    except OSError as error:
        raise UserError(f"cannot write `{output}` and its header: {error.strerror}", help="use another `-o`") from None
    cpu = artifact.manifest.cpu
    written = {"file": str(output), "header": str(header), "cpu": cpu}
    print_json(written) if as_json else print(f"wrote {output} and {header} for {cpu}")


def _for_make(path: Path) -> str:
    return str(path.absolute()).replace(" ", "\\ ").replace("#", "\\#").replace("$", "$$")
