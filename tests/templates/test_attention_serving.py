"""Masks, lengths, packed sequences and paged caches: each kernel against its reference."""

import itertools
import os

import pytest
from attention_problem import check, edited_attention, problem

heavy = pytest.mark.heavy
LONG = bool(os.environ.get("WARPTUNE_LONG"))

# Packed: BATCH x HEADS x KV_HEADS x TOKENS x KEY_TOKENS x HEAD_SIZE x WINDOW.
# Paged: BATCH x HEADS x KV_HEADS x TOKENS x TABLE_WIDTH x HEAD_SIZE x PAGE_SIZE x PAGES x WINDOW.
PACKED, PAGED = "packed_attention", "paged_attention"
KERNELS = {
    "cpu_flash": ("cpu", "f32"),
    "cpu_decode": ("cpu", "bf16"),
    "mma": ("sm_80", "bf16"),
    "split_mma": ("sm_90a", "f16"),
    "split": ("sm_80", "f32"),
    "portable": ("sm_80", "f16"),
}
CASES = [
    ("cpu_flash", "attention", "3x4x2x90x530x20", "mask=bool mask_per_head lengths softcap lse"),
    ("cpu_flash", PACKED, "5x4x2x190x260x20x70", "causal alibi lse"),
    ("cpu_decode", "attention", "1x4x2x3x530x32", "mask=additive causal lse"),
    ("cpu_decode", PAGED, "4x4x2x19x70x32x8x99x333", "query_offsets causal softcap lse"),
    ("mma", "attention", "3x2x1x21x110x16", "mask=additive mask_per_head lengths causal lse"),
    ("mma", PAGED, "2x2x1x75x9x16x16x20", "query_offsets causal alibi"),
    ("split_mma", PAGED, "3x4x2x6x70x16x4x99x200", "causal softcap lse"),
    ("split_mma", PACKED, "2x2x1x9x600x16", "lse"),
    ("split", "attention", "3x2x1x2x300x8", "mask=bool lengths top_left alibi lse"),
    ("portable", PACKED, "3x2x1x41x70x6x30", "causal softcap lse"),
]


@heavy
@pytest.mark.parametrize(("kernel", "template", "shape", "options"), CASES)
def test_options_and_layouts(warptune, kernel, template, shape, options):
    target, dtype = KERNELS[kernel]
    flags = [*problem(shape, dtype, options), "--budget", 1]
    assert check(warptune, target, kernel, flags, template)["failures"] == {}


LAYOUTS = [
    ("attention", "3x4x2x{0}x290x32", "mask=bool lengths causal softcap lse"),
    ("attention", "2x4x2x{0}x290x32", "mask=additive mask_per_head alibi lse"),
    (PACKED, "3x4x2x{1}x800x32x200", "causal alibi lse"),
    (PAGED, "3x4x2x{1}x290x32x1x500", "causal lse"),
    (PAGED, "3x4x2x{1}x3x32x128x7x200", "query_offsets softcap"),
]
PAIRS = list(itertools.product(KERNELS, LAYOUTS))


@heavy
@pytest.mark.long
@pytest.mark.parametrize(("kernel", "layout"), PAIRS if LONG else PAIRS[7:8], ids=str)
def test_each_kernel_on_each_layout_and_its_neighbours(warptune, kernel, layout):
    (target, dtype), (template, shape, options) = KERNELS[kernel], layout
    queries = 19 if kernel in ("cpu_flash", "mma", "portable") else 2
    flags = problem(shape.format(queries, 3 * queries), dtype, options)
    result = check(warptune, target, kernel, [*flags, "--budget", 2, "--neighbours", 4], template)
    assert result["failures"] == {}


@heavy
@pytest.mark.parametrize(
    ("options", "edit"),
    [
        ("mask=bool", ("cpu_mask.cuh", "own != distinct", "own < distinct")),
        (
            "lengths",
            ("attention.cuh", r"min\(max\(lengths\[sequence\], 0\), keys\)", "lengths[sequence]"),
        ),
    ],
)
def test_the_inputs_find_planted_faults(warptune, tmp_path, options, edit):
    flags = [*problem("2x1x1x50x120x16", "f32", options), "--budget", 1]
    template = edited_attention(tmp_path, edit)
    assert check(warptune, "cpu", "cpu_flash", flags, template, status=1)["failures"]


def test_hopper_leaves_masks_and_lengths_to_mma(warptune):
    warptune.serve(env={"WARPTUNE_EMULATE": "sm_90a"})

    def default(options):
        flags = problem("8x16x16x1024x1024x64", "bf16", options)
        return warptune.json("lookup", "attention", *flags, "--device", "cuda:0")["kernel"]

    options = ["softcap lse", "mask=bool", "mask=additive", "lengths"]
    assert [default(each) for each in options] == ["hopper", "mma", "mma", "mma"]
