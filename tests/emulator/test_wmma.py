"""The matrix functions of <mma.h>."""

import driver_api as cu
import ml_dtypes
import numpy as np
import pytest
from driver_api import Device, Driver, Launch
from nvrtc_api import compile_file
from snippets import finding, run

STRIDE_BYTES = 160
WIDE = [(16, 16, 16), (32, 8, 16), (8, 32, 16)]
# The operands' type or width in bits, their least and greatest values, the sums' type, the shapes.
KINDS = {
    "f16": (np.float16, -9, 9, np.float32, WIDE),
    "f16_sums": (np.float16, -3, 3, np.float16, WIDE),
    "bf16": (ml_dtypes.bfloat16, -99, 99, np.float32, WIDE),
    "s8": (np.int8, -128, 127, np.int32, WIDE),
    "u8": (np.uint8, 0, 255, np.int32, WIDE),
    "tf32": (np.float32, -99, 99, np.float32, [(16, 16, 8)]),
    "f64": (np.float64, -(10**6), 10**6, np.float64, [(8, 8, 4)]),
    "s4": (4, -8, 7, np.int32, [(8, 8, 32)]),
    "u4": (4, 0, 15, np.int32, [(8, 8, 32)]),
    "b1": (1, 0, 1, np.int32, [(8, 8, 128)]),
}
CASES = [
    pytest.param(kind, shape, layout, id=f"{kind}-{shape[0]}x{shape[1]}-{layout}")
    for kind, (operand, *_, shapes) in KINDS.items()
    for shape in shapes
    for layout in (["row"] if isinstance(operand, int) else ["row", "col"])
]


def stored(lines, kind):
    if isinstance(kind, int):
        bits = (lines[..., None] >> np.arange(kind) & 1).reshape(len(lines), -1)
        data = np.packbits(bits.astype(np.uint8), axis=1, bitorder="little")
    else:
        data = np.ascontiguousarray(lines.astype(kind)).view(np.uint8)
    return np.pad(data, [(0, 0), (0, STRIDE_BYTES - data.shape[1])])


def multiply(device, kind, shape, layout):
    """Checks the product, and returns A, B's transpose and C with the fragments that held them."""
    (m, n, k), (operand, low, high, total, _) = shape, KINDS[kind]
    random, by_rows = np.random.default_rng(0), layout == "row"
    a, b, c = (random.integers(low, high + 1, size) for size in [(m, k), (n, k), (m, n)])
    product = (a[:, None] ^ b).sum(2) if kind == "b1" else a @ b.T

    def lay(matrix, element):
        return stored(matrix if by_rows else matrix.T, element)

    d, fragments = lay(c, total), np.zeros((3, 32, 32), np.uint8)
    arguments = (lay(a, operand), lay(b, operand), d, np.int32(by_rows), fragments)
    image = compile_file("wmma.cu", "-default-device", architecture=device.architecture)
    device.run(Launch(image, f"{kind}_{m}x{n}_{layout}", arguments))
    assert np.array_equal(d, lay(2 * (product + c), total))
    return (a, b, c), fragments


@pytest.mark.parametrize(("kind", "shape", "layout"), CASES)
def test_products(ampere: Device, kind, shape, layout) -> None:
    multiply(ampere, kind, shape, layout)


def test_turing() -> None:
    with Device(Driver.emulator("sm_75")) as device:
        multiply(device, "f16", WIDE[0], "row")


# Read from the loads in ptxas's machine code: the row and column at which each of lane 0's
# registers starts. For B, the row counts along n.
SQUARE, COLUMN = [(0, 0), (8, 0), (0, 8), (8, 8)], [(0, 0), (8, 0), (16, 0), (24, 0)]
TWO_SQUARES = SQUARE + [(row + 16, column) for row, column in SQUARE]
CORNERS = {
    ("f16", WIDE[0]): (SQUARE * 2, [(0, 0), (0, 8), (8, 0), (8, 8)] * 2),
    ("f16", WIDE[1]): (TWO_SQUARES, [(0, 0), (0, 8)] * 4),
    ("f16", WIDE[2]): ([(0, 0), (0, 8)] * 4, TWO_SQUARES),
    ("bf16", WIDE[0]): (SQUARE, [(0, 0), (0, 8), (8, 0), (8, 8)]),
    ("s8", WIDE[0]): (COLUMN[:2], COLUMN[:2]),
    ("s8", WIDE[1]): (COLUMN, COLUMN[:1]),
    ("s8", WIDE[2]): (COLUMN[:1], COLUMN),
    ("tf32", (16, 16, 8)): ([(0, 0), (8, 0), (0, 4), (8, 4)], [(0, 0), (0, 4), (8, 0), (8, 4)]),
}


@pytest.mark.parametrize("layout", ["row", "col"])
@pytest.mark.parametrize(("kind", "shape"), CORNERS, ids=str)
def test_fragments_have_the_layout_of_the_hardware(ampere: Device, kind, shape, layout) -> None:
    (a, b, c), fragments = multiply(ampere, kind, shape, layout)
    operand, *_, total, _ = KINDS[kind]
    packed = 4 // np.dtype(operand).itemsize
    matrices = (a, b, c.T if shape == WIDE[2] else c)
    corners = (*CORNERS[kind, shape], SQUARE if shape[0] == 16 else COLUMN)
    for i, (element, run_length) in enumerate([(operand, packed), (operand, packed), (total, 2)]):
        expected = [
            [
                matrices[i][row + lane // 4, column + lane % 4 * run_length + j]
                for row, column in corners[i]
                for j in range(run_length)
            ]
            for lane in range(32)
        ]
        assert np.array_equal(fragments[i].view(element)[:, : len(expected[0])], expected)


BEFORE = "#include <mma.h>\nusing namespace nvcuda::wmma;"
STAGED = """
    __shared__ alignas(32) half a[17][24];
    for (int i = t; i < {rows} * 24; i += 32) a[i / 24][i % 24] = i / 24;
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, row_major> right;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(right, 1);
    fill_fragment(sum, 0);
    load_matrix_sync(left, {address}, {stride});
    mma_sync(sum, left, right, sum);
    __shared__ alignas(32) float c[16][16];
    store_matrix_sync(c[0], sum, 16, mem_row_major);
    if (t < 11) out[t] = c[t][t];"""
GOOD = {"rows": 11, "address": "a[0]", "stride": 24}


def test_an_edge_tile_in_shared_memory(hopper: Device) -> None:
    out = np.zeros(11, np.int32)
    run(hopper, STAGED.format(**GOOD), out, before=BEFORE)
    assert out.tolist() == [16 * row for row in range(11)]


@pytest.mark.parametrize(
    ("change", "status", "detail"),
    [
        ({"address": "a[1]"}, cu.MISALIGNED_ADDRESS, "not a multiple of 32"),
        ({"stride": 20}, cu.MISALIGNED_ADDRESS, "stride of 20 elements is not a multiple of 8"),
        ({"stride": 64}, cu.ILLEGAL_ADDRESS, "out-of-bounds read"),
        ({"address": "a[t / 16 * 2]"}, cu.ILLEGAL_INSTRUCTION, "different addresses"),
        ({"rows": 10}, cu.LAUNCH_FAILED, "use of unwritten shared memory"),
    ],
    ids=str,
)
def test_mistakes(hopper: Device, change, status, detail) -> None:
    assert detail in finding(hopper, status, STAGED.format(**GOOD | change), before=BEFORE)
