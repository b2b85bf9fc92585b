"""Sums up the cases that have been timed so far. A ratio is the peer's time over ours."""

from statistics import geometric_mean

PEERS = {
    "main_job": "cuBLAS",
    "gemm_speed": "cuBLAS",
    "attention_speed": "PyTorch's flash attention",
    "quantized_speed": "the faster of PyTorch's packed and bf16 kernels",
    "serving_attention_speed": "PyTorch's fastest way",
    "grouped_gemm_speed": "PyTorch's fastest way",
    "rotary_speed": "the faster of PyTorch and torch.compile",
    "gemm_fused": "the faster of cuBLASLt and torch.compile",
    "norms_speed": "the faster of PyTorch and torch.compile",
    "moves_speed": "the faster of PyTorch and torch.compile",
}
LARGE_CUBES = ("4096x4096x4096:", "8192x8192x8192:")


def name_of(case):
    return case.get("case") or case["name"]


def _figures_of(stage, cases):
    ratios = {name_of(case): case["ratio"] for case in cases if case.get("ratio")}
    for name, ratio in ratios.items():
        if name.startswith(LARGE_CUBES):
            yield name, ratio, PEERS[stage]
    if len(ratios) > 1:
        mean = geometric_mean(ratios.values())
        yield f"geometric mean of {len(ratios)} cases", mean, PEERS[stage]
        lowest = min(ratios, key=ratios.get)
        yield f"lowest, {lowest}", ratios[lowest], PEERS[stage]
    for case in cases:
        if share := case.get("bandwidth_fraction"):
            yield name_of(case), share, "copy bandwidth"


def figures(steps):
    return [
        {"stage": step["stage"], "of": of, "ratio": ratio, "beside": beside}
        for step in steps
        if step["stage"] in PEERS
        for of, ratio, beside in _figures_of(step["stage"], step["cases"])
    ]
