"""warptune inside PyTorch: its functions, templates as operators, and models that run on them."""

from warptune.torch import functional
from warptune.torch._accelerate import accelerate, report, restore
from warptune.torch._op import op
from warptune.torch._report import Measurement, Report, Unhandled

__all__ = [
    "Measurement",
    "Report",
    "Unhandled",
    "accelerate",
    "functional",
    "op",
    "report",
    "restore",
]
