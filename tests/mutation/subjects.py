"""The kernels that bugs are planted in, and the problems that each is checked on."""

import re
import shlex
import shutil
from dataclasses import dataclass

from mutants import mutants_of
from program import ROOT

SHARED = ROOT / "templates/include"


@dataclass(frozen=True)
class Subject:
    template: str
    kernel: str
    target: str
    files: str  # Patterns, in the template's folder or under templates/include.
    problems: tuple[str, ...]

    def __str__(self):
        return f"{self.template}-{self.kernel}"

    def copy_to(self, folder):
        """Kernels get copies of all their headers, and the reference keeps the originals."""
        home = ROOT / ("examples" if self.template == "scale" else "templates") / self.template
        shutil.copytree(home, folder)
        shutil.copytree(home, folder / "original")
        shutil.copytree(SHARED / "warptune", folder / "warptune")
        for manifest in folder.rglob("*.toml"):
            text = manifest.read_text().replace('"reference.cu"', '"original/reference.cu"')
            manifest.write_text(
                re.sub(r"(?m)^\[\[kernel\]\].*", r'\g<0>\ninclude_dirs = ["."]', text)
            )

    def mutants(self, folder):
        paths = {path for pattern in self.files.split() for path in folder.glob(pattern)}
        return [one for path in sorted(paths) for one in mutants_of(path, folder)]

    def flags(self, problem):
        """A problem may start with the name of another kernel that has the same source."""
        kernel, _, problem = problem.rpartition(": ")
        shape, dtype, *options = shlex.split(problem)
        device = "cpu" if self.target == "cpu" else "cuda:0"
        return [
            *("--kernel", kernel or self.kernel, "--device", device),
            *("--shape", shape, "--dtype", dtype),
            *(f"--option={option}" for option in options),
        ]

    @property
    def env(self):
        """Three threads divide nothing evenly."""
        cpu = self.target == "cpu"
        return {"WARPTUNE_CPU_THREADS": "3"} if cpu else {"WARPTUNE_EMULATE": self.target}


def subject(name, target, files, *problems):
    return Subject(*name.split(), target, files, problems)


FUSED = "'expression=silu(a) * w[N] + r[L][M] * s[0] - q[K][N] / t[K]'"
GELU = "bias residual epilogue=gelu"
NORM = "weight residual"

SUBJECTS = [
    subject("scale portable", "sm_80", "scale.cu", "1001 f16"),
    subject("gemm hopper", "sm_90a", "hopper*.cu*", f"70x136x1096x2 bf16 {GELU}"),
    subject("gemm mma", "sm_80", "mma*.cu*", f"70x136x200x2 f16 {GELU}"),
    subject("gemm skinny_mma", "sm_80", "skinny_mma.cu", f"37x75x1064x2 bf16 layout=nt {GELU}"),
    subject("gemm skinny", "sm_80", "skinny.cu", f"3x75x1027x2 f32 {GELU}"),
    subject("gemm portable", "sm_80", "portable.cu", f"70x75x77x2 f32 {GELU}"),
    subject("gemm cpu_packed", "cpu", "cpu_packed*.cu*", f"77x301x555x2 f32 {GELU}"),
    subject("gemm cpu_direct", "cpu", "cpu_direct.cu", f"13x301x512x2 f32 {GELU}"),
    subject(
        "gemm cpu_dot",
        "cpu",
        "cpu_dot.cu",
        f"13x301x555x2 f32 layout=nt {GELU}",
        "8x75x77 f32 layout=nt",
    ),
    subject("attention hopper", "sm_90a", "hopper*.cu*", "1x2x1x140x280x64x150 bf16 causal"),
    subject(
        "attention mma",
        "sm_80",
        "mma.cu",
        "2x4x2x37x150x64x100 bf16 causal alibi",
        "split_mma: 1x7x1x3x400x32 f16",
        "1x108x108x128x5x32 f16",
    ),
    subject("attention split", "sm_80", "split*.cu*", "1x6x2x2x400x40x270 f32 causal alibi"),
    subject("attention portable", "sm_80", "portable.cu", "2x2x1x21x70x37x30 f32 alibi"),
    subject(
        "attention cpu_flash",
        "cpu",
        "cpu_flash.cu",
        "2x6x2x301x217x37x150 f32 causal alibi",
        "1x1x1x2304x5x256 f32",
    ),
    subject(
        "attention cpu_decode",
        "cpu",
        "cpu_decode.cu",
        "1x14x2x2x1001x80x700 bf16 causal alibi",
        "1x3x1x1x26x512 f32",
    ),
    subject("softmax warp", "sm_80", "kernels.cu warptune/row_tile.cuh", "9x331 bf16"),
    subject(
        "softmax cpu_rows", "cpu", "kernels.cu warptune/cpu_rows.cuh", "9x331 f32", "257x1028 f32"
    ),
    subject(
        "rmsnorm block",
        "sm_80",
        "kernels.cu warptune/normalize/gpu_[hv]* warptune/team.cuh",
        f"3x4099 bf16 {NORM}",
        "530x520 f32",
    ),
    subject(
        "layernorm passes",
        "sm_80",
        "kernels.cu warptune/normalize/gpu_p*",
        f"2x10007 f32 {NORM} bias",
    ),
    subject(
        "layernorm cpu_passes",
        "cpu",
        "kernels.cu warptune/normalize/cpu.cuh",
        f"2x100003 f32 {NORM} bias",
    ),
    subject(
        "reduce fold", "sm_80", "kernels.cu warptune/fold/gpu.cuh", "3x20011 bf16", "131x77 f16"
    ),
    subject("reduce columns", "sm_80", "columns.cu", "1031x40x2 f16 over=columns"),
    subject("reduce cpu_columns", "cpu", "cpu_columns.cu", "331x4099x2 bf16 over=columns"),
    subject("transpose portable", "sm_80", "portable.cu", "72x136x2 bf16"),
    subject("transpose cpu_tiles", "cpu", "cpu_tiles.cu", "173x331x2 f32", "3x331x2 f32"),
    subject("fused map", "sm_80", "map.cu fused.cuh", f"3x77x2x2 f16 {FUSED}"),
    subject("fused cpu_map", "cpu", "cpu_map.cu fused.cuh", f"3x77x2x5 bf16 {FUSED}"),
]
