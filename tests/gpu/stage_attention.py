"""The stages of attention."""

from functools import partial

from kit import Step


def attention(kit):
    """Every attention kernel against the reference, with each value of each parameter."""
    for shape, dtype, options in [
        ("1x8x2x333x1100x128", "bf16", ["causal"]),
        ("2x3x3x520x333x64x200", "f16", ["alibi", "align=top_left"]),
        ("2x28x4x2x5003x128x4000", "bf16", ["causal", "alibi"]),
        ("1x4x2x3x1111x40", "f32", ["causal"]),
        ("1x2x2x300x100x37", "f32", ["causal"]),
    ]:
        yield kit.check("attention", shape, dtype, options, small="1x2x1x9x40x16")

    if kit.device["arch"] != "sm_90a":
        return
    for shape, small, dtype, options in [
        # Its blocks run on into a second job only if there are more jobs than units.
        ("2x24x6x700x900x128", "1x2x1x70x90x64", "bf16", ["causal"]),
        ("5x16x16x600x450x64x300", "1x1x1x40x40x64", "f16", ["causal", "alibi", "softcap", "lse"]),
        ("3x16x8x400x333x256", "1x1x1x40x40x256", "bf16", []),
        # Too few blocks to fill the GPU, and many keys to split among more.
        ("1x4x2x200x16411x128", "1x1x1x70x1100x64", "bf16", ["causal", "lse"]),
    ]:
        yield kit.check("attention", shape, dtype, options, small=small, kernel="hopper")


def attention_speed(kit):
    """Tuned bf16 attention against PyTorch's flash and cuDNN backends."""

    def passes(case):
        """The flash backend ran and ours was right, whatever the ratio."""
        return "ratio" in case

    words = ["3-8B"] if kit.emulated else []
    bench = partial(kit.versus_torch, "attention.py", *words, tune_s=8, time_s=0.3, passes=passes)
    yield Step("prefill and decoding", bench)


def serving_attention(kit):
    """Masks, lengths, packed sequences and paged caches against their references."""
    dense, packed, paged = "attention", "packed_attention", "paged_attention"
    small = {dense: "2x2x1x9x40x16", packed: "2x2x1x9x40x16", paged: "2x2x1x4x3x16x16x5"}
    for template, shape, dtype, options in [
        (dense, "3x8x2x333x1100x128", "bf16", "mask=bool lengths causal softcap lse"),
        (dense, "3x4x2x5x1111x64", "f16", "mask=additive mask_per_head lse"),
        (packed, "7x8x2x1500x2100x64", "f16", "causal lse"),
        (paged, "6x28x4x6x200x128x16x999", "bf16", "lse"),
        (paged, "5x8x2x700x40x128x32x150", "bf16", "query_offsets causal"),
    ]:
        yield kit.check(template, shape, dtype, options.split(), small=small[template])


def serving_attention_speed(kit):
    """Tuned bf16 attention on padded, packed and paged batches, against PyTorch's best way."""
    words = ["paged Llama"] if kit.emulated else []
    bench = partial(kit.versus_torch, "serving_attention.py", *words, tune_s=8, time_s=0.3)
    yield Step("padded, packed and paged", partial(bench, passes=lambda case: "ratio" in case))
