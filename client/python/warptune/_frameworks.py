"""How to allocate, copy and order each framework's tensors. The extension calls these.

No framework is imported until one of its tensors has been seen.
"""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from warptune import _constants
from warptune._native import Constant
from warptune._tensors import DTYPES, dtype_of, is_dense
from warptune._types import InvalidInput, Tensor

Sizes: TypeAlias = tuple[int, ...]
Allocator: TypeAlias = Callable[[], Tensor]

_TENSOR_IMPL_BYTES = 208  # PyTorch asserts that it is no larger.

# How `__dlpack__` spells the default stream, by device type: CUDA, ROCm, and CUDA's managed memory.
_DEFAULT_STREAMS = {2: 1, 10: 0, 13: 1}


def _require_dense(shape: Sizes, strides: Sizes) -> None:
    if not is_dense(shape, strides):
        raise InvalidInput(f"an output needs the strides {strides}; pass out=")


def _capsule(tensor: Tensor, stream: int | None) -> object:
    try:
        return tensor.__dlpack__(stream=stream, max_version=(1, 3))
    except TypeError:  # It predates DLPack 1.0.
        return tensor.__dlpack__(stream=stream)


class Adapter:
    """Any tensor with `__dlpack__`. Allocating and copying need its `__array_namespace__`."""

    is_numpy = False
    immutable = False
    synchronous = True  # It cannot tell when a GPU launch ends, so the call must wait for that.
    uses_openmp = False
    grad_enabled: Callable[[], bool] | None = None
    is_lazy: Callable[[Tensor], bool] | None = None  # Its memory does not hold its values.
    mark_written: Callable[[tuple[Tensor]], None] | None = None
    # Functions, and what each returns while nothing intercepts the framework's operations. The
    # keyed ones need asking only while the thread has certain dispatch keys.
    probes: Mapping[Callable[[], object], object] = {}
    keyed_probes: Mapping[Callable[[], object], object] = {}

    def is_plain(self, kind: Any) -> bool:
        """Whether tensors of this type leave every operation on them to the framework."""
        return True

    def locate_keys(self, example: Tensor) -> tuple[int, int, int, int] | None:
        """The offsets of a tensor's TensorImpl pointer, and of its dispatch keys in that.

        Then the keys that a lazy tensor has, and those that the keyed probes depend on.
        """
        return None

    def export(self, tensor: Tensor) -> object:
        """A DLPack capsule, whose data are ready for work on `stream()`."""
        return _capsule(tensor, _DEFAULT_STREAMS.get(tensor.__dlpack_device__()[0]))

    def stream(self, ordinal: int) -> int:
        return 0

    def constant_of(self, tensor: Tensor) -> Constant | None:
        """For an unchanging input. None if a change of it would go unnoticed."""
        _constants.warn_unwatched("Pass a tensor of PyTorch or JAX, or a read-only one of NumPy.")
        return None

    def watch(self, tensor: Tensor) -> None:
        """Follows the export of a tensor that has a Constant."""

    def allocator(self, dtype: str, shape: Sizes, strides: Sizes, like: Tensor) -> Allocator:
        """Makes such tensors on `like`'s device. It is kept, so it must not refer to `like`."""
        _require_dense(shape, strides)
        library = self._namespace(like, "pass out=")
        element = getattr(library, DTYPES[dtype])
        return functools.partial(library.empty, shape, dtype=element, device=like.device)

    def dense_copy(self, tensor: Tensor) -> Tensor:
        library = self._namespace(tensor, "pass dense, aligned tensors")
        copy = library.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device)
        self.assign(copy, tensor)
        return copy

    def assign(self, target: Tensor, source: Tensor) -> None:
        target[...] = source

    @staticmethod
    def _namespace(tensor: Tensor, remedy: str) -> Any:
        if not hasattr(tensor, "__array_namespace__"):
            raise InvalidInput(f"warptune cannot allocate a {type(tensor).__name__}; {remedy}")
        return tensor.__array_namespace__()


class NumPy(Adapter):
    is_numpy = True
    dtype_of = staticmethod(dtype_of)

    def __init__(self, library: Any) -> None:
        self.library = library

    def allocator(self, dtype: str, shape: Sizes, strides: Sizes, like: Tensor) -> Allocator:
        library, element = self.library, self.library.dtype(DTYPES[dtype])
        if is_dense(shape, strides):
            return functools.partial(library.empty, shape, element)
        span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        steps = tuple(stride * element.itemsize for stride in strides)
        return lambda: library.ndarray(
            shape, element, library.empty((span,), element).data, strides=steps
        )

    def constant_of(self, tensor: Tensor) -> Constant | None:
        constant = _constants.of_numpy(tensor)
        if constant is None:
            _constants.warn_unwatched("Pass a copy, after calling its setflags(write=False).")
        return constant

    def dense_copy(self, tensor: Tensor) -> Tensor:
        return self.library.array(tensor, tensor.dtype.newbyteorder("="), order="C")


class CuPy(NumPy):
    is_numpy = False
    synchronous = False
    constant_of = Adapter.constant_of

    def export(self, tensor: Tensor) -> object:
        with tensor.device:
            return _capsule(tensor, -1)

    def stream(self, ordinal: int) -> int:
        with self.library.cuda.Device(ordinal):
            return int(self.library.cuda.get_current_stream().ptr)

    def allocator(self, dtype: str, shape: Sizes, strides: Sizes, like: Tensor) -> Allocator:
        allocate, ordinal = super().allocator(dtype, shape, strides, like), like.device.id

        def on_device() -> Tensor:
            with self.library.cuda.Device(ordinal):
                return allocate()

        return on_device

    def dense_copy(self, tensor: Tensor) -> Tensor:
        with tensor.device:
            return tensor.copy(order="C")

    def assign(self, target: Tensor, source: Tensor) -> None:
        with target.device:
            target[...] = source


class Jax(Adapter):
    """A kernel fills a new array before JAX can see it, and so it never seems to change."""

    immutable = True

    def __init__(self, library: Any) -> None:
        self.library = library

    def allocator(self, dtype: str, shape: Sizes, strides: Sizes, like: Tensor) -> Allocator:
        _require_dense(shape, strides)
        jax = self.library
        zeros = functools.partial(jax.numpy.zeros, shape, DTYPES[dtype])
        # A compiled function's result is sure to share its memory with no other array.
        device = jax.sharding.SingleDeviceSharding(*like.devices())
        return functools.partial(self._concrete, jax.jit(zeros, out_shardings=device))

    def constant_of(self, tensor: Tensor) -> Constant | None:
        # A deleted or donated array has no memory, which exporting it will report.
        return None if tensor.is_deleted() else _constants.of_immutable(tensor)

    def dense_copy(self, tensor: Tensor) -> Tensor:
        return self._concrete(lambda: self.library.numpy.array(tensor, copy=True))

    def _concrete(self, make: Allocator) -> Tensor:
        """Inside a trace, a call that is given no tracer still runs at once."""
        jax, array = self.library, make()
        if not isinstance(array, jax.core.Tracer):
            return array
        with jax.ensure_compile_time_eval():
            return make()


class JaxTracer(Adapter):
    """What stands for an array while JAX traces a function."""

    def __init__(self, library: Any) -> None:
        self.library = library

    def is_plain(self, kind: Any) -> bool:
        return False

    def require_memory(self, kind: Any) -> None:
        raise TypeError("only a kernel's call can be traced; prepare and tune it outside jax.jit")

    def constant_of(self, tensor: Tensor) -> Constant | None:
        return None

    def dispatch(self, kernel: Any, inputs: tuple[Any, ...], named: dict[str, Any]) -> Any:
        from warptune.jax import call_traced

        return call_traced(kernel, inputs, named)


class Torch(Adapter):
    synchronous = False
    uses_openmp = True

    def __init__(self, library: Any) -> None:
        self.library = library
        self.grad_enabled = library.is_grad_enabled
        self.is_lazy = lambda tensor: tensor.is_neg() or tensor._is_zerotensor()
        self.mark_written = library._C._increment_version
        self.writes = _constants.TorchWatch(library)
        self.probes = {
            # Every call asks these, so neither is written in Python.
            library._C._is_torch_function_mode_enabled: False,
            functools.partial(getattr, library.autograd.forward_ad, "_current_level"): -1,
        }
        self.keyed_probes = {
            library._C._is_tracing: False,
            library._C._len_torch_dispatch_stack: 0,
            library._C._are_functorch_transforms_active: False,
        }

    def is_plain(self, kind: Any) -> bool:
        torch = self.library
        return kind is torch.Tensor or (
            kind.__torch_function__ is torch._C._disabled_torch_function_impl
            and kind.__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        )

    def locate_keys(self, example: Tensor) -> tuple[int, int, int, int] | None:
        core = self.library._C
        if not self.is_plain(type(example)) or not hasattr(core.DispatchKeySet, "raw_repr"):
            return None
        with core.DisableTorchFunction():
            impl, keys = example._cdata, core._dispatch_keys(example).raw_repr()
        impl_offset = _offset_of(impl, id(example), type(example).__basicsize__)
        keys_offset = _offset_of(keys, impl, _TENSOR_IMPL_BYTES)
        if impl_offset is None or keys_offset is None:
            return None

        def mask(*names: str) -> int:
            return sum(
                core.DispatchKeySet(core._dispatch_key_parse(one)).raw_repr() for one in names
            )

        lazy = mask("Negative", "ZeroTensor")
        intercepting = mask("Tracer", "Python", "FuncTorchDynamicLayerFrontMode")
        return impl_offset, keys_offset, lazy, intercepting

    def constant_of(self, tensor: Tensor) -> Constant | None:
        if not self.library._C._has_storage(tensor) or tensor.is_meta:
            return None  # Exporting it will say what is wrong.
        constant = self.writes.constant_of(tensor)
        if constant is None:
            _constants.warn_unwatched("NumPy, a file or a process shares its memory: clone() it.")
        return constant

    def watch(self, tensor: Tensor) -> None:
        self.writes.mark(tensor)

    def require_memory(self, kind: Any) -> None:
        if kind.__torch_dispatch__ is not self.library.Tensor.__torch_dispatch__:
            raise TypeError(f"a {kind.__name__} is not plain memory, which a kernel needs")

    def is_intercepted(self) -> bool:
        """Whether a tracer, a transform or a mode expects to see each operation."""
        torch = self.library
        for ask, usual in self.keyed_probes.items():
            if ask() != usual:
                return True
        if torch.autograd.forward_ad._current_level >= 0:
            return True
        return torch._C._is_torch_function_mode_enabled() and not all(
            map(_ignores_kernels, torch.overrides._get_current_function_mode_stack())
        )

    def dispatch(self, kernel: Any, inputs: tuple[Any, ...], named: dict[str, Any]) -> Any:
        """Takes a call if a probe has an unusual answer, or a tensor is not plain."""
        torch, out = self.library, named.get("out")
        values = (*inputs, *named.values(), *(out if isinstance(out, tuple) else ()))
        kinds = {type(one) for one in values if isinstance(one, torch.Tensor)}
        if self.is_intercepted() or not all(map(self.is_plain, kinds)):
            from warptune.torch._op import call_as_operator

            return call_as_operator(kernel, inputs, named)
        with torch._C.DisableTorchFunction():
            return kernel._launch(inputs, named)

    # Only releases without DLPack's table of C functions need these two.

    def export(self, tensor: Tensor) -> object:
        return self.library.to_dlpack(tensor)

    def stream(self, ordinal: int) -> int:
        return int(self.library.cuda.current_stream(ordinal).cuda_stream)

    def allocator(self, dtype: str, shape: Sizes, strides: Sizes, like: Tensor) -> Allocator:
        torch, device = self.library, like.device
        element = getattr(torch, DTYPES[dtype])
        # What Inductor's code allocates with, in a quarter of the time of torch.empty().
        direct = getattr(torch._C._dynamo.guards, "_empty_strided_cpu", None)
        if direct is not None and device.type == "cpu":
            return functools.partial(direct, shape, strides, element)
        return functools.partial(torch.empty_strided, shape, strides, dtype=element, device=device)

    def dense_copy(self, tensor: Tensor) -> Tensor:
        return tensor.clone(memory_format=self.library.contiguous_format)

    def assign(self, target: Tensor, source: Tensor) -> None:
        target.copy_(source)


def _offset_of(word: int, address: int, size: int) -> int | None:
    for offset in range(0, size, 8):
        if ctypes.c_uint64.from_address(address + offset).value == word:
            return offset
    return None


def _ignores_kernels(mode: object) -> bool:
    """As the mode of `torch.set_default_device()` does, and that of `accelerate()`."""
    return type(mode).__module__ in ("torch.utils._device", "warptune.torch._attention")


def _is_a(kind: type, module: str, name: str) -> bool:
    base = getattr(sys.modules.get(module), name, None)
    return base is not None and issubclass(kind, base)


@functools.cache
def _shared(adapter: Callable[[Any], Adapter], module: str) -> Adapter:
    return adapter(sys.modules[module])


def adapter_for(kind: Any) -> Adapter:
    """All the types of one framework get the same adapter."""
    name = kind.__name__
    if _is_a(kind, "torch", "Tensor"):
        return _shared(Torch, "torch")
    if _is_a(kind, "numpy.ma", "MaskedArray"):
        raise TypeError("a kernel would ignore a MaskedArray's mask; pass its filled()")
    if _is_a(kind, "numpy", "ndarray"):
        plain = sys.modules["numpy"].ndarray
        hooks = ("__array_ufunc__", "__array_function__")
        if any(getattr(kind, hook) is not getattr(plain, hook) for hook in hooks):
            raise TypeError(
                f"a kernel would ignore a {name}'s own rules; pass numpy.asarray() of it"
            )
        return _shared(NumPy, "numpy")
    if _is_a(kind, "cupy", "ndarray"):
        return _shared(CuPy, "cupy")
    if _is_a(kind, "jax.core", "Tracer"):
        return _shared(JaxTracer, "jax")
    if _is_a(kind, "jax", "Array") or kind.__module__.startswith("jaxlib."):
        return _shared(Jax, "jax")
    if hasattr(kind, "__dlpack__") and hasattr(kind, "__dlpack_device__"):
        return Adapter()
    raise TypeError(f"expected a tensor, not {name}")
