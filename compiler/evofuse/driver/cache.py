"""The compile cache.

A file's name begins with a key of all that is known without compiling: the source, the options, this machine and
evofuse itself. Its manifest then says which params, data and imported files its code is good for.
"""

import functools
import hashlib
import importlib.util
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import llvmlite
import numpy as np

from evofuse.driver.forks import one_compile_at_a_time
from evofuse.driver.garbage_collection import collection_paused
from evofuse.driver.options import Options
from evofuse.driver.safe_points import interrupts_at_safe_points
from evofuse.frontend import search_path
from evofuse.frontend.syntax.nodes import Source, read_source
from evofuse.installation import cache_folder, release
from evofuse_runtime.abi.artifact import Artifact
from evofuse_runtime.devices.processor import host_features
from evofuse_runtime.errors import UserError
from evofuse_runtime.params import binding, settings
from evofuse_runtime.store import evx

MAX_BYTES = 256 << 20
MAX_FILES = 1000
MAX_VARIANTS = 32  # Of one source. A look-up may have to open them all.
_OWN_PACKAGES = ("evofuse", "evofuse_dialects", "evofuse_runtime")


def compiled(source: Source, given: Mapping[str, Any], options: Options) -> Artifact:
    folder, key = cache_folder() / "programs", _key(source, given, options)
    for path in _latest_first(folder, key):
        # A fault in the settings or the data is left for the compiler, which reports all of them in order.
        with suppress(UserError):
            entry = evx.read_any(path)
            if _imports_are_unchanged(entry, source):
                artifact = binding.bind_afresh(entry, given)
                with suppress(OSError):
                    _mark_used(path)
                return artifact
    with collection_paused():
        with one_compile_at_a_time(), interrupts_at_safe_points():
            from evofuse.driver import pipeline

        artifact = pipeline.compile_source(source, given, options)
    with suppress(OSError, UserError):  # Without a cache, everything still works.
        folder.mkdir(exist_ok=True)
        evx.write(_without_data(artifact), path := folder / f"{key}-{os.urandom(6).hex()}.evx")
        _mark_used(path)
        _trim(folder, key)
    return artifact


def _key(source: Source, given: Mapping[str, Any], options: Options) -> str:
    replaced = sorted(name for name in given if name.startswith(settings.DATA))
    place = source.file, str(Path(source.file).absolute())
    parts = _installation(), sorted(host_features()), options, place, source.text, replaced
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


@functools.cache
def _installation() -> str:
    files = [stamp for package in _OWN_PACKAGES for stamp in _stamps(_folder_of(package))]
    bindings = os.stat(_folder_of("torch_mlir")).st_mtime_ns
    return ascii((release(), sorted(files), bindings, llvmlite.__version__, np.__version__, os.uname().sysname))


def _folder_of(package: str) -> str:
    spec = importlib.util.find_spec(package)
    assert spec and spec.submodule_search_locations
    return next(iter(spec.submodule_search_locations))


def _stamps(folder: str) -> Iterator[tuple[str, int, int]]:
    for entry in os.scandir(folder):
        if not entry.is_dir():
            yield entry.path, entry.stat().st_size, entry.stat().st_mtime_ns
        elif entry.name != "__pycache__":
            yield from _stamps(entry.path)


def _imports_are_unchanged(entry: Artifact, source: Source) -> bool:
    if any(search_path.find(name, source.file) != file for name, file in entry.manifest.imports.items()):
        return False
    return all(read_source(Path(name)).text == text for name, text in list(entry.manifest.sources.items())[1:])


def _without_data(artifact: Artifact) -> Artifact:
    data = {buffer for wanted in artifact.manifest.inputs for buffer in wanted.buffers.values()}
    constants = {name: values for name, values in artifact.arrays.items() if name not in data}
    return replace(artifact, arrays=constants, originals=())


def _mark_used(path: Path) -> None:
    os.utime(path, ns=(time.time_ns(),) * 2)  # The file system's own clock is too coarse to give an order.


def _latest_first(folder: Path, prefix: str = "") -> dict[Path, int]:
    """The size of each file, from the most recently used. Another process may remove any at any time."""
    found = []
    with suppress(OSError):
        for name in os.listdir(folder):
            if name.startswith(prefix):
                with suppress(OSError):
                    found.append((os.stat(folder / name), folder / name))
    return {path: status.st_size for status, path in sorted(found, key=lambda pair: -pair[0].st_mtime_ns)}


def _trim(folder: Path, key: str) -> None:
    for path in list(_latest_first(folder, key))[MAX_VARIANTS:]:
        path.unlink(missing_ok=True)
    total = 0
    for number, (path, size) in enumerate(_latest_first(folder).items()):
        total += size
        if total > MAX_BYTES or number >= MAX_FILES:
            path.unlink(missing_ok=True)
