"""Printing a module briefly. MLIR ignores line breaks, so ops that say little share lines."""

import re
from collections.abc import Iterator, Sequence

from evofuse.builder.ops import descendants, ops_of
from evofuse.driver.dumps.comments import PLACEHOLDER
from evofuse_dialects.ga.types import Population, is_population
from evofuse_dialects.mlir import ir

WIDTH = 160
GAP = "   "

_COMMENT = re.compile(rf"(?:func\.)?call @{re.escape(PLACEHOLDER)}(\d+)\(\) : \(\) -> \(\)")
_OWN_ATTRIBUTES = re.compile(r'^ *(?:%\S+ = )?(?:"\w+\.\w+"\(.*\)|}\)) {.*} : \(', re.MULTILINE)
_DEFAULT_TYPE = re.compile(r'("(?:[^"\\]|\\.)*")|(?<=\d) : i64|(?<=e[+-]\d\d) : f64')
_DECLARATION = re.compile(
    r" *(?:%\S+ = )?(arith\.constant|memref\.get_global|memref\.global|func\.func private(?!.*{$)) "
)
_INDEXING = re.compile(r" *(?:%\d+ = arith\.(?:addi|muli|shrsi|andi)|%\S+ = arith\.(?:index_cast|ext[su]i|trunci)) ")
_PARALLEL_COUNTER = re.compile(r'("kernel\.parallel"\(.*\({)\n *')
_PARALLEL_END = re.compile(r'  ("kernel\.parallel_end".*)\n *')


def brief_text(module: ir.Module, comments: Sequence[str]) -> str:
    _declarations_last(module)
    text = module.operation.get_asm(use_name_loc_as_prefix=True, assume_verified=True)
    aliases = _population_aliases(module)
    for kind, alias in aliases.items():
        text = text.replace(kind, alias)
    text = _OWN_ATTRIBUTES.sub(lambda found: _without_default_types(found[0]), text)
    text = _PARALLEL_END.sub(r"\1 ", _PARALLEL_COUNTER.sub(r"\1 ", text))
    lines = [f"{alias} = {_without_default_types(kind)}" for kind, alias in aliases.items()]
    text = "\n".join([*lines, *_share_lines(text.splitlines())])
    return _COMMENT.sub(lambda found: f"// {comments[int(found[1])]}", text)


def _declarations_last(module: ir.Module) -> None:
    body = module.body
    for op in reversed([op for op in ops_of(body) if op.name == "memref.global"]):
        body.append(op)


def _population_aliases(module: ir.Module) -> dict[str, str]:
    aliases: dict[str, str] = {}
    for value in {
        value.type: value for op in descendants(module.operation) for value in op.results if is_population(value)
    }.values():
        population = Population.of(value)
        name = f"!{'scored' if population.directions else 'unscored'}{population.count}"
        earlier = sum(alias.partition("_")[0] == name for alias in aliases.values())
        aliases[str(value.type)] = f"{name}_{earlier + 1}" if earlier else name
    return aliases


def _without_default_types(attributes: str) -> str:
    return _DEFAULT_TYPE.sub(lambda found: found[1] or "", attributes)


def _share_lines(lines: Sequence[str]) -> Iterator[str]:
    """Declarations of one kind stand side by side, and casts and the arithmetic of indices follow the op before it."""
    held = lines[0]
    for line in lines[1:]:
        declaration, earlier = _DECLARATION.match(line), _DECLARATION.match(held)
        is_value = held.lstrip().startswith("%") and not held.endswith("{")
        follows = declaration[1] == earlier[1] if declaration and earlier else is_value and _INDEXING.match(line)
        if follows and len(joined := held + GAP + line.lstrip()) <= WIDTH:
            held = joined
        else:
            yield held
            held = line
    yield held
