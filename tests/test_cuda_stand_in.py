"""The stand-in GPU finds the mistakes that the other tests count on it to find."""

import numpy as np
import pytest

from ptx.gpu import the_gpu
from ptx.instructions import PtxError

KERNEL = """
.visible .entry kernel(.param .u64 cells, .param .u64 second, .param .u64 third)
{{
    ld.param.b64 %rd1, [cells];
    mov.u32 %r1, %tid.x;
    mul.wide.u32 %rd2, %r1, 4;
    add.s64 %rd3, %rd1, %rd2;
    xor.b64 %rd4, %rd3, 4;
    {}
    ret;
}}
"""
OWN, NEIGHBOUR, BARRIER = "[%rd3]", "[%rd4]", "bar.warp.sync -1"


def cells_after(*statements, blocks=1):
    gpu = the_gpu()
    cells = gpu.allocate(128)
    try:
        module = gpu.load(KERNEL.format("\n    ".join(line if line[-1] == ":" else f"{line};" for line in statements)))
        gpu.launch(module, "kernel", blocks, 32, [cells, 0, 0])
        return gpu.span(cells, 128).view(np.int32).tolist()
    finally:
        gpu.free(cells)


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
