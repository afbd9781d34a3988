"""Giving compiled code other params and data, where it can take them."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from evofuse_runtime.abi.artifact import Artifact
from evofuse_runtime.abi.manifest import Input, Manifest, Param, current_value
from evofuse_runtime.errors import WrongSetting
from evofuse_runtime.params import settings

Origin = Path | np.ndarray


class NeedsCompile(WrongSetting):
    """A setting is sound, but the code was made for another."""

    def __init__(self, message: str) -> None:
        super().__init__(message, help="compile the pipeline again, with this setting")


def rebind(artifact: Artifact, given: Mapping[str, Any]) -> Artifact:
    """The experiment with these settings changed, and all else as it was."""
    return _bind(artifact, given, afresh=False)


def bind_afresh(artifact: Artifact, given: Mapping[str, Any]) -> Artifact:
    """What compiling would give now: other params have their defaults, and all data is read again."""
    return _bind(artifact, given, afresh=True)


def _bind(artifact: Artifact, given: Mapping[str, Any], afresh: bool) -> Artifact:
    described = artifact.manifest
    settings.require_known(given, list(described.params))
    params, chosen = dict(described.params), dict[str, Any]()
    for name, param in described.params.items():
        if name in given or afresh:
            value = chosen[name] = settings.coerce(name, param.kind, given[name]) if name in given else param.default
            params[name] = replace(param, value=_stored(value) if name in given else None)
            if param.kind != "function":
                _require_open(described, param, value)
    inputs, arrays = list(described.inputs), dict(artifact.arrays)
    originals = dict(enumerate(artifact.originals))
    for number, wanted in enumerate(described.inputs):
        stand_in = f"{settings.DATA}{number}"
        place = given.get(stand_in, chosen.get(wanted.param or "", wanted.path if afresh else None))
        if place is not None:
            origin: Origin = settings.coerce(wanted.param or "data", "path", place)
            arrays |= _fitting_data(wanted, origin, stand_in in given)
            inputs[number] = replace(wanted, path=_stored(origin))
            originals[number] = settings.original(origin)
    bound = replace(described, params=params, inputs=tuple(inputs))
    kept = {name: function for name, function in artifact.functions.items() if name not in chosen}
    return Artifact(bound, artifact.code, arrays, tuple(originals.values()), kept | settings.callables(given))


def _stored(value: Any) -> Any:
    return None if isinstance(value, np.ndarray) else str(value) if isinstance(value, Path) else value


def _require_open(described: Manifest, param: Param, value: Any) -> None:
    """A value of None asks for a default that the pipeline computes."""
    compiled = current_value(param)
    is_read = any(wanted.param == param.name for wanted in described.inputs)
    if value is not None and param.buffer:
        if isinstance(value, int) != isinstance(compiled, int):
            kind = "a whole number" if isinstance(compiled, int) else "a fraction"
            raise NeedsCompile(f"this program was compiled for {kind} as `{param.name}`, not for {value}")
    # By their text, so that NaN equals itself, and neither 1 and 1.0 nor 0.0 and -0.0 are equal.
    elif value is None if is_read else repr(_stored(value)) != repr(compiled):
        shown = "its default" if compiled is None else repr(compiled)
        raise NeedsCompile(f"the param `{param.name}` was fixed at {shown} when this program was compiled")


def _fitting_data(wanted: Input, origin: Origin, stored: bool) -> dict[str, np.ndarray]:
    """What the input's buffers hold for this data."""
    from evofuse_runtime.params.reader import Reader

    name = f"`{origin if isinstance(origin, Path) else wanted.param}`"
    columns = list(wanted.arrays) if wanted.kind == "csv" else None
    reader = Reader(wanted.kind, origin, wanted.param or "", wanted.span, wanted.options, stored)
    found = reader.read(columns)
    if wanted.rows is not None and (rows := reader.row_count()) != wanted.rows:
        raise NeedsCompile(f"{name} has {rows} rows, but this program was compiled for {wanted.rows}")
    for part, (dtype, shape) in wanted.arrays.items():
        if (found[part].dtype.name, found[part].shape) != (dtype, shape):
            raise NeedsCompile(
                f"{name} gives `{part}` as {found[part].dtype} of shape {found[part].shape}, "
                f"but this program was compiled for {dtype} of shape {shape}"
            )
    if wanted.digest is not None and settings.digest({part: found[part] for part in wanted.arrays}) != wanted.digest:
        raise NeedsCompile(f"{name} differs from the data whose values are compiled into this program")
    return {buffer: found[part] for part, buffer in wanted.buffers.items()}
