"""The container of compiled programs and checkpoints: a zip file with a JSON header, `.npy` arrays and plain files."""

import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evofuse_runtime.errors import UserError
from evofuse_runtime.store.paths import atomically

HEADER = "header.json"
_ARRAY = ".npy"
# What zipfile, json and NumPy raise for bytes that are not what they should be.
_DAMAGE = (zipfile.BadZipFile, EOFError, OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError)


class Format(NamedTuple):
    """`remedy` says what to do about a file that cannot be used."""

    name: str
    version: int
    remedy: str
    oldest: int | None = None  # The first version that is still read, if that is an earlier one.

    def header(self, **fields: Any) -> dict[str, Any]:
        return {"format": f"evofuse {self.name}", "version": self.version, **fields}

    def require(self, header: Mapping[str, Any], path: Path) -> None:
        if header["format"] != f"evofuse {self.name}":
            raise ValueError(header["format"])
        if header["version"] not in range(self.oldest or self.version, self.version + 1):
            raise UserError(
                f"`{path}` has version {header['version']} of the {self.name} format, "
                f"and this release of evofuse reads version {self.version}",
                help=f"use the release that wrote it, or {self.remedy}",
            )

    @contextmanager
    def reading(self, path: Path) -> Iterator[None]:
        """Turns whatever goes wrong while a file is decoded into a message that names it."""
        try:
            if path.exists() and not path.is_file():
                raise ValueError(path)
            yield
        except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
            raise UserError(f"cannot read `{error.filename}`: {error.strerror}", help="check the path") from None
        except _DAMAGE:
            raise UserError(f"`{path}` is damaged, or is not an evofuse {self.name}", help=self.remedy) from None


class Archive:
    def __init__(self, members: zipfile.ZipFile) -> None:
        if any(member.compress_type != zipfile.ZIP_STORED for member in members.infolist()):
            raise ValueError("compressed, so that nothing bounds its size")
        self.file = members.read
        self.header: dict[str, Any] = json.loads(members.read(HEADER))

    def arrays(self) -> dict[str, np.ndarray]:
        # `file` reads a member whole, and so verifies its checksum before NumPy sees it.
        return {name: np.lib.format.read_array(io.BytesIO(self.file(name + _ARRAY))) for name in self.header["arrays"]}


@contextmanager
def opened(path: Path, kind: Format) -> Iterator[Archive]:
    with kind.reading(path), zipfile.ZipFile(path) as members:
        archive = Archive(members)
        kind.require(archive.header, path)
        yield archive


def write(path: Path, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray], files: Mapping[str, bytes]) -> None:
    """The same content gives the same bytes. The file is whole or absent, even if the power fails."""
    with atomically(path, durable=True) as stream, zipfile.ZipFile(stream, "w") as members:
        for name, content in {HEADER: json.dumps({**header, "arrays": list(arrays)}).encode(), **files}.items():
            members.writestr(zipfile.ZipInfo(name), content)
        for name, values in arrays.items():
            with members.open(zipfile.ZipInfo(name + _ARRAY), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, values, allow_pickle=False)
