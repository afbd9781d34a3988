"""A sweep's folder: a file for each finished run, and the tables that are made of them."""

import csv
import io
import json
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from evofuse.installation import release
from evofuse.tools.sweeps.grid import Setting, shared_params
from evofuse.tools.sweeps.table import FIGURES, Run, Table
from evofuse_runtime.abi.manifest import UNRECORDED
from evofuse_runtime.errors import UserError, WrongSetting
from evofuse_runtime.results.result import plain
from evofuse_runtime.store import archive
from evofuse_runtime.store.folder import locked
from evofuse_runtime.store.paths import write_atomically

INDEX, RESULTS, RUNS, CURVES, SETTINGS = "sweep.json", "results.csv", "runs.csv", "curves.csv", "settings"
SWEEP = archive.Format("sweep", 1, "delete it and sweep again")
_RUN_KEYS = {"scores", "curves", "outputs", "digest"}
_FORMULA = re.compile(r"[\s\x00-\x1f]*[-=+@\uff0d\uff1d\uff0b\uff20]")  # The signs have full-width forms too.
_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)


def _cell(value: object) -> object:
    """A spreadsheet would take some texts for formulas."""
    is_formula = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value


def _line(row: Iterable[object]) -> str:
    """The writer quotes a line break only if it is part of its own line ending, which by default has both kinds."""
    csv.writer(text := io.StringIO()).writerow(map(_cell, row))
    return text.getvalue().removesuffix("\r\n") + "\n"


def _csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    return "".join(map(_line, (header, *rows))).encode(errors="backslashreplace")


def described(table: Table) -> list[dict[str, Any]]:
    """The table's rows in the types of strict JSON."""
    return [
        plain(
            {"setting": row.setting.values, "measure": row.measure, "direction": row.direction}
            | {"runs": row.runs, "scored": row.scored}
            | row.figures
            | ({"reference": vars(row.reference)} if row.reference else {})
        )
        for row in table.rows
    ]


class SweepFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @staticmethod
    @contextmanager
    def open(path: Path) -> Iterator["SweepFolder"]:
        """A new or empty folder, or an earlier sweep's."""
        folder = SweepFolder(path)
        with ExitStack() as held:
            with folder._writing():
                if (path / INDEX).exists():
                    with SWEEP.reading(path / INDEX):
                        SWEEP.require(index := json.loads((path / INDEX).read_bytes()), path / INDEX)
                    if (earlier := index.get("release", UNRECORDED)) != release():
                        message = f"`{path}` has runs of evofuse {earlier}, and this is {release()}"
                        warnings.warn(f"{message}: they stay there, but count for no table", RuntimeWarning, 1)
                elif os.path.lexists(path) and (not path.is_dir() or any(path.iterdir())):
                    raise WrongSetting(f"`{path}` is there already, and is not a sweep's", help="choose a new folder")
                else:
                    folder._write_index(settings=[], results=[])
                held.enter_context(locked(path))
            yield folder

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            advice = "mend that, and the same command goes on from the runs that were kept"
            raise UserError(f"cannot write in `{self.path}`: {error.strerror}", help=advice) from None

    def _write(self, name: str, content: bytes) -> None:
        with self._writing():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path / name, content)

    def _write_index(self, **content: Any) -> None:
        self._write(INDEX, json.dumps(SWEEP.header(release=release(), **content)).encode())

    def _read(self, setting: Setting, seed: int) -> Run | None:
        """A file that a power cut has damaged counts as missing, so the run is done again."""
        try:
            run = json.loads((self.path / SETTINGS / setting.key / f"{seed}.json").read_bytes())
        except (OSError, ValueError):
            return None
        return run if isinstance(run, dict) and run.keys() >= _RUN_KEYS else None

    def has(self, setting: Setting, seed: int) -> bool:
        return self._read(setting, seed) is not None

    def runs(self, setting: Setting, seeds: int) -> dict[int, Run]:
        return {seed: run for seed in range(seeds) if (run := self._read(setting, seed))}

    def store(self, setting: Setting, seed: int, run: Mapping[str, Any]) -> None:
        self._write(f"{SETTINGS}/{setting.key}/{seed}.json", json.dumps(run).encode())

    def publish(self, table: Table, seeds: int, is_finished: bool) -> None:
        names, settings = list(table.rows[0].setting.values), []
        rows = (
            [*row.setting.values.values(), row.measure, row.runs, row.scored, *row.figures.values()]
            for row in table.rows
        )
        self._write(RESULTS, _csv([*names, "measure", "runs", "scored", *FIGURES], rows))
        columns = list({name: None for runs in table.runs.values() for run in runs[:1] for name in run})
        rows = (
            [*setting.values.values(), *map(run.get, columns)] for setting, runs in table.runs.items() for run in runs
        )
        self._write(RUNS, _csv([*names, *columns], rows))
        for setting, curves in table.curves.items():
            file = f"{SETTINGS}/{setting.key}/{CURVES}" if curves else None
            if file:
                self._write(file, _csv(list(curves), zip(*(line.tolist() for line in curves.values()), strict=True)))
            settings.append(
                {"label": setting.label, "values": setting.values, "objectives": setting.objectives, "curves": file}
            )
        source = Path(next(iter(table.rows[0].setting.experiment.manifest.sources))).name
        errors = list(map(str, table.faults))
        overview = {
            "source": source,
            "params": shared_params(list(table.runs)),
            "seeds": seeds,
            "finished": is_finished,
        }
        self._write_index(**overview, settings=settings, results=described(table), errors=errors)
