"""The PTX instructions through which threads work together: barriers, shuffles, votes and atomics."""

from ptx.instructions import PtxError, bits, rule

WARP_BARRIER, EXCHANGE, BLOCK_BARRIER = 1, 2, 3


def _meet(w, kind, mask="0", offer="0"):
    if not w.is_entry:
        raise PtxError(f"threads meet in {w.name}, which is not an entry")
    w.do(f"call void @ptx_offer(i32 {offer}, i32 {w.get(mask, 'b32')})")
    w.stop(w.line * 4 + kind)


def _truth(w, operand):
    value = w.wide(operand.lstrip("!"), "pred", 32)
    return w.new(f"xor i32 {value}, 1") if operand[0] == "!" else value


@rule(r"bar\.warp\.sync")
def _(w, mask):
    _meet(w, WARP_BARRIER, mask)


@rule(r"bar(?:rier)?(?:\.cta)?\.sync(?:\.aligned)?")
def _(w, barrier):
    _meet(w, BLOCK_BARRIER)


@rule(r"bar(?:rier)?(?:\.cta)?\.red\.(popc|and|or)(?:\.aligned)?\.(?:u32|pred)")
def _(w, name, result, barrier, holds):
    _meet(w, BLOCK_BARRIER, offer=_truth(w, holds))
    count = w.new("call i32 @ptx_block_count()")
    if name == "popc":
        w.put(result, "b32", count)
    else:
        w.put(result, "pred", w.new(f"icmp uge i32 {count}, {w.get('%ntid.x', 'b32') if name == 'and' else 1}"))


@rule(r"vote\.sync\.(all|any|uni|ballot)\.(?:pred|b32)")
def _(w, name, result, holds, mask):
    _meet(w, EXCHANGE, mask, _truth(w, holds))
    ballot = w.new("call i32 @ptx_lanes_that_offered(i32 1)")
    if name == "ballot":
        w.put(result, "b32", ballot)
    else:
        every, some = w.new(f"icmp eq i32 {ballot}, {w.get(mask, 'b32')}"), w.new(f"icmp ne i32 {ballot}, 0")
        w.put(result, "pred", {"all": every, "any": some, "uni": w.new(f"icmp eq i1 {every}, {some}")}[name])


@rule(r"match\.any\.sync\.b32")
def _(w, result, value, mask):
    _meet(w, EXCHANGE, mask, w.get(value, "b32"))
    w.put(result, "b32", w.new(f"call i32 @ptx_lanes_that_offered(i32 {w.get(value, 'b32')})"))


@rule(r"shfl\.sync\.(idx|up|down|bfly)\.b32")
def _(w, mode, results, value, step, segments, mask):
    """`segments` has the last lane of a segment in its first byte, and in its second the bits that tell them apart."""
    _meet(w, EXCHANGE, mask, w.get(value, "b32"))

    def of(name, a, b):
        return w.new(f"{name} i32 {a}, {b}")

    lane, step, segments = w.get("%laneid", "b32"), of("and", w.get(step, "b32"), 31), w.get(segments, "b32")
    outer = of("and", of("lshr", segments, 8), 31)
    first, inner = of("and", lane, outer), of("xor", outer, 31)
    limit = of("or", first, of("and", segments, inner))
    if mode == "idx":
        source = of("or", first, of("and", step, inner))
    else:
        source = of({"up": "sub", "down": "add", "bfly": "xor"}[mode], lane, step)
    is_inside = of("icmp sge" if mode == "up" else "icmp sle", source, limit)
    source = w.new(f"select i1 {is_inside}, i32 {source}, i32 {lane}")
    result, _, predicate = results.partition("|")
    w.put(result, "b32", w.new(f"call i32 @ptx_offered(i32 {source}, i64 {w.line})"))
    if predicate:
        w.put(predicate, "pred", is_inside)


@rule(r"activemask\.b32")
def _(w, result):
    """Nothing promises that any other lane is in step with this one."""
    w.put(result, "b32", w.new(f"shl i32 1, {w.get('%laneid', 'b32')}"))


ORDER, SPACE = r"(?:\.relaxed)?(?:\.(?:cta|gpu|sys))?", r"(?:\.(global|shared))?"


def _place(w, space, kind, operand):
    return w.new(f"call ptr @ptx_place(i64 {w.address(operand, bits(kind) // 8, space)})")


def _updated_place(w, space, kind, operand):
    return w.new(f"call ptr @ptx_update(i64 {w.address(operand, bits(kind) // 8, space)}, i64 {w.line})")


@rule(rf"ld\.relaxed\.(?:cta|gpu|sys){SPACE}\.([bus](?:32|64))")
def _(w, space, kind, result, operand):
    w.put_extended(result, kind, w.new(f"load volatile i{bits(kind)}, ptr {_place(w, space, kind, operand)}"))


@rule(rf"st\.relaxed\.(?:cta|gpu|sys){SPACE}\.([bus](?:32|64))")
def _(w, space, kind, operand, value):
    w.do(f"store volatile i{bits(kind)} {w.get(value, kind)}, ptr {_place(w, space, kind, operand)}")


@rule(rf"(?:atom|red){ORDER}{SPACE}\.(add|min|max|and|or|xor|exch)\.([bus](?:32|64))")
def _(w, space, name, kind, *operands):
    *results, operand, value = operands
    name = "xchg" if name == "exch" else "u" + name if name in ("min", "max") and kind[0] == "u" else name
    place = _updated_place(w, space, kind, operand)
    old = w.new(f"atomicrmw {name} ptr {place}, i{bits(kind)} {w.get(value, kind)} monotonic")
    for result in results:
        w.put(result, kind, old)


@rule(rf"atom{ORDER}{SPACE}\.cas\.(b32|b64)")
def _(w, space, kind, result, operand, expected, value):
    place, name = _updated_place(w, space, kind, operand), f"i{bits(kind)}"
    old, new = w.get(expected, kind), w.get(value, kind)
    pair = w.new(f"cmpxchg ptr {place}, {name} {old}, {name} {new} monotonic monotonic")
    w.put(result, kind, w.new(f"extractvalue {{{name}, i1}} {pair}, 0"))
