"""What each PTX instruction does, as LLVM IR. Any instruction or modifier that is not here is an error."""

import re

SPACES = {None: 0, "global": 1, "shared": 2, "local": 3}
INTEGER, FLOAT, ANY = r"([bus](?:16|32|64))", r"(f32|f64)", r"([bus](?:8|16|32|64)|f32|f64|pred)"


class PtxError(Exception):
    pass


def bits(kind):
    return 1 if kind == "pred" else int(kind[1:])


def llvm_type(kind):
    return {"f32": "float", "f64": "double"}.get(kind) or f"i{bits(kind)}"


def as_bits(kind):
    return "b" + kind[1:] if kind[0] == "f" else kind


class Writer:
    """One function. Registers and parameters are slots of eight bytes in the thread's `%registers`."""

    def __init__(self, name, slots, is_entry):
        self.name, self.slots, self.is_entry = name, slots, is_entry
        self.aliases, self.arrays, self.labels, self.stops, self.code = {}, {}, set(), [], []
        self.tables, self.callee, self.used_arrays = {}, None, set()
        self.line = 0

    def do(self, text):
        self.code.append(text)

    def new(self, text):
        self.do(f"%v{len(self.code)} = {text}")
        return f"%v{len(self.code) - 1}"

    def slot(self, name, function=None):
        name = self.aliases.get(name, name)
        key = name if name in self.slots else (function or self.name, name)
        return self.new(f"getelementptr i64, ptr %registers, i64 {self.slots.setdefault(key, len(self.slots))}")

    def get(self, operand, kind):
        if operand in self.arrays:
            self.used_arrays.add(operand)
            space, start = self.arrays[operand]
            return str(start) if space == "shared" else self.new(f"add i64 {self.get('stack', 'b64')}, {start}")
        if operand == "%globaltimer":
            return self.new("call i64 @ptx_now()")
        if operand[:2] in ("0f", "0d"):
            number = int(operand[2:], 16)
            return f"bitcast (i{bits(kind)} {number} to {llvm_type(kind)})" if kind[0] == "f" else str(number)
        if re.fullmatch(r"-?\d+|0x[0-9a-fA-F]+U?", operand):
            return str(int(operand.rstrip("U"), 0) % (1 << bits(kind)))
        if re.fullmatch(r"%(r|rd|rs|p|f|fd)\d+|%SPL?|\w+", operand) or operand in self.slots:
            return self.new(f"load {llvm_type(kind)}, ptr {self.slot(operand)}")
        raise PtxError(f"unknown operand {operand}")

    def put(self, operand, kind, value):
        self.do(f"store {llvm_type(kind)} {value}, ptr {self.slot(operand)}")

    def resize(self, value, kind, size):
        if size == bits(kind):
            return value
        how = "trunc" if size < bits(kind) else "sext" if kind[0] == "s" else "zext"
        return self.new(f"{how} i{bits(kind)} {value} to i{size}")

    def wide(self, operand, kind, size=64):
        return self.resize(self.get(operand, kind), kind, size)

    def put_extended(self, operand, kind, value):
        self.put(operand, "b64", self.resize(value, kind, 64))

    def intrinsic(self, name, kind, *values):
        kind = llvm_type(kind)
        return self.new(f"call {kind} @llvm.{name}({', '.join(f'{kind} {value}' for value in values)})")

    def address(self, operand, size, space):
        base, _, offset = operand[1:-1].partition("+")
        address = self.new(f"add i64 {self.get(base, 'b64')}, {offset or 0}")
        return self.new(f"call i64 @ptx_check(i64 {address}, i64 {size}, i64 {SPACES[space]}, i64 {self.line})")

    def label(self, name):
        self.labels.add(name)
        self.do(f"br label %{name}\n{name}:")

    def leave(self, text):
        self.do(f"{text}\nafter{len(self.code)}:")

    def stop(self, number):
        self.stops.append(number)
        self.do(f"ret i32 {number}\nstop{number}:")

    def finish(self):
        resume = " ".join(f"i32 {number}, label %stop{number}" for number in self.stops)
        start = f"switch i32 %from, label %begin [{resume}]\nfailed:\nret i32 0\nbegin:"
        return "\n".join([f"define i32 @{self.name}(ptr %registers, i32 %from) {{", start, *self.code, "ret i32 0\n}"])


_RULES = []
_FOUND = {}


def rule(pattern):
    return lambda function: _RULES.append((re.compile(pattern), function))


def translate(w, statement):
    negated, guard, opcode, rest = re.fullmatch(r"(?:@(!?)(\S+)\s+)?(\S+)\s*(.*)", statement).groups()
    if opcode not in _FOUND:
        matches = [(function, match.groups()) for pattern, function in _RULES if (match := pattern.fullmatch(opcode))]
        if not matches:
            raise PtxError(f"unknown instruction on line {w.line}: {statement}")
        _FOUND[opcode] = matches[0]
    function, modifiers = _FOUND[opcode]
    if guard:
        taken, skipped = f"taken{len(w.code)}", f"skipped{len(w.code)}"
        first, second = (skipped, taken) if negated else (taken, skipped)
        w.do(f"br i1 {w.get(guard, 'pred')}, label %{first}, label %{second}\n{taken}:")
    function(w, *modifiers, *re.findall(r"\{[^}]*\}|\([^)]*\)|[^,\s]+", rest))
    if guard:
        w.label(skipped)


def _parts(operand):
    return re.findall(r"[^\s,{}()]+", operand)


# Control


@rule(r"bra(?:\.uni)?")
def _(w, target):
    if target in w.labels:
        w.leave(f"br i1 {w.new('call zeroext i1 @ptx_failed()')}, label %failed, label %{target}")
    else:
        w.leave(f"br label %{target}")


@rule(r"brx\.idx")
def _(w, index, table):
    cases = " ".join(f"i32 {number}, label %{target}" for number, target in enumerate(w.tables[table]))
    w.leave(f"switch i32 {w.get(index, 'b32')}, label %failed [{cases}]")


@rule("exit")
def _(w):
    """LLVM puts it only where no thread can come."""
    w.leave("br label %failed")


@rule("ret")
def _(w):
    w.leave("ret i32 0")


@rule(r"call\.uni")
def _(w, *operands):
    *_, callee, arguments = operands
    for number, argument in enumerate(_parts(arguments)):
        w.do(f"store i64 {w.get(argument, 'b64')}, ptr {w.slot(f'{callee}_param_{number}', callee)}")
    w.new(f"call i32 @{callee}(ptr %registers, i32 0)")
    w.callee = callee


# Memory


def _parameter_slots(w, operand, kind, registers):
    """Each member of a structure has a slot of its own. A call's result is read where the callee left it."""
    name, _, offset = operand[1:-1].partition("+")
    name, owner = ("func_retval0", w.callee) if name == "retval0" else (name, None)
    for i, register in enumerate(_parts(registers)):
        at = int(offset or 0) + i * bits(kind) // 8
        yield register, w.slot(f"{name}+{at}" if at else name, owner)


@rule(rf"ld\.param(?:\.v[24])?\.{ANY}")
def _(w, kind, results, parameter):
    for result, slot in _parameter_slots(w, parameter, kind, results):
        w.put_extended(result, as_bits(kind), w.new(f"load i{bits(kind)}, ptr {slot}"))


@rule(rf"st\.param(?:\.v[24])?\.{ANY}")
def _(w, kind, parameter, values):
    for value, slot in _parameter_slots(w, parameter, kind, values):
        w.do(f"store i{bits(kind)} {w.get(value, as_bits(kind))}, ptr {slot}")


def _elements(w, operand, space, kind, registers):
    size, registers = bits(kind) // 8, _parts(registers)
    address = w.address(operand, size * len(registers), space)
    return [(name, w.new(f"add i64 {address}, {i * size}") if i else address) for i, name in enumerate(registers)]


@rule(rf"ld(?:\.(global|shared|local))?(\.nc)?(?:\.v[24])?\.{ANY}")
def _(w, space, is_constant, kind, results, operand):
    for result, address in _elements(w, operand, space, kind, results):
        reader = "ptx_read_constant" if is_constant else "ptx_read"
        place = w.new(f"call ptr @{reader}(i64 {address}, i64 {bits(kind) // 8}, i64 {w.line})")
        w.put_extended(result, as_bits(kind), w.new(f"load i{bits(kind)}, ptr {place}"))


@rule(rf"st(?:\.(global|shared|local))?(?:\.v[24])?\.{ANY}")
def _(w, space, kind, operand, values):
    for value, address in _elements(w, operand, space, kind, values):
        wide = w.wide(value, as_bits(kind))
        w.do(f"call void @ptx_write(i64 {address}, i64 {bits(kind) // 8}, i64 {wide}, i64 {w.line})")


# Moving and converting


@rule(r"cvta(?:\.to)?\.(?:global|shared|local)\.u64")
def _(w, result, address):
    w.put(result, "b64", w.get(address, "b64"))


@rule(rf"mov\.{ANY}")
def _(w, kind, result, source):
    kind, size = as_bits(kind), bits(kind)
    if result.startswith("{"):
        whole, part = w.get(source, kind), size // len(_parts(result))
        for i, name in enumerate(_parts(result)):
            w.put(name, f"b{part}", w.resize(w.new(f"lshr i{size} {whole}, {i * part}"), kind, part))
    elif source.startswith("{"):
        whole, part = "0", size // len(_parts(source))
        for i, name in enumerate(_parts(source)):
            shifted = w.new(f"shl i{size} {w.wide(name, f'b{part}', size)}, {i * part}")
            whole = w.new(f"or i{size} {whole}, {shifted}")
        w.put(result, kind, whole)
    else:
        w.put(result, kind, w.get(source, kind))


@rule(rf"selp\.{ANY}")
def _(w, kind, result, a, b, holds):
    kind, name = as_bits(kind), f"i{bits(kind)}"
    w.put(result, kind, w.new(f"select i1 {w.get(holds, 'pred')}, {name} {w.get(a, kind)}, {name} {w.get(b, kind)}"))


@rule(r"cvt\.([us]\d+)\.([us]\d+)")
def _(w, to, kind, result, a):
    w.put_extended(result, to, w.wide(a, kind, bits(to)))


@rule(rf"cvt\.rn\.{FLOAT}\.([us]\d+)")
def _(w, to, kind, result, a):
    w.put(result, to, w.new(f"{kind[0]}itofp {llvm_type(kind)} {w.get(a, kind)} to {llvm_type(to)}"))


@rule(rf"cvt\.rzi\.([us]\d+)\.{FLOAT}")
def _(w, to, kind, result, a):
    name = f"llvm.fpto{to[0]}i.sat.i{bits(to)}.{kind}"
    w.put_extended(result, to, w.new(f"call i{bits(to)} @{name}({llvm_type(kind)} {w.get(a, kind)})"))


@rule(r"cvt\.f64\.f32")
def _(w, result, a):
    w.put(result, "f64", w.new(f"fpext float {w.get(a, 'f32')} to double"))


@rule(r"cvt\.rn\.f32\.f64")
def _(w, result, a):
    w.put(result, "f32", w.new(f"fptrunc double {w.get(a, 'f64')} to float"))


@rule(rf"cvt\.r([mpzn])i\.{FLOAT}\.\2")
def _(w, mode, kind, result, a):
    name = {"m": "floor", "p": "ceil", "z": "trunc", "n": "roundeven"}[mode]
    w.put(result, kind, w.intrinsic(name, kind, w.get(a, kind)))


# Floats. Without `.rn`, the driver would be free to fuse or to approximate.


def _put_float(w, result, kind, value):
    """A GPU has one float32 NaN, which is not that of a CPU."""
    if kind == "f32":
        is_nan, raw = w.new(f"fcmp uno float {value}, 0.0"), w.new(f"bitcast float {value} to i32")
        kind, value = "b32", w.new(f"select i1 {is_nan}, i32 {2**31 - 1}, i32 {raw}")
    w.put(result, kind, value)


@rule(rf"(add|sub|mul|div)\.rn\.{FLOAT}")
def _(w, name, kind, result, a, b):
    _put_float(w, result, kind, w.new(f"f{name} {llvm_type(kind)} {w.get(a, kind)}, {w.get(b, kind)}"))


@rule(rf"rcp\.rn\.{FLOAT}")
def _(w, kind, result, a):
    _put_float(w, result, kind, w.new(f"fdiv {llvm_type(kind)} 1.0, {w.get(a, kind)}"))


@rule(rf"(fma\.rn|sqrt\.rn|abs|min|max)\.{FLOAT}")
def _(w, name, kind, result, *operands):
    name = {"abs": "fabs", "min": "minimumnum", "max": "maximumnum"}.get(name, name.removesuffix(".rn"))
    _put_float(w, result, kind, w.intrinsic(name, kind, *(w.get(operand, kind) for operand in operands)))


@rule(rf"neg\.{FLOAT}")
def _(w, kind, result, a):
    _put_float(w, result, kind, w.new(f"fneg {llvm_type(kind)} {w.get(a, kind)}"))


@rule(rf"copysign\.{FLOAT}")
def _(w, kind, result, sign, size):
    w.put(result, kind, w.intrinsic("copysign", kind, w.get(size, kind), w.get(sign, kind)))


@rule(rf"setp\.((?:eq|ne|lt|le|gt|ge)u?|num|nan)\.{FLOAT}")
def _(w, relation, kind, result, a, b):
    name = {"num": "ord", "nan": "uno"}.get(relation) or (relation[2:] or "o") + relation[:2]
    w.put(result, "pred", w.new(f"fcmp {name} {llvm_type(kind)} {w.get(a, kind)}, {w.get(b, kind)}"))


# Integers


@rule(rf"setp\.(eq|ne|lt|le|gt|ge)\.{INTEGER}")
def _(w, relation, kind, result, a, b):
    name = relation if relation in ("eq", "ne") else kind[0] + relation
    w.put(result, "pred", w.new(f"icmp {name} {llvm_type(kind)} {w.get(a, kind)}, {w.get(b, kind)}"))


@rule(r"(add|sub|and|or|xor)\.([bus](?:16|32|64)|pred)")
def _(w, name, kind, result, a, b):
    w.put(result, kind, w.new(f"{name} {llvm_type(kind)} {w.get(a, kind)}, {w.get(b, kind)}"))


@rule(r"(not|neg)\.([bs](?:16|32|64)|pred)")
def _(w, name, kind, result, a):
    w.put(result, kind, w.new(f"sub {llvm_type(kind)} {-(name == 'not')}, {w.get(a, kind)}"))


@rule(r"abs\.(s16|s32|s64)")
def _(w, kind, result, a):
    value = w.get(a, kind)
    w.put(result, kind, w.intrinsic("smax", kind, value, w.new(f"sub {llvm_type(kind)} 0, {value}")))


@rule(rf"(min|max)\.{INTEGER}")
def _(w, name, kind, result, a, b):
    w.put(result, kind, w.intrinsic(kind[0] + name, kind, w.get(a, kind), w.get(b, kind)))


@rule(rf"(?:mul|mad)\.(lo|hi|wide)\.{INTEGER}")
def _(w, part, kind, result, a, b, addend=None):
    size = bits(kind) * (1 if part == "lo" else 2)
    product = w.new(f"mul i{size} {w.wide(a, kind, size)}, {w.wide(b, kind, size)}")
    if part == "hi":
        product, size = w.resize(w.new(f"lshr i{size} {product}, {size // 2}"), f"b{size}", size // 2), size // 2
    w.put(result, f"b{size}", w.new(f"add i{size} {product}, {w.get(addend, f'b{size}')}") if addend else product)


@rule(rf"(div|rem)\.{INTEGER}")
def _(w, name, kind, result, a, b):
    """A GPU does not trap on a divisor of zero."""
    divisor = w.intrinsic("umax", kind, w.get(b, kind), 1)
    w.put(result, kind, w.new(f"{kind[0]}{name} {llvm_type(kind)} {w.get(a, kind)}, {divisor}"))


def _shifted(w, name, kind, value, count):
    """A count past the width shifts everything out."""
    size = bits(kind)
    count = w.resize(w.intrinsic("umin", "u32", count, size), "u32", size)
    half = w.new(f"lshr i{size} {count}, 1")
    for step in (half, w.new(f"sub i{size} {count}, {half}")):
        value = w.new(f"{name} i{size} {value}, {step}")
    return value


@rule(rf"sh([lr])\.{INTEGER}")
def _(w, side, kind, result, a, count):
    name = "shl" if side == "l" else "ashr" if kind[0] == "s" else "lshr"
    if count.isdigit() and int(count) < bits(kind):
        w.put(result, kind, w.new(f"{name} {llvm_type(kind)} {w.get(a, kind)}, {count}"))
    else:
        w.put(result, kind, _shifted(w, name, kind, w.get(a, kind), w.get(count, "u32")))


@rule(r"shf\.([lr])\.wrap\.b32")
def _(w, side, result, low, high, count):
    w.put(result, "b32", w.intrinsic(f"fsh{side}", "b32", *(w.get(part, "b32") for part in (high, low, count))))


@rule(r"bfe\.([us](?:32|64))")
def _(w, kind, result, a, start, length):
    size, name = bits(kind), "ashr" if kind[0] == "s" else "lshr"
    if not (start.isdigit() and length.isdigit() and 0 < int(length) <= size - int(start)):
        raise PtxError("a field of bits that is not fixed")
    top = w.new(f"shl i{size} {w.get(a, kind)}, {size - int(start) - int(length)}")
    w.put(result, kind, w.new(f"{name} i{size} {top}, {size - int(length)}"))


@rule(r"prmt\.b32")
def _(w, result, low, high, selector):
    """Each digit picks a byte or, with its top bit, that byte's sign."""
    sources, whole = [w.get(low, "b32"), w.get(high, "b32")], "0"
    for i in range(4):
        digit = int(selector.rstrip("U"), 0) >> 4 * i & 15
        top = w.new(f"shl i32 {sources[digit >> 2 & 1]}, {24 - 8 * (digit & 3)}")
        byte = w.new(f"lshr i32 {w.new(f'ashr i32 {top}, 7') if digit & 8 else top}, 24")
        whole = w.new(f"or i32 {whole}, {w.new(f'shl i32 {byte}, {8 * i}')}")
    w.put(result, "b32", whole)


def _leading_zeros(w, kind, value):
    return w.resize(w.new(f"call i{bits(kind)} @llvm.ctlz(i{bits(kind)} {value}, i1 false)"), kind, 32)


@rule(r"clz\.(b32|b64)")
def _(w, kind, result, a):
    w.put(result, "b32", _leading_zeros(w, kind, w.get(a, kind)))


@rule(r"bfind(\.shiftamt)?\.(u32|u64)")
def _(w, is_shift, kind, result, a):
    zeros = _leading_zeros(w, kind, w.get(a, kind))
    found = zeros if is_shift else w.new(f"sub i32 {bits(kind) - 1}, {zeros}")
    w.put(result, "b32", w.new(f"select i1 {w.new(f'icmp eq i32 {zeros}, {bits(kind)}')}, i32 -1, i32 {found}"))


@rule(r"brev\.(b32|b64)")
def _(w, kind, result, a):
    w.put(result, kind, w.intrinsic("bitreverse", kind, w.get(a, kind)))


@rule(r"popc\.(b32|b64)")
def _(w, kind, result, a):
    w.put(result, "b32", w.resize(w.intrinsic("ctpop", kind, w.get(a, kind)), kind, 32))
