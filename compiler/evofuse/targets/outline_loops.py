"""Moving the loops of a long kernel into functions, of which equal ones are compiled once.

LLVM's time grows with the square of the number of loops in a function. A long program also repeats a few shapes of
loop, which differ only in their arrays and their floats, so those become arguments.
"""

from evofuse.builder.ops import add_block, blocks_of, create, defining_op, function, move_here, ops_of
from evofuse.targets.atomics import out_of_line
from evofuse_dialects.mlir import ir, nested_ops

_LOOPS = ("scf.for", "scf.while")
_MEETINGS = ("nvvm.", "gpu.barrier")  # The threads of a GPU meet only in the kernel itself.
MOST_LOOPS = 16  # In one outlined nest.


def outline_loops(kernel: ir.OpView) -> None:
    _Outliner(kernel).visit(kernel)


class _Outliner:
    def __init__(self, kernel: ir.OpView) -> None:
        self.kernel = kernel
        arguments = zip(blocks_of(kernel)[0].arguments, kernel.attributes.get("arg_attrs", ()), strict=False)
        self.unaliased = {argument for argument, marks in arguments if "llvm.noalias" in marks}
        self.names: dict[str, str] = {}  # By a function's text. Upstream's pass for this takes quadratic time.

    def visit(self, holder: ir.OpView) -> None:
        for op in (op for block in blocks_of(holder) for op in ops_of(block)):
            if op.name == "scf.if":
                self.visit(op)
            elif op.name in _LOOPS:
                inside = nested_ops(op)
                loops = [inner for inner in inside if inner.name in _LOOPS]
                if len(loops) > MOST_LOOPS or any(inner.name.startswith(_MEETINGS) for inner in inside):
                    self.visit(op)
                else:
                    self.outline(op, loops, inside)

    def outline(self, loop: ir.OpView, loops: list[ir.Operation], inside: list[ir.Operation]) -> None:
        own = {result for op in inside for result in op.results}
        own.update(argument for op in loops for block in blocks_of(op) for argument in block.arguments)
        uses = [(op, place, value) for op in inside for place, value in enumerate(op.operands) if value not in own]
        captured = dict.fromkeys(value for _, _, value in uses)
        passed = [value for value in captured if not _is_integer_constant(value)]
        types, results = [value.type for value in passed], list(loop.results.types)
        marks = [
            ir.DictAttr.get({"llvm.noalias": ir.UnitAttr.get()} if self.is_unaliased(value) else {}) for value in passed
        ]
        with loop.location:
            with ir.InsertionPoint(self.kernel):
                outlined = function("loop", types, results, arg_attrs=marks, **out_of_line())
            with ir.InsertionPoint(loop):
                call = create("func.call", passed, results)
            for old, new in zip(loop.results, call.results, strict=True):
                old.replace_all_uses_with(new)
            with ir.InsertionPoint(block := add_block(outlined, types)):
                local = dict(zip(passed, block.arguments, strict=True))
                local |= {value: value.owner.clone().result for value in captured if value not in local}
                for op, place, value in uses:
                    op.operands[place] = local[value]
                move_here([loop])
                create("func.return", loop.results)
        call.attributes["callee"] = ir.FlatSymbolRefAttr.get(self.keep_once(outlined))

    def keep_once(self, outlined: ir.OpView) -> str:
        text = outlined.operation.get_asm(use_local_scope=True, assume_verified=True)
        if text in self.names:
            outlined.erase()
        else:
            self.names[text] = f"{self.kernel.attributes['sym_name'].value}_loop_{len(self.names)}"
            outlined.attributes["sym_name"] = ir.StringAttr.get(self.names[text])
        return self.names[text]

    def is_unaliased(self, value: ir.Value) -> bool:
        return value in self.unaliased or ((op := defining_op(value)) is not None and op.name == "memref.alloca")


def _is_integer_constant(value: ir.Value) -> bool:
    """Such a value may be a bound or a stride, which LLVM must see."""
    return (
        not isinstance(value, ir.BlockArgument)
        and value.owner.name == "arith.constant"
        and not isinstance(value.type, ir.FloatType)
    )
