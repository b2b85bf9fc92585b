"""The stages of softmax, the norms, reduce, transpose, fused and rotary."""

from functools import partial

from kit import Step

AFFINE = ["weight", "bias", "residual"]
MASKED = ["expression=where(keep[N], sin(a), b)", "dtype0=bool", "dtype1=f32"]
GPT_J = ["interleaved", "per_pair", "positions", "table_dtype=f32"]


def rows(kit):
    """Every memory-bound kernel against its reference, with each value of each parameter."""
    for template, shape, dtype, options in [
        ("softmax", "67x331", "bf16", []),
        ("softmax", "5x50257", "f16", []),
        ("rmsnorm", "9x4096", "bf16", ["weight", "residual"]),
        ("layernorm", "3x10007", "f32", AFFINE),
        ("layernorm", "133x1", "f16", AFFINE),
        ("reduce", "3x100000", "bf16", []),
        ("reduce", "1031x72x2", "f16", ["over=columns", "op=max"]),
        ("transpose", "200x136x2", "bf16", []),
        ("transpose", "131x67", "f32", []),
        ("fused", "5x516x2", "bf16", ["expression=silu(a) * w[N] + r[L][M]"]),
        ("fused", "5x1031", "f32", ["expression=a * b", "reduce=sum"]),
        ("fused", "5x1031", "f16", [*MASKED, "reduce=mean"]),
        ("layernorm", "5x1032", "bf16", [*AFFINE, "weight_dtype=f32"]),
        ("rotary", "2x5x7x128x64", "bf16", []),
        ("rotary", "2x5x7x80x16x50", "f16", GPT_J),
    ]:
        yield kit.check(template, shape, dtype, options)


def bench_rows(kit, words):
    def passes(case):
        """Every contender ran and ours was right, whatever the ratios."""
        return "error" not in case and "unavailable" not in case

    return kit.versus_torch("rows.py", *words, tune_s=2, time_s=0.2, passes=passes)


def norms_speed(kit):
    """Softmax and the norms against PyTorch, torch.compile and copy bandwidth."""
    words = ["softmax", "rmsnorm", "layernorm"]
    if kit.emulated:
        words = ["softmax DeepSeek", "layernorm BERT-large"]
    yield Step("softmax and norms", partial(bench_rows, kit, words), limit_s=120)


def moves_speed(kit):
    """The same for reduce, transpose and fused."""
    words = ["reduce", "transpose", "fused"]
    if kit.emulated:
        words = ["reduce BERT pooling", "fused DiT"]
    yield Step("reduce, transpose, fused", partial(bench_rows, kit, words), limit_s=120)


def rotary_speed(kit):
    """The same for rotary embedding."""
    words = ["rotary Llama 3 keys"] if kit.emulated else ["rotary"]
    yield Step("rotary", partial(bench_rows, kit, words), limit_s=120)
