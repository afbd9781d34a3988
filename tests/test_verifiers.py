"""Each dialect refuses ops whose operands, results or attributes are not what they declare."""

import pytest

import evofuse_dialects
from evofuse_dialects import ga, kernel, nn, physics, rng
from evofuse_dialects.constraints import ANY
from evofuse_dialects.mlir import ir

ARGUMENTS = """%f: f32, %d: f64, %i: i64, %w: i32, %b: i1, %x: index, %floats: memref<8xf32>, %words: memref<8xi64>,
    %pop: !pop"""
ALIASES = """
    !pop = !ga.population<4, [{dtype = "float64", kind = "real", length = 2}], {directions = ["min"]}>
    !car = tuple<f32, f32, f32, f32, f32, i1, i32, i32, f32>
"""
RAYCAST = """
    %car = builtin.unrealized_conversion_cast %f, %f, %f, %f, %f, %b, %w, %w, %f
        : f32, f32, f32, f32, f32, i1, i32, i32, f32 to !car
    "physics.raycast"(%car, %f, %f, %floats, %floats) {operandSegmentSizes = array<i32: 1, 1, 1, 1, 1>}
        : (!car, f32, f32, memref<8xf32>, memref<8xf32>) -> f32"""
FOLD = '"rng.fold"(%i, %i) : (i64, i64) -> i64'
VIEW = '"kernel.view"(%floats, %x, %x) : (memref<8xf32>, index, index) -> memref<2xf32>'
MATH = '"kernel.math"(%f) {function = "exp"} : (f32) -> f32'
ATOMIC = '"kernel.atomic"(%words, %x, %i) {action = "add"} : (memref<8xi64>, index, i64) -> i64'
FORWARD = """"nn.forward"(%floats, %in, %out) {activation = "tanh", layers = [3, 2], output = "tanh"}
    : (memref<8xf32>, memref<3xf32>, memref<2xf32>) -> ()"""
LOCALS = '%in = "kernel.local"() : () -> memref<3xf32>\n%out = "kernel.local"() : () -> memref<2xf32>\n'
BEST = '"ga.best_select"(%pop, %i) {count, site = 0} : (!pop, i64) -> !pop'
FUSED = '"ga.fused"() ({ "ga.yield"(%pop) : (!pop) -> () }) : () -> !pop'
PARALLEL = """"kernel.parallel"(%i, %i, %i) ({ ^bb0(%counter: i64): "kernel.parallel_end"() : () -> () })
    : (i64, i64, i64) -> ()"""


def parse(ops):
    with evofuse_dialects.context():
        ir.Module.parse(f"{ALIASES} func.func @f({ARGUMENTS}) {{ {ops} \n return }}")


@pytest.mark.parametrize(
    ("valid", "changes", "message"),
    [
        (RAYCAST, {"-> f32": "-> i1"}, "result 0 must be f32, but is i1"),
        (RAYCAST, {"-> f32": "-> (f32, f32)"}, r"the distances must be \(f32\)"),
        (RAYCAST, {"(%car": "(%f", "(!car": "(f32"}, "a car must be"),
        (RAYCAST, {"%floats": "%f", "memref<8xf32>": "f32"}, "`ring` must be a memref of f32, but is f32"),
        (FOLD, {"%i)": "%d)", "i64)": "f64)"}, "`number` must be i64, but is f64"),
        (FOLD, {"-> i64": "-> (i64, i64)"}, "has 2 results, not 1"),
        (VIEW, {"2xf32": "2xf64"}, "must keep the element type"),
        (MATH, {"-> f32": "-> f64"}, r"the inputs must be \(f64\), not \(f32\)"),
        (ATOMIC, {'"add"': '"load"'}, r"the inputs of `load` must be \(\)"),
        (PARALLEL, {"%i)": "%x)", "i64) ->": "index) ->"}, "`step` must be i64, but is index"),
        (PARALLEL, {"%counter: i64": "%counter: index"}, r"the arguments of the body must be \(i64\)"),
        (PARALLEL, {"kernel.parallel_end": "ga.yield"}, "must end with `kernel.parallel_end`"),
        (LOCALS + FORWARD, {"[3, 2]": "[3, 1]"}, "has 4 weights, but is given 8"),
        (LOCALS + FORWARD, {'output = "tanh"': 'output = "cube"'}, "`output` must be one of"),
        (BEST, {"(%pop": "(%i", "(!pop": "(i64"}, "`population` must be a population"),
        (BEST, {"count,": "count = 0,"}, "`count` must be from 1"),
        (FUSED, {"(%pop) : (!pop)": "(%i) : (i64)"}, "what its body yields must be"),
    ],
)
def test_a_wrong_op_is_refused(valid, changes, message):
    parse(valid)
    for old, new in changes.items():
        valid = valid.replace(old, new)
    with pytest.raises(ir.MLIRError, match=message):
        parse(valid)


def test_every_operand_and_result_has_a_type():
    ops = [op for dialect in (ga.GA, rng.Rng, nn.NN, physics.Physics, kernel.Kernel) for op in dialect.operations]
    assert [op.OPERATION_NAME for op in ops if op.returns and op.gives is ANY] == []
    assert [(op.OPERATION_NAME, group.name) for op in ops for group in op.operand_groups if group.of is ANY] == []
