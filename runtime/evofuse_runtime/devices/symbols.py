"""The functions that an object file calls but does not hold, in Linux's ELF and in macOS's Mach-O."""

import struct

import llvmlite.binding as llvm
import numpy as np

_ELF_SYMBOL = np.dtype([("name", "<u4"), ("kind", "u2"), ("section", "<u2"), ("place", "u8", 2)])
_MACH_O_SYMBOL = np.dtype([("name", "<u4"), ("kind", "u1"), ("section", "u1"), ("flags", "u2"), ("place", "u8")])
_MACH_O_MAGIC, _MACH_O_HEADER_BYTES, _LC_SYMTAB = b"\xcf\xfa\xed\xfe", 32, 2


def undefined_symbols(code: bytes) -> list[str]:
    """By their names in C, before which Mach-O puts an underscore."""
    is_mach_o = code.startswith(_MACH_O_MAGIC)
    symbols, names = _mach_o_tables(code) if is_mach_o else _elf_tables(code)
    starts = symbols["name"][(symbols["section"] == 0) & (symbols["name"] != 0)]
    return [names[start + is_mach_o :].partition(b"\0")[0].decode() for start in starts]


def _elf_tables(code: bytes) -> tuple[np.ndarray, bytes]:
    parsed = llvm.ObjectFileRef.from_data(code)
    tables = {part.name(): part.data() for part in parsed.sections() if part.name() in (b".symtab", b".strtab")}
    return np.frombuffer(tables[b".symtab"], _ELF_SYMBOL), tables[b".strtab"]


def _mach_o_tables(code: bytes) -> tuple[np.ndarray, bytes]:
    """They are not sections, which are all that llvmlite shows. A load command says where they are."""
    place = _MACH_O_HEADER_BYTES
    while (command := struct.unpack_from("<2I", code, place))[0] != _LC_SYMTAB:
        place += command[1]
    symbols, count, names, size = struct.unpack_from("<4I", code, place + 8)
    return np.frombuffer(code, _MACH_O_SYMBOL, count, symbols), code[names : names + size]
