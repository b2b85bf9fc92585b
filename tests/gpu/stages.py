"""The stages, in order. Each takes the kit and yields its steps."""

from stage_attention import attention, attention_speed, serving_attention, serving_attention_speed
from stage_ceilings import ceilings
from stage_client import client
from stage_emulator import emulator
from stage_gemm import (
    gemm,
    gemm_fused,
    gemm_speed,
    gemm_variants,
    grouped_gemm,
    grouped_gemm_speed,
    main_job,
)
from stage_python import python
from stage_quantized import quantized, quantized_speed
from stage_rows import moves_speed, norms_speed, rotary_speed, rows
from stage_spine import spine
from stage_triton import triton

# A call may be the only one, so what matters most comes first.
STAGES = [spine, gemm, main_job, triton, gemm_speed, attention, attention_speed, client, python]
STAGES += [quantized, quantized_speed, serving_attention, serving_attention_speed]
STAGES += [gemm_variants, grouped_gemm, grouped_gemm_speed]
STAGES += [rows, gemm_fused, ceilings, emulator, norms_speed, moves_speed, rotary_speed]
