"""The examples that come with evofuse."""

import itertools
import re
from pathlib import Path

from evofuse.installation import examples_folder
from evofuse_runtime.errors import UserError, WrongSetting, suggest

_MENTIONS = re.compile(r'path\("([^"]+)"\)|python\("([^":]+):')


def available() -> dict[str, Path]:
    files = sorted([*examples_folder().glob("*.ga"), *examples_folder().glob("*.yaml")])
    return {file.name.removesuffix(".ga"): file for file in files}


def summary(file: Path) -> str:
    comment = itertools.takewhile(lambda line: line.startswith("#"), file.read_text("utf-8").splitlines())
    return " ".join(line.lstrip("# ") for line in comment).partition(". ")[0].removesuffix(".")


def write(name: str, destination: Path) -> list[Path]:
    """Copies an example and the files that it names. If any of them would replace another, nothing is written."""
    known = available()
    if (file := known.get(name.removesuffix(".ga"))) is None:
        raise WrongSetting(f"there is no example `{name}`", help=suggest(name, known) or "`evofuse new` lists them")
    names = [file.name, *("".join(groups) for groups in _MENTIONS.findall(file.read_text("utf-8")))]
    copies = {destination / name: (examples_folder() / name).read_bytes() for name in names}
    try:
        for path, content in copies.items():
            if path.exists() and path.read_bytes() != content:
                raise WrongSetting(f"`{path}` is there already", help="choose another folder with `--into`")
        for path, content in reversed(copies.items()):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise UserError(f"cannot write to `{destination}`: {error.strerror}", help="choose another folder") from None
    return list(copies)
