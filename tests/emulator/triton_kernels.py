# mypy: ignore-errors
"""The Triton kernels behind triton_anchors.py. Triton's language is not typed Python."""

import triton
import triton.language as tl


@triton.jit
def tile(base, rows, columns, row_stride, column_stride, TRANSPOSED: tl.constexpr):
    """Pointers to a tile of a matrix that is stored by rows, or by columns."""
    if TRANSPOSED:
        return base + rows[:, None] + columns[None, :] * column_stride
    return base + rows[:, None] * row_stride + columns[None, :]


@triton.jit
def matmul(
    a,
    b,
    c,
    m,
    n,
    k,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    TRANSPOSE_A: tl.constexpr,
    TRANSPOSE_B: tl.constexpr,
):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), c.dtype.element_ty)
    for first in range(0, k, BK):
        depth = first + tl.arange(0, BK)
        a_inside = (rows[:, None] < m) & (depth[None, :] < k)
        b_inside = (depth[:, None] < k) & (columns[None, :] < n)
        left = tl.load(tile(a, rows, depth, k, m, TRANSPOSE_A), a_inside, 0.0)
        right = tl.load(tile(b, depth, columns, n, k, TRANSPOSE_B), b_inside, 0.0)
        total = tl.dot(left, right, total, out_dtype=c.dtype.element_ty)
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(tile(c, rows, columns, n, m, False), total, inside)


@triton.jit
def matmul_tma(a, b, c, k, TRANSPOSE_B: tl.constexpr):
    height: tl.constexpr = c.block_shape[0]
    width: tl.constexpr = c.block_shape[1]
    row, column = tl.program_id(0) * height, tl.program_id(1) * width
    total = tl.zeros((height, width), tl.float32)
    for first in range(0, k, a.block_shape[1]):
        right = b.load([column, first]).T if TRANSPOSE_B else b.load([first, column])
        total = tl.dot(a.load([row, first]), right, total)
    c.store([row, column], total.to(c.dtype))


@triton.jit
def tma_to_plain(source, out):
    """Only one end is TMA, so a wrong swizzle cannot cancel itself."""
    height: tl.constexpr = source.block_shape[0]
    width: tl.constexpr = source.block_shape[1]
    row, column = tl.program_id(0) * height, tl.program_id(1) * width
    rows, columns = row + tl.arange(0, height), column + tl.arange(0, width)
    pointers = tile(out, rows, columns, tl.num_programs(1) * width, 1, False)
    tl.store(pointers, source.load([row, column]))


@triton.jit
def plain_to_tma(source, out, ADD: tl.constexpr):
    height: tl.constexpr = out.block_shape[0]
    width: tl.constexpr = out.block_shape[1]
    row, column = tl.program_id(0) * height, tl.program_id(1) * width
    rows, columns = row + tl.arange(0, height), column + tl.arange(0, width)
    values = tl.load(tile(source, rows, columns, tl.num_programs(1) * width, 1, False))
    if ADD:
        out.atomic_add([row, column], values)
    else:
        out.store([row, column], values)


@triton.jit
def tma_sum_tiles(source, out, rows, STAGES: tl.constexpr):
    """TMA refills buffers that were read with ordinary loads."""
    height: tl.constexpr = source.block_shape[0]
    width: tl.constexpr = source.block_shape[1]
    total = tl.zeros((height, width), tl.float32)
    for row in tl.range(0, rows, height, num_stages=STAGES):
        total += source.load([row, 0])
    tl.store(tile(out, tl.arange(0, height), tl.arange(0, width), width, 1, False), total)


@triton.jit
def tma_box_3d(source, out):
    box = source.load([1, 3, 8])
    tl.store(out + tl.arange(0, box.numel), tl.reshape(box, [box.numel]))


@triton.jit
def described(base, rows, columns, HEIGHT: tl.constexpr, WIDTH: tl.constexpr):
    """A descriptor that is made on the device."""
    return tl.make_tensor_descriptor(base, [rows, columns], [columns, 1], [HEIGHT, WIDTH])


@triton.jit
def described_load(source, out, rows, columns, WIDTH: tl.constexpr):
    tma_to_plain(described(source, rows, columns, 16, WIDTH), out)


@triton.jit
def described_store(source, out, rows, columns, WIDTH: tl.constexpr, ADD: tl.constexpr):
    plain_to_tma(source, described(out, rows, columns, 16, WIDTH), ADD)


@triton.jit
def described_3d(source, out, planes, rows, columns):
    """Moves a box to another place, and leaves the rest."""
    plane = rows * columns
    a = tl.make_tensor_descriptor(source, [planes, rows, columns], [plane, columns, 1], [2, 8, 16])
    b = tl.make_tensor_descriptor(out, [planes, rows, columns], [plane, columns, 1], [2, 8, 16])
    b.store([2, 0, 4], a.load([1, 3, 8]))


@triton.jit
def described_matmul(a, b, c, m, n, k):
    left, right = described(a, m, k, 64, 64), described(b, k, n, 64, 64)
    matmul_tma(left, right, described(c, m, n, 64, 64), k, False)


@triton.jit
def described_in_a_loop(source, out, count):
    """Each turn rewrites a descriptor that an earlier one used."""
    total = tl.zeros((16, 32), tl.float32)
    for i in tl.range(count, num_stages=1):
        total += described(source + i * 16 * 32, i + 1, 32, 16, 32).load([0, 0])
    tl.store(tile(out, tl.arange(0, 16), tl.arange(0, 32), 32, 1, False), total)


@triton.jit
def attention(q, k, v, out, length, D: tl.constexpr, BLOCK: tl.constexpr):
    """Causal, with an online softmax. The second product takes its A from registers."""
    rows, head = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, D)
    queries = tl.load(tile(q, rows, head, D, 1, False))
    peak = tl.full((BLOCK,), -float("inf"), tl.float32)
    mass = tl.zeros((BLOCK,), tl.float32)
    total = tl.zeros((BLOCK, D), tl.float32)
    for first in range(0, length, BLOCK):
        columns = first + tl.arange(0, BLOCK)
        scores = tl.dot(queries, tl.load(tile(k, head, columns, 1, D, True))) * (D**-0.5)
        scores = tl.where(rows[:, None] >= columns[None, :], scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        values = tl.load(tile(v, columns, head, D, 1, False))
        total = tl.dot(weights.to(values.dtype), values, total * decay[:, None])
        peak, mass = new_peak, mass * decay + tl.sum(weights, 1)
    tl.store(tile(out, rows, head, D, 1, False), total / mass[:, None])


@triton.jit
def chained_matmul(a, b, c, out, N: tl.constexpr):
    """(a @ b) @ c. The first product stays in registers."""
    side = tl.arange(0, N)
    left = tl.load(tile(a, side, side, N, N, False))
    inner = tl.dot(left, tl.load(tile(b, side, side, N, N, True))).to(left.dtype)
    result = tl.dot(inner, tl.load(tile(c, side, side, N, N, True)))
    tl.store(tile(out, side, side, N, N, False), result)


@triton.jit
def softmax(x, out, n, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    offsets = tl.program_id(0) * n + columns
    row = tl.load(x + offsets, columns < n, -float("inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(out + offsets, weights / tl.sum(weights), columns < n)


@triton.jit
def layer_norm_gelu(x, out, n, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    offsets = tl.program_id(0) * n + columns
    row = tl.load(x + offsets, columns < n, 0.0).to(tl.float32)
    centred = tl.where(columns < n, row - tl.sum(row) / n, 0.0)
    normal = centred * tl.rsqrt(tl.sum(centred * centred) / n)
    tl.store(out + offsets, 0.5 * normal * (1 + tl.erf(normal * 0.5**0.5)), columns < n)


@triton.jit
def column_sums(x, out, N: tl.constexpr):
    side = tl.arange(0, N)
    block = tl.load(tile(x, tl.program_id(0) * N + side, side, N, 1, False))
    tl.atomic_add(out + side, tl.sum(block, 0))


@triton.jit
def row_products(x, y, out, N: tl.constexpr):
    """All lanes of a row store its sum to one shared address, and differ in the last bits."""
    side = tl.arange(0, N)
    offsets = side[:, None] * N + side[None, :]
    tl.store(out + side, tl.sum(tl.load(x + offsets) * tl.load(y + offsets), 1))


@triton.jit
def row_argmax(x, out, N: tl.constexpr):
    tl.store(
        out + tl.program_id(0), tl.argmax(tl.load(x + tl.program_id(0) * N + tl.arange(0, N)), 0)
    )


@triton.jit
def sorted_prefix_sums(x, out, N: tl.constexpr):
    tl.store(out + tl.arange(0, N), tl.cumsum(tl.sort(tl.load(x + tl.arange(0, N))), 0))


@triton.jit
def transpose(x, out, N: tl.constexpr):
    side = tl.arange(0, N)
    tl.store(tile(out, side, side, N, N, True), tl.load(tile(x, side, side, N, N, False)))
