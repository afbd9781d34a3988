"""The stand-in GPU finds the mistakes that the other tests count on it to find."""

import numpy as np
import pytest

from ptx.gpu import the_gpu
from ptx.instructions import PtxError

KERNEL = """
.visible .entry kernel(.param .u64 cells, .param .u64 second, .param .u64 third) {directive}
{{
    ld.param.b64 %rd1, [cells];
    mov.u32 %r1, %tid.x;
    mul.wide.u32 %rd2, %r1, 4;
    add.s64 %rd3, %rd1, %rd2;
    xor.b64 %rd4, %rd3, 4;
    {body}
    ret;
}}
"""
OWN, NEIGHBOUR, BARRIER = "[%rd3]", "[%rd4]", "bar.warp.sync -1"


@pytest.fixture(autouse=True, params=["upwards", "downwards"])
def order_of_lanes(request):
    """It goes by the parity of the epoch, which earlier launches leave at either."""
    epoch = the_gpu()["epoch"]
    epoch.value += (epoch.value + (request.param == "downwards")) % 2


def cells_after(*statements, blocks=1, threads=32, directive=""):
    gpu = the_gpu()
    cells = gpu.allocate(4 * threads)
    try:
        body = "\n    ".join(line if line[-1] in ":{}" else f"{line};" for line in statements)
        gpu.launch(gpu.load(KERNEL.format(directive=directive, body=body)), "kernel", blocks, threads, [cells, 0, 0])
        return gpu.span(cells, 4 * threads).view(np.int32).tolist()
    finally:
        gpu.free(cells)


def results(*statements, **launch):
    """What each thread has in %r2 after the statements."""
    return cells_after(*statements, f"st.global.b32 {OWN}, %r2", **launch)


SWAP = [f"st.global.b32 {OWN}, %r1", BARRIER, f"ld.global.b32 %r2, {NEIGHBOUR}", BARRIER, f"st.global.b32 {OWN}, %r2"]


def test_threads_swap_through_barriers():
    assert cells_after(*SWAP) == [lane ^ 1 for lane in range(32)]


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        (SWAP[:1] + SWAP[2:], "a race"),
        (SWAP[:3] + SWAP[4:], "a race"),
        (["ld.global.b32 %r2, [%rd3+4]"], "out of bounds"),
        (["ld.shared.b32 %r2, [%rd3]"], "out of bounds"),
        (["ld.global.b32 %r2, [%rd1+2]"], "misaligned"),
        (["setp.eq.b32 %p1, %r1, 7", "@%p1 bra $past", BARRIER, "$past:"], "do not all reach one barrier"),
        (["add.f32 %r2, %r1, %r1"], "unknown instruction"),
        (["sqrt.approx.f32 %r2, %r1"], "unknown instruction"),
    ],
)
def test_mistake(statements, message):
    with pytest.raises(PtxError, match=message):
        cells_after(*statements)


def test_no_barrier_orders_two_blocks():
    with pytest.raises(PtxError, match="a race"):
        cells_after(*SWAP, blocks=2)


BLOCK_BARRIER = "bar.sync 0"
EIGHTS = ["and.b32 %r8, %r1, 24", "shl.b32 %r9, 255, %r8"]  # %r9 is the mask of the thread's eight lanes.
GROUP_BARRIER = "bar.warp.sync %r9"


def swap(distance, first, second):
    return [*EIGHTS, f"xor.b64 %rd4, %rd3, {4 * distance}", SWAP[0], first, SWAP[2], second, SWAP[4]]


@pytest.mark.parametrize(("distance", "barrier"), [(4, GROUP_BARRIER), (16, BARRIER), (32, BLOCK_BARRIER)])
def test_a_barrier_orders_the_threads_that_it_covers(distance, barrier):
    assert cells_after(*swap(distance, barrier, barrier), threads=1024) == [i ^ distance for i in range(1024)]


@pytest.mark.parametrize(
    ("distance", "first", "second"),
    [
        (8, GROUP_BARRIER, BARRIER),
        (8, BARRIER, GROUP_BARRIER),
        (32, BARRIER, BLOCK_BARRIER),
        (32, BLOCK_BARRIER, BARRIER),
        (1, "shfl.sync.bfly.b32 %r3, %r1, 1, 31, -1", BARRIER),
    ],
)
def test_a_barrier_orders_no_others(distance, first, second):
    with pytest.raises(PtxError, match="a race"):
        cells_after(*swap(distance, first, second), threads=64)


def in_lanes(mask, statement):
    return [f"shr.u32 %r7, {mask}, %r1", "and.b32 %r7, %r7, 1", "setp.eq.b32 %p7, %r7, 1", f"@%p7 {statement}"]


def test_order_passes_from_one_barrier_to_the_next():
    write, read = in_lanes(1, "st.global.b32 [%rd1], 5"), in_lanes(4, "ld.global.b32 %r2, [%rd1]")
    first, second = in_lanes(3, "bar.warp.sync 3"), in_lanes(6, "bar.warp.sync 6")
    assert cells_after(*write, *first, *second, *read)[0] == 5
    with pytest.raises(PtxError, match="a race"):
        cells_after(*write, *second, *first, *read)


@pytest.mark.parametrize("writer", [0, 31])
def test_a_write_waits_for_every_reader(writer):
    with pytest.raises(PtxError, match="a race"):
        cells_after(*EIGHTS, "ld.global.b32 %r2, [%rd1]", GROUP_BARRIER, *in_lanes(1 << writer, "st.b32 [%rd1], 5"))


FIRST = "setp.eq.b32 %p1, %r1, 0"
COUNT = [".shared .align 4 .u32 count", FIRST, "@%p1 st.shared.b32 [count], 0", BLOCK_BARRIER]
COUNT += ["atom.shared.add.u32 %r2, [count], 2", BLOCK_BARRIER, "ld.shared.b32 %r2, [count]"]
THIRDS = ["rem.u32 %r3, %r1, 3", "setp.eq.b32 %p1, %r3, 0"]
PICK = "selp.b32 %r2, 1, 0, %p2"


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        (COUNT, lambda i: 128),
        ([*COUNT[:4], "atom.shared.max.s32 %r2, [count], %r1", *COUNT[5:]], lambda i: 63),
        (["shfl.sync.idx.b32 %r2, %r1, 3, 0x181f, %r9"], lambda i: i // 8 * 8 + 3),
        (["shfl.sync.up.b32 %r2, %r1, 2, 0x1800, %r9"], lambda i: i - 2 if i % 8 >= 2 else i),
        (["shfl.sync.down.b32 %r2, %r1, 3, 0x181f, %r9"], lambda i: i + 3 if i % 8 < 5 else i),
        (["shfl.sync.down.b32 %r3|%p2, %r1, 3, 31, -1", PICK], lambda i: i % 32 < 29),
        (["shfl.sync.bfly.b32 %r2, %r1, 5, 31, %r9"], lambda i: i ^ 5),
        (
            [*THIRDS, "vote.sync.ballot.b32 %r2, %p1, %r9", "shr.u32 %r2, %r2, %r8"],
            lambda i: sum(1 << j for j in range(8) if (i // 8 * 8 + j) % 3 == 0),
        ),
        (["setp.lt.u32 %p1, %r1, 12", "vote.sync.any.pred %p2, %p1, %r9", PICK], lambda i: i < 16),
        (["setp.lt.u32 %p1, %r1, 12", "vote.sync.all.pred %p2, %p1, %r9", PICK], lambda i: i < 8),
        (["and.b32 %r3, %r1, 4", "match.any.sync.b32 %r2, %r3, %r9", "shr.u32 %r2, %r2, %r8"], lambda i: 15 << (i & 4)),
        ([*THIRDS, "bar.red.popc.u32 %r2, 0, %p1"], lambda i: 22),
        ([*THIRDS, "bar.red.and.pred %p2, 0, %p1", PICK], lambda i: 0),
        ([*THIRDS, "bar.red.or.pred %p2, 0, !%p1", PICK], lambda i: 1),
        (["setp.eq.b32 %p2, %r1, 0", "{", ".reg .pred %p2", "setp.eq.b32 %p2, %r1, 1", "}", PICK], lambda i: i == 0),
        (["mov.u32 %r2, %laneid"], lambda i: i % 32),
        (["activemask.b32 %r2", "popc.b32 %r2, %r2"], lambda i: 1),
        (["clz.b32 %r2, %r1"], lambda i: 32 - i.bit_length()),
        (["bfind.u32 %r2, %r1"], lambda i: i.bit_length() - 1),
        (["brev.b32 %r2, %r1", "shr.u32 %r2, %r2, 26"], lambda i: int(f"{i:06b}"[::-1], 2)),
    ],
)
def test_instruction(statements, expected):
    assert results(*EIGHTS, *statements, threads=64) == [expected(i) for i in range(64)]


def test_groups_of_a_warp_loop_apart():
    loop = ["$again:", "shfl.sync.bfly.b32 %r2, %r2, 1, 31, %r9", "add.s32 %r2, %r2, 100", "sub.s32 %r8, %r8, 8"]
    found = results(*EIGHTS, "mov.b32 %r2, %r1", *loop, "setp.ge.s32 %p1, %r8, 0", "@%p1 bra $again")
    assert found == [(i ^ (i // 8 + 1) % 2) + 100 * (i // 8 + 1) for i in range(32)]


@pytest.mark.parametrize(
    ("statements", "launch", "message"),
    [
        (COUNT[:3] + COUNT[4:], {}, "a race"),
        (COUNT[:5] + COUNT[6:], {}, "a race"),
        ([".shared .align 4 .u32 cell", "st.shared.b32 [cell], %r1"], {}, "a race"),
        ([SWAP[0], BARRIER, f"ld.global.nc.b32 %r2, {OWN}"], {}, "a race"),
        ([f"ld.global.nc.b32 %r2, {OWN}", BARRIER, SWAP[0]], {}, "a race"),
        ([*in_lanes(2, SWAP[0]), *in_lanes(1, f"ld.global.b64 %rd5, {OWN}")], {}, "a race"),
        ([*in_lanes(2, SWAP[0]), *in_lanes(1, f"st.global.b64 {OWN}, 0")], {}, "a race"),
        (["ld.global.v4.b32 {%r2, %r3, %r4, %r5}, [%rd1+8]"], {}, "misaligned"),
        (["setp.lt.u32 %p1, %r1, 32", f"@%p1 {BLOCK_BARRIER}"], {"threads": 64}, "do not all reach"),
        ([FIRST, f"@%p1 {BLOCK_BARRIER}", f"@!%p1 {BLOCK_BARRIER}"], {}, "do not all reach"),
        ([*EIGHTS, FIRST, "@!%p1 shfl.sync.bfly.b32 %r2, %r1, 1, 31, %r9"], {}, "do not all reach"),
        (["bar.warp.sync 255"], {}, "do not all reach"),
        ([BARRIER], {"threads": 48}, "do not all reach"),
        ([*EIGHTS, "shfl.sync.idx.b32 %r2, %r1, 0, 31, %r9"], {}, "outside its mask"),
        ([], {"threads": 1025}, "cannot run"),
        ([], {"threads": 128, "directive": ".maxntid 64, 1, 1"}, "cannot run"),
        ([], {"threads": 1024, "directive": ".maxnreg 72"}, "too many registers"),
        ([".shared .align 4 .b8 row[49156]", "mov.b64 %rd5, row"], {}, "too much shared memory"),
    ],
)
def test_mistake_of_a_group(statements, launch, message):
    with pytest.raises(PtxError, match=message):
        cells_after(*statements, **launch)
