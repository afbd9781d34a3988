"""Reading PTX, and translating each function to LLVM IR in which a thread can stop and go on later."""

import re
from dataclasses import dataclass, field

from ptx import synchronization  # noqa: F401 (its rules)
from ptx.instructions import PtxError, Writer, translate

ARGUMENTS = tuple(f"argument{number}" for number in range(8))
SPECIAL = ("%tid.x", "%laneid", "%ntid.x", "%ctaid.x", "%nctaid.x", "stack", *ARGUMENTS)
GAP = 256  # Between two arrays, and below the first.

HELPERS = """
declare zeroext i1 @ptx_failed()
declare i64 @ptx_now()
declare i64 @ptx_check(i64, i64, i64, i64)
declare ptr @ptx_place(i64)
declare ptr @ptx_read(i64, i64, i64)
declare void @ptx_write(i64, i64, i64, i64)
declare ptr @ptx_read_constant(i64, i64, i64)
declare ptr @ptx_update(i64, i64)
declare void @ptx_offer(i32, i32)
declare i32 @ptx_offered(i32, i64)
declare i32 @ptx_lanes_that_offered(i32)
declare i32 @ptx_block_count()
"""

_FUNCTION = re.compile(
    r"^(?:\.visible )?\.(entry|func)\s+(?:\(\.param ([^)]*)\)\s*)?([\w$]+)\s*\(([^)]*)\)([^{;]*)(?:;|\{(.*?)^\})",
    re.M | re.S,
)
_TABLE = re.compile(r"([\w$]+): \.branchtargets([^;]*);")
_ARRAY = re.compile(r"\.(shared|local) \.align (\d+) \.[bufs](\d+)\s+([\w$]+)(?:\[(\d+)\])?")


@dataclass
class Function:
    """`shared` and `local` are the (start, end) of its arrays."""

    name: str
    parameters: list[str]
    directives: dict[str, int]
    shared_bytes: int = 0
    shared: list[tuple[int, int]] = field(default_factory=list)
    local: list[tuple[int, int]] = field(default_factory=list)


class Program:
    def __init__(self, text):
        self.lines = text.splitlines()
        text = re.sub(r"//.*", "", text)
        outside = re.sub(r"^\.(version|target|address_size) .*", "", _FUNCTION.sub("", text), flags=re.M)
        self.module_arrays = _ARRAY.findall(outside)
        outside = re.sub(_ARRAY.pattern + ";", "", outside)
        if outside.strip():
            raise PtxError(f"unknown declaration: {outside.split(';')[0].strip()}")
        self.slots = {name: number for number, name in enumerate(SPECIAL)}
        self.entries, definitions = {}, []
        for match in _FUNCTION.finditer(text):
            kind, _, name, parameters, directives, body = match.groups()
            if body is None:
                continue
            limits = {key: int(value) for key, value in re.findall(r"\.(\w+) (\d+)", directives)}
            function = Function(name, re.findall(r"(\w+)\s*(?:,|$)", parameters), limits)
            if kind == "entry":
                self.entries[name] = function
            definitions.append(self._define(function, kind == "entry", body, text.count("\n", 0, match.start(6)) + 1))
        self.llvm = HELPERS + "\n".join(definitions)

    def _define(self, function, is_entry, body, first_line):
        writer = Writer(function.name, self.slots, is_entry)
        for array in self.module_arrays:  # These come first, and so lie in the same place for all functions.
            self._declare(function, writer, *array)
        if is_entry:
            writer.aliases = dict(zip(function.parameters, ARGUMENTS, strict=False))
        inner_arrays, scoped = _ARRAY.findall(body), []
        body = _TABLE.sub(lambda table: " ".join(table[0].split()) + "\n" * table[0].count("\n"), body)
        for number, line in enumerate(body.split("\n"), first_line):
            writer.line = number
            for statement in filter(None, (part.strip() for part in re.sub(r"^\s*\{|\}\s*$", "", line).split(";"))):
                if array := _ARRAY.fullmatch(statement):
                    if not is_entry:
                        raise PtxError(f"{function.name} has arrays, and is not an entry")
                    self._declare(function, writer, *array.groups())
                elif table := _TABLE.fullmatch(statement + ";"):
                    writer.tables[table[1]] = table[2].replace(",", " ").split()
                elif predicate := re.fullmatch(r"\.reg \.pred\s+%(p\d+)", statement):  # Hides one outside its braces.
                    scoped.append(f"%{predicate[1]}")
                    writer.aliases[scoped[-1]] = f"inner_{predicate[1]}"
                elif statement.endswith(":"):
                    writer.label(statement[:-1])
                elif not statement.startswith((".reg ", ".param ", '.pragma "nounroll"')):
                    translate(writer, statement)
            while scoped and line.rstrip().endswith("}"):
                del writer.aliases[scoped.pop()]
        for space, alignment, bits, name, length in self.module_arrays + inner_arrays:
            if space == "shared" and name in writer.used_arrays:
                function.shared_bytes += -function.shared_bytes % int(alignment) + int(length or 1) * int(bits) // 8
        return writer.finish()

    @staticmethod
    def _declare(function, writer, space, alignment, bits, name, length):
        arrays = getattr(function, space)
        # No better aligned than it asks to be.
        start = ((arrays[-1][1] if arrays else 0) // GAP + 2) * GAP + int(alignment)
        arrays.append((start, start + int(length or 1) * int(bits) // 8))
        writer.arrays[name] = space, start
