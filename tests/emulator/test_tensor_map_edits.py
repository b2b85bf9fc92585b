"""Tensor maps that a kernel changes. Triton's anchors make them from nothing."""

import driver_api as cu
import numpy as np
import pytest
from driver_api import Device, TensorMap
from snippets import finding, run

PARAMETERS = "const __grid_constant__ TensorMap map, TensorMap* copy, float* out"
BODY = """
    __shared__ alignas(128) float tile[64];
    __shared__ Mbarrier barrier;
    *copy = map;
    asm volatile("tensormap.replace.tile.{edit}" :: "l"(copy) : "memory");
    PTX("fence.proxy.tensormap::generic.release.gpu");
    {acquire}
    Init(&barrier, 1);
    ArriveExpecting(&barrier, sizeof tile);
    LoadTile(tile, *copy, 0, 0, &barrier);
    Wait(&barrier, 0);
    for (int i = 0; i < 64; ++i) out[i] = tile[i];"""
ACQUIRE = 'asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" :: "l"(copy));'
ONE_ROW = "global_dim.global.b1024.b32 [%0], 1, 1;"
OPTIONS = {"parameters": PARAMETERS, "block": (1,)}
VALUES = np.arange(128, dtype=np.float32).reshape(4, 32) / 3


def arguments():
    return TensorMap(VALUES.copy(), (2, 32)), np.zeros(128, np.uint8), np.ones((2, 32), np.float32)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (ONE_ROW, VALUES[:2] * [[1], [0]]),
        ("global_stride.global.b1024.b64 [%0], 0, 256;", VALUES[::2]),
        (
            "elemtype.global.b1024.b32 [%0], 11;",
            (VALUES[:2].view(np.uint32) + 0x1000 & 0xFFFFE000).view(np.float32),
        ),
    ],
    ids=["size", "stride", "tf32"],
)
def test_a_copy_follows_the_edited_map(hopper: Device, edit, expected) -> None:
    *inputs, out = arguments()
    run(hopper, BODY.format(edit=edit, acquire=ACQUIRE), *inputs, out, **OPTIONS)
    assert np.array_equal(out, expected)


@pytest.mark.parametrize(
    ("edit", "acquire", "status", "detail"),
    [
        (ONE_ROW, "", cu.LAUNCH_FAILED, "stale tensor map"),
        ("box_dim.global.b1024.b32 [%0], 1, 65538;", ACQUIRE, cu.ILLEGAL_INSTRUCTION, "1 to 256"),
        ("global_stride.global.b1024.b64 [%0], 0, 136;", ACQUIRE, cu.ILLEGAL_INSTRUCTION, "of 16"),
    ],
    ids=["unfenced", "box", "stride"],
)
def test_a_bad_edit_is_found_at_the_copy(hopper: Device, edit, acquire, status, detail) -> None:
    body = BODY.format(edit=edit, acquire=acquire)
    assert detail in finding(hopper, status, body, *arguments(), **OPTIONS)
