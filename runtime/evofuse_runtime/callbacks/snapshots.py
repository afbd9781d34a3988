"""A Python file and the neighbours that it imports, as they were at one moment, and importing them from there."""

import ast
import sys
import types
from collections.abc import Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path

from evofuse_runtime.abi.artifact import Snapshot

_PACKAGE = "__init__.py"


def take(file: Path, name: str) -> Snapshot:
    contents = {file.name: file.read_bytes()}
    for importer in (waiting := [file.name]):
        for module in _imported(importer, contents[importer]):
            places = (f"{'/'.join(module)}{ending}" for ending in (f"/{_PACKAGE}", ".py"))
            found = next((place for place in places if (file.parent / place).is_file()), None)
            if found and found not in contents:
                contents[found] = (file.parent / found).read_bytes()
                waiting.append(found)
    return Snapshot(file, name, contents)


def serve_imports(snapshot: Snapshot) -> None:
    """From now on, `import` finds these neighbours as they are here. Others are found as a script finds them."""
    if str(snapshot.file.parent) not in sys.path:
        sys.path.insert(0, str(snapshot.file.parent))
    if _finder not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _finder)
    _finder.serve(
        {
            name.removesuffix(f"/{_PACKAGE}").removesuffix(".py").replace("/", "."): (snapshot.file.parent / name, text)
            for name, text in snapshot.contents.items()
        }
    )


def _imported(importer: str, content: bytes) -> Iterator[Sequence[str]]:
    """All that may be a module among what a file imports, with the packages above it. A name comes in its parts."""
    try:
        tree = ast.parse(content)
    except (SyntaxError, ValueError):  # Importing it reports that.
        return
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                modules = [alias.name.split(".") for alias in aliases]
            case ast.ImportFrom(module=module, names=aliases, level=level):
                package = importer.split("/")[:-level] + (module.split(".") if module else [])
                modules = [[*package, alias.name] for alias in aliases]
            case ast.Call(
                func=ast.Name(id="import_module") | ast.Attribute(attr="import_module"),
                args=[ast.Constant(value=str(name))],
            ) if all(part.isidentifier() for part in name.split(".")):
                modules = [name.split(".")]
            case _:
                continue
        yield from (parts[: length + 1] for parts in modules for length in range(len(parts)))


class _Loader(SourceFileLoader):
    def __init__(self, name: str, file: Path, content: bytes) -> None:
        super().__init__(name, str(file))
        self.content = content

    def get_code(self, fullname: str) -> types.CodeType:
        return self.source_to_code(self.content, self.path)


class _Finder:
    def __init__(self) -> None:
        self.modules: dict[str, tuple[Path, bytes]] = {}

    def serve(self, modules: Mapping[str, tuple[Path, bytes]]) -> None:
        """If one differs from what was served before, all are imported afresh, since any may hold on to it."""
        if any(self.modules.get(name, source) != source for name, source in modules.items()):
            stale = {
                name.partition(".")[0]
                for name, (file, _) in self.modules.items()
                if getattr(sys.modules.get(name), "__file__", None) == str(file)
            }
            for name in [name for name in sys.modules if name.partition(".")[0] in stale]:
                del sys.modules[name]
        self.modules |= modules

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: types.ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.modules or target is not None:  # `importlib.reload` asks for the file as it is now.
            return None
        file, content = self.modules[name]
        if str(file.parents[file.name == _PACKAGE]) not in (sys.path if path is None else path):
            return None
        return spec_from_file_location(name, file, loader=_Loader(name, file, content))


_finder = _Finder()
