"""llama.cpp's Q4_0 and Q8_0 products, through the C interface of its CPU library."""

import ctypes
from collections.abc import Callable
from ctypes import POINTER, c_bool, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import torch

from warptune.ops.quantized import QuantizedWeight

GROUP_SIZE = 32
F32, TYPES_BY_BITS = 0, {4: 2, 8: 8}


class _Arena(ctypes.Structure):
    _fields_ = [("bytes", c_size_t), ("memory", c_void_p), ("holds_no_data", c_bool)]


def _blocks(weight: QuantizedWeight) -> torch.Tensor:
    """Each group is an f16 scale and its codes. In 4 bits, byte i has the codes i and i + 16."""
    assert weight.group_size == GROUP_SIZE and weight.zeros is None
    scales = weight.scales.half().reshape(-1, 1).view(torch.uint8)
    if weight.bits == 8:
        return torch.cat([scales, weight.codes.reshape(-1, GROUP_SIZE) ^ 128], 1)
    codes = torch.stack([weight.codes & 15, weight.codes >> 4], -1).reshape(-1, 2, 16)
    return torch.cat([scales, codes[:, 0] | codes[:, 1] << 4], 1)


class Ggml:
    def __init__(self, path: str) -> None:
        self._library = ctypes.CDLL(path)
        if not any(self._call(f"cpu_has_{name}", returns=c_int) for name in ("avx2", "neon")):
            raise RuntimeError(f"{path} has no vector code; build it with GGML_NATIVE=ON")
        self._backend = self._call("backend_cpu_init")
        self._device = self._call("backend_get_device", self._backend)
        self._call("backend_cpu_set_n_threads", self._backend, torch.get_num_threads())

    def _call(self, name: str, *arguments: Any, returns: Any = c_void_p) -> Any:
        function = getattr(self._library, f"ggml_{name}")
        function.restype = returns
        result = function(*arguments)
        return c_void_p(result) if returns is c_void_p else result

    def _kinds_of_buffer(self) -> list[c_void_p]:
        """As llama.cpp tries them: those that repack a weight, and then the plain one."""
        name = b"ggml_backend_dev_get_extra_bufts"
        address = self._call("backend_reg_get_proc_address", self._call("backend_cpu_reg"), name)
        extras, kinds = ctypes.CFUNCTYPE(POINTER(c_void_p), c_void_p)(address.value), list[Any]()
        while kind := extras(self._device)[len(kinds)]:
            kinds.append(c_void_p(kind))
        return [*kinds, self._call("backend_cpu_buffer_type")]

    def _copy(self, direction: str, theirs: c_void_p, ours: torch.Tensor) -> None:
        span = c_void_p(ours.data_ptr()), c_size_t(0), c_size_t(ours.nbytes)
        self._call(f"backend_tensor_{direction}", theirs, *span)

    def product(
        self, x: torch.Tensor, weight: QuantizedWeight
    ) -> tuple[Callable[[], object], torch.Tensor]:
        """A call that multiplies an f32 `x` into memory of ggml's own, and that call's result."""
        (m, k), n = x.shape, weight.shape[0]
        for kind in self._kinds_of_buffer():
            constants, variables = (self._call("init", _Arena(1 << 20, None, True)) for _ in "cv")
            code = TYPES_BY_BITS[weight.bits]
            w = self._call("new_tensor_2d", constants, code, c_int64(k), c_int64(n))
            a = self._call("new_tensor_2d", variables, F32, c_int64(k), c_int64(m))
            c = self._call("mul_mat", variables, w, a)
            self._call("backend_alloc_ctx_tensors_from_buft", constants, kind)
            self._call("backend_alloc_ctx_tensors", variables, self._backend)
            if self._call("backend_dev_supports_op", self._device, c, returns=c_bool):
                break
        self._copy("set", w, _blocks(weight))
        self._copy("set", a, x)
        graph = self._call("new_graph", variables)
        self._call("build_forward_expand", graph, c)
        plan = self._call("backend_graph_plan_create", self._backend, graph)
        compute, backend = self._library.ggml_backend_graph_plan_compute, self._backend
        compute(backend, plan)
        self._copy("get", c, result := torch.empty(m, n))
        return lambda: compute(backend, plan), result
