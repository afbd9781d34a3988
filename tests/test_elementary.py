"""The elementary functions, compiled and folded, against mpmath."""

import ctypes
import functools
import itertools
import math
from fractions import Fraction

import llvmlite.binding as llvm
import numpy as np
import pytest
from mpmath import mp

import evofuse_dialects
from evofuse.builder import math as elementary
from evofuse.builder.control import loop
from evofuse.builder.math import EXPANSIONS, MAX_ULP
from evofuse.builder.ops import F32, F64, I64, add_block, create, emit, function, to_index, type_of
from evofuse.builder.scalar import Scalar
from evofuse.targets.llvm import TO_LLVM_DIALECT, run_passes, target_machine, translate
from evofuse_dialects.mlir import ir

BLOCK = 1024
BINARY = {"atan2", "pow", "fmod"}
HELPERS = {
    "log_normal": elementary.log_normal,
    "sincos_sin": lambda x: elementary.sincos(x)[0],
    "sincos_cos": lambda x: elementary.sincos(x)[1],
    "turns_sin": lambda u: elementary.sincos_turns(u)[0],
    "turns_cos": lambda u: elementary.sincos_turns(u)[1],
}
REFERENCES = {"log2": lambda x: mp.log(x, 2), "pow": mp.power}

each_dtype = pytest.mark.parametrize("dtype", [F32, F64], ids=str)
each_function = pytest.mark.parametrize("name", EXPANSIONS)


@pytest.fixture(autouse=True)
def _quiet_and_precise():
    with np.errstate(all="ignore"), mp.workprec(100):
        yield


@functools.cache
def compiled(name, dtype):
    """A JIT engine whose function `block` maps the function over arrays of BLOCK numbers."""
    triple, features = llvm.get_process_triple(), llvm.get_host_cpu_features().flatten()
    machine = target_machine.__wrapped__(triple, llvm.get_host_cpu_name(), features)  # The engine takes it over.
    with evofuse_dialects.context(), ir.Location.unknown():
        module = ir.Module.create()
        types = [ir.MemRefType.get([BLOCK], type_of(dtype))] * (3 if name in BINARY else 2)
        with ir.InsertionPoint(module.body):
            block = add_block(function("block", types), types)
        with ir.InsertionPoint(block):
            result, *inputs = block.arguments
            with loop(Scalar(BLOCK, I64)) as i:
                at = to_index(i.ir)
                values = [Scalar(emit("memref.load", [array, at], type_of(dtype)), dtype) for array in inputs]
                create("memref.store", [(EXPANSIONS | HELPERS)[name](*values).ir, result, at])
            create("func.return")
        assert module.operation.verify()
        run_passes(module, "mem2reg", *TO_LLVM_DIALECT)
        engine = llvm.create_mcjit_compiler(translate(module, machine), machine)
    engine.finalize_object()
    return engine


def run(name, dtype, *inputs):
    count = len(inputs[0])
    arrays = [np.pad(np.asarray(values, dtype), (0, -count % BLOCK)) for values in (np.zeros(count), *inputs)]
    signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arrays))
    block = signature(compiled(name, dtype).get_function_address("block"))
    addresses = [array.ctypes.data for array in arrays]
    for offset in range(0, arrays[0].nbytes, BLOCK * dtype.itemsize):
        block(*(address + offset for address in addresses))
    return arrays[0][:count]


def assert_same_bits(actual, expected):
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(np.signbit(actual) & (actual == 0), np.signbit(expected) & (expected == 0))


def assert_within(bound, reference, results, *inputs):
    info = np.finfo(results.dtype)
    beyond = mp.ldexp(1, info.maxexp)  # Infinity counts as the float after the largest.
    for result, *arguments in zip(results.tolist(), *(values.tolist() for values in inputs), strict=True):
        true = reference(*arguments)
        if isinstance(true, mp.mpc):
            assert math.isnan(result), arguments
            continue
        assert not math.isnan(result), arguments
        true, found = (min(max(value, -beyond), beyond) for value in (true, result))
        exponent = max(mp.frexp(true)[1] - 1, info.minexp) if true else info.minexp
        assert abs(found - true) <= mp.ldexp(bound, exponent - info.nmant), arguments


def all_binades(rng, dtype, count):
    info = np.finfo(dtype)
    exponents = np.linspace(info.minexp - info.nmant, info.maxexp - 1, count).astype(int)
    return np.ldexp(rng.uniform(1, 1.999, count) * rng.choice([-1, 1], count), exponents).astype(dtype)


def around(dtype, *centres):
    centres = np.array(centres, dtype)
    return np.concatenate([centres + step * np.spacing(centres) for step in range(-2, 3)])


def exponential_edges(dtype):
    info = np.finfo(dtype)
    return np.log(2) * np.array([info.maxexp, info.maxexp + 1, info.minexp, info.minexp - info.nmant - 1])


def near_quarter_turns(dtype):
    """In each of many binades, a float that the continued fraction shows to be very near a multiple of pi/2."""
    info, found = np.finfo(dtype), []
    with mp.workprec(1400):
        quarter = Fraction(int(mp.ldexp(mp.pi, 1299)), 2**1300)
    for top in [*range(1, 45), *range(45, info.maxexp, 19)]:
        unit = Fraction(2) ** (top - info.nmant - 1)
        found.append(float(unit * (unit / quarter).limit_denominator(2 ** (info.nmant + 1) - 1).denominator))
    return np.array(found, dtype)


def samples(name, dtype, count=400):
    """Finite arguments other than zero: every binade, the usual range and the hard cases."""
    rng, info = np.random.default_rng(7), np.finfo(dtype)
    near_one = 1 + rng.uniform(-1, 1, count // 2) * 2.0 ** -rng.integers(0, info.nmant, count // 2)
    parts = [all_binades(rng, dtype, count), rng.uniform(-1, 1, count), rng.uniform(-12, 12, count), near_one]
    parts.append(around(dtype, 0.5, 1, -1, math.sqrt(2), info.tiny))
    if name in ("sin", "cos", "tan"):
        parts += [near_quarter_turns(dtype), around(dtype, 2**17, 2**40, *np.pi / 2 * np.arange(1, 20))]
        parts.append(2.0 ** rng.uniform(4, 44, count))
    if name in ("exp", "sinh", "cosh", "tanh"):
        edges = exponential_edges(dtype)
        parts = [np.clip(part, -1e4, 1e4) for part in parts]
        parts += [around(dtype, 9, 20, *edges), rng.uniform(edges.min(), edges.max(), count)]
    x = np.concatenate(parts).astype(dtype)
    if name == "pow":
        x, edges = x[abs(x) != 1], exponential_edges(dtype)
        y = rng.uniform(edges.min() - 5, edges.max() + 5, len(x)) / np.log(abs(x))
        return x, np.where(x < 0, np.round(y), y).astype(dtype)
    return (x, rng.permutation(x)) if name in BINARY else (x,)


def specials(name, dtype):
    info = np.finfo(dtype)
    values = np.array([0, info.smallest_subnormal, 0.5, 1, 2, 3, 2**info.nmant + 1, info.max, np.inf, np.nan], dtype)
    return np.array(list(itertools.product([*values, *-values], repeat=2 if name in BINARY else 1))).T


@each_dtype
@pytest.mark.parametrize("name", [name for name in EXPANSIONS if name != "fmod"])
def test_error_is_within_the_stated_bound(name, dtype):
    inputs = samples(name, dtype)
    reference = REFERENCES.get(name) or getattr(mp, name)
    assert_within(MAX_ULP[name, dtype.name], reference, run(name, dtype, *inputs), *inputs)


@each_dtype
@each_function
def test_special_values_follow_c99(name, dtype):
    inputs = specials(name, dtype)
    results, expected = run(name, dtype, *inputs), getattr(np, name)(*inputs.astype(F64)).astype(dtype)
    exact = ~np.isfinite(expected) | (expected == 0) | (abs(expected) == 1)
    assert_same_bits(results[exact], expected[exact])
    np.testing.assert_array_max_ulp(results[~exact], expected[~exact], math.ceil(MAX_ULP[name, dtype.name]))


@each_dtype
@each_function
def test_folding_gives_the_compiled_bits(name, dtype):
    special = specials(name, dtype)[:, :: 3 if name in BINARY else 1]
    inputs = np.hstack([np.array(samples(name, dtype))[:, ::40], special])
    folded = [EXPANSIONS[name](*(Scalar(value, dtype) for value in column)) for column in inputs.T]
    assert {(value.dtype, value.weak) for value in folded} == {(dtype, False)}
    assert_same_bits(np.array([value.constant for value in folded], dtype), run(name, dtype, *inputs))


@each_dtype
def test_fmod_is_exact(dtype):
    x, y = samples("fmod", dtype, 4000)
    multiples = y * np.random.default_rng(1).integers(1, 2**22, len(y)).astype(dtype)
    for dividends in (x, multiples):
        assert_same_bits(run("fmod", dtype, dividends, y), np.fmod(dividends, y))


@each_dtype
def test_pow_is_exact_where_the_result_is_representable(dtype):
    info = np.finfo(dtype)
    cases = [(2.0, k, math.ldexp(1, k)) for k in range(info.minexp - info.nmant, info.maxexp)]
    for root, degree in itertools.product(range(3, 3000), (1, 2, 4)):
        for k in itertools.takewhile(lambda k, n=root, d=degree: n ** max(k, d) < 2 << info.nmant, range(1, 60)):
            cases += [(root**degree, k / degree, root**k), ((root / 8) ** degree, k / degree, root**k / 8**k)]
            cases.append((-root, k, (-root) ** k))
    cases += [(x, 1, x) for x in samples("log", dtype)[0]]
    x, y, expected = np.array(cases, dtype).T
    assert_same_bits(run("pow", dtype, x, y), expected)


@each_dtype
def test_logarithms_are_exact_at_powers_of_their_base(dtype):
    info = np.finfo(dtype)
    twos, tens = range(info.minexp - info.nmant, info.maxexp), range(-37, 39) if dtype == F32 else range(-307, 309)
    np.testing.assert_array_equal(run("log2", dtype, [math.ldexp(1, k) for k in twos]), twos)
    np.testing.assert_array_equal(run("log10", dtype, [float(f"1e{k}") for k in tens]), tens)


@each_dtype
@pytest.mark.parametrize(("name", "low", "high"), [("sin", 1.5705, 1.5711), ("cos", 0, 3e-4), ("tanh", 6, 21)])
def test_magnitude_reaches_one_and_no_more(name, low, high, dtype):
    near_peak = np.pi / 2 * (name == "sin") + np.linspace(-2e-8, 2e-8, 50_000)
    x = np.concatenate([np.linspace(low, high, 50_000), near_peak])
    assert abs(run(name, dtype, x)).max() == 1


@each_dtype
def test_sincos(dtype):
    (x,) = samples("sin", dtype, 100)
    assert_within(MAX_ULP["sin", dtype.name], mp.sin, run("sincos_sin", dtype, x), x)
    assert_within(MAX_ULP["cos", dtype.name], mp.cos, run("sincos_cos", dtype, x), x)


@each_dtype
def test_box_muller_helpers(dtype):
    u = np.concatenate([np.random.default_rng(2).random(500), np.arange(9) / 8, 2.0 ** -np.arange(60)]).astype(dtype)
    assert_within(3, lambda turns: mp.sinpi(2 * turns), run("turns_sin", dtype, u), u)
    assert_within(3, lambda turns: mp.cospi(2 * turns), run("turns_cos", dtype, u), u)
    assert_within(MAX_ULP["log", dtype.name], mp.log, run("log_normal", dtype, u[u > 0]), u[u > 0])
