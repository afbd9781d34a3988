"""A champion network as ONNX: float32 `inputs` of shape (batch, inputs) give `outputs`."""

import json
import os
from pathlib import Path
from typing import Any

from evofuse.driver.options import Options
from evofuse.driver.program import Program
from evofuse.driver.stored_run import ANY_SIZE
from evofuse.frontend.syntax.nodes import read_source
from evofuse.tools.genomes import view_of
from evofuse_runtime.abi.manifest import ValueLayout
from evofuse_runtime.data.files import read_bytes
from evofuse_runtime.errors import UserError, WrongSetting
from evofuse_runtime.results.result import Result
from evofuse_runtime.store.paths import write_atomically


def export_onnx(
    run: Result | str | os.PathLike[str],
    path: str | os.PathLike[str],
    field: str | None = None,
    index: int | None = None,
) -> None:
    """Writes the best network of a result or a run's folder. `field` picks from a record, `index` from a front."""
    if Path(path).suffix.lower() != ".onnx":
        raise WrongSetting(f"`{path}` does not end in .onnx", help="give the file a name such as `champion.onnx`")
    layout, genomes = _winners(run if isinstance(run, Result) else Path(run))
    if not (len(genomes) == 1 if index is None else 0 <= index < len(genomes)):
        advice = f"choose one with `--index`, from 0 to {len(genomes) - 1}"
        raise WrongSetting(f"this run has {len(genomes)} winner{'s' * (len(genomes) > 1)}", help=advice)
    genome = genomes[index or 0]
    networks = {name: part for name, part in (layout.parts or {"": layout}).items() if part.network}
    if not networks:
        raise UserError("this run's genome is not a network", help="its best genome is in result.json")
    if not (len(networks) == 1 if field is None else field in networks):
        advice = f"choose one of {', '.join(networks)} with `--field`" if layout.parts else "leave out `--field`"
        raise WrongSetting(f"the genome has {f'no network `{field}`' if field else 'several networks'}", help=advice)
    name = field or next(iter(networks))
    content = view_of(networks[name].kind).onnx(genome[name] if name else genome, networks[name].network)
    try:
        write_atomically(Path(path), content)
    except OSError as error:
        raise UserError(f"cannot write `{path}`: {error.strerror}", help="choose another place") from None


def _winners(run: Result | Path) -> tuple[ValueLayout, list[Any]]:
    from evofuse_runtime.store.folder import RunFolder
    from evofuse_runtime.store.writer import RESULT, RESULT_FORMAT

    nothing = UserError("this run has no winner", help="score a population, and let the run end or resume it")
    if isinstance(run, Result):
        if run.winners is None:
            raise nothing
        return run.winners.layout, [winner.genome for winner in run.winners.individuals()]
    kept = RunFolder.read(run)
    winners = Program(read_source(kept.source), kept.settings(), Options()).manifest.winners
    if winners is None or not (file := kept.path / RESULT).exists():
        raise nothing
    with RESULT_FORMAT.reading(file):
        result = json.loads(read_bytes(file, ANY_SIZE))
        return winners.genome, [winner["genome"] for winner in result.get("front") or [result["best"]]]
