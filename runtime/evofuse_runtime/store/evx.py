"""The `.evx` file: a compiled experiment with its sources and data."""

from pathlib import Path

from evofuse_runtime.abi.artifact import Artifact, Original
from evofuse_runtime.abi.manifest import Manifest
from evofuse_runtime.errors import UserError
from evofuse_runtime.store import archive

# The version covers the manifest and the way in which the runtime calls the code.
FORMAT = archive.Format("compiled program", 1, "make it again with `evofuse compile`")
_CODE = "code"


def write(artifact: Artifact, path: Path) -> None:
    header = FORMAT.header(manifest=artifact.manifest.to_json(), originals=[kept.name for kept in artifact.originals])
    originals = {f"originals/{number}": kept.content for number, kept in enumerate(artifact.originals)}
    try:
        archive.write(path, header, artifact.arrays, {_CODE: artifact.code, **originals})
    except OSError as error:
        raise UserError(f"cannot write `{path}`: {error.strerror}", help="choose another place") from None


def read(path: Path) -> Artifact:
    """Refuses a file that this machine cannot run."""
    artifact = read_any(path)
    if artifact.manifest.target == "cpu":
        from evofuse_runtime.devices.processor import require_fitting

        require_fitting(artifact.manifest, f"`{path}`")
    return artifact


def read_any(path: Path) -> Artifact:
    with archive.opened(path, FORMAT) as content:
        names = content.header["originals"]
        originals = tuple(Original(name, content.file(f"originals/{number}")) for number, name in enumerate(names))
        described = Manifest.from_json(content.header["manifest"])
        return Artifact(described, content.file(_CODE), content.arrays(), originals)
