"""The kernel under an autotuner, and one call of it."""

from __future__ import annotations

import copy
import functools
import inspect
import math
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeAlias

import torch
import triton
import triton.language as tl
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner, Config, Heuristics
from triton.runtime.errors import OutOfResources, PTXASError

from warptune._types import InvalidInput
from warptune.functions.comparison import Tolerance, usual_tolerance
from warptune.triton._arguments import tensors_by_name
from warptune.triton._fallback import Unsupported
from warptune.triton._source import Source

Named: TypeAlias = dict[str, Any]  # a call's arguments and launch options, its grid included

# Triton's own tuner passes over these, so libraries list configurations that raise them.
DOES_NOT_FIT = (OutOfResources, CompileTimeAssertionFailure, PTXASError)

# A dot of f32 cuts its operands to 10 bits unless it is told not to, so all errors have one sign.
_TF32_TOLERANCE = 2**-8
# A sum of atomic additions is rounded after each, in an order that varies.
_ATOMICS_FACTOR = 4


class Kernel:
    """A `triton.jit` function, with the heuristics between it and its autotuner."""

    def __init__(self, tuner: Autotuner) -> None:
        self.heuristics: list[tuple[str, Callable[[Named], Any]]] = []
        inner = tuner.fn
        while type(inner).run is Heuristics.run:
            self.heuristics += inner.values.items()
            inner = inner.fn
        if not isinstance(inner, triton.JITFunction):
            raise Unsupported(f"its autotuner stands above a {type(inner).__name__}")
        self.jit = inner
        self.reads_addresses = False  # It is known to make pointers of integers.

    @functools.cached_property
    def source(self) -> Source:
        return Source(self.jit)

    def derive(self, named: Named) -> Named:
        """The values of those heuristics that need no configuration."""
        derived: Named = {}
        for name, heuristic in self.heuristics:
            try:
                derived[name] = heuristic({**named, **derived})
            except Exception:  # It reads a tuned value, or else the launch will raise this again.
                continue
        return derived

    def bind(self, named: Named, config: Config) -> Named:
        """All that the `jit` function gets, or takes by default, with that configuration."""
        bound = {**named, **config.all_kwargs()}
        for name, heuristic in self.heuristics:
            bound[name] = heuristic(dict(bound))
        for parameter in self.jit.params:
            if parameter.default is not inspect.Parameter.empty:
                bound.setdefault(parameter.name, parameter.default)
        return bound

    def compile(self, bound: Named) -> Any:
        """It loads and launches nothing."""
        return self.jit.run(**{**bound, "warmup": True})

    def arguments(self, bound: Named) -> Named:
        """In the order of the signature."""
        return {name: bound[name] for name in self.jit.arg_names if name in bound}

    def grid(self, bound: Named) -> tuple[int, int, int]:
        grid = bound["grid"]
        sizes = [*(grid(self.arguments(bound)) if callable(grid) else grid), 1, 1]
        x, y, z = sizes[:3]
        return x.__index__(), y.__index__(), z.__index__()


class Call:
    """One call of an autotuned kernel."""

    def __init__(self, tuner: Autotuner, positional: tuple[Any, ...], keywords: Named) -> None:
        if len(positional) > len(tuner.arg_names):
            raise TypeError(f"{tuner.base_fn.__name__} takes {len(tuner.arg_names)} arguments")
        self.tuner = tuner
        self._positional = dict(zip(tuner.arg_names, positional, strict=False))
        self._keywords = keywords
        self.named = {**self._positional, **keywords}

    @functools.cached_property
    def tensors(self) -> dict[str, list[torch.Tensor]]:
        return tensors_by_name(self.named)

    def pruned_configs(self) -> list[Config]:
        """Those that pruning leaves."""
        pruner = copy.copy(self.tuner)
        pruner.nargs = self._positional
        return list(pruner.prune_configs(self._keywords))

    def triton_key(self) -> Hashable:
        """Under which Triton's tuner would keep its choice."""
        given = {name: one for name, one in self.named.items() if name in self.tuner.arg_names}
        dtypes = [str(one.dtype) for one in given.values() if hasattr(one, "dtype")]
        return *(given[name] for name in self.tuner.keys if name in given), *dtypes

    def pass_to(self, function: Callable[..., Any], named: Named, **more: Any) -> Any:
        """Calls it with those arguments, each by position or by keyword as in this call."""
        keywords = {name: named[name] for name in self._keywords if name in named}
        return function(*(named[name] for name in self._positional), **keywords, **more)

    def launch(self, config: Config, named: Named) -> Any:
        if config.pre_hook is not None:
            config.pre_hook({**named, **config.all_kwargs()})
        return self.pass_to(self.tuner.fn.run, named, **config.all_kwargs())

    def zero(self, tensors: Mapping[str, list[torch.Tensor]]) -> None:
        """Does to copies of the tensors what `reset_to_zero` asks for."""
        if not self.tuner.user_defined_pre_hook:
            for name in self.tuner.reset_to_zero:
                for tensor in tensors.get(name, ()):
                    tensor.zero_()

    def run_reference(self, reference: Callable[..., Any], named: Named) -> None:
        arguments = {name: one for name, one in named.items() if name in self.tuner.arg_names}
        with torch.no_grad():
            result = self.pass_to(reference, arguments)
        if isinstance(result, torch.Tensor):
            tensors = (one for some in tensors_by_name(arguments).values() for one in some)
            storages = {one.untyped_storage().data_ptr() for one in tensors}
            if result.untyped_storage().data_ptr() not in storages:
                raise InvalidInput("reference must write into its arguments, as the kernel does")

    def is_empty(self, kernel: Kernel, config: Config) -> bool:
        """Whether it launches no program, and so has nothing to be timed by."""
        try:
            return math.prod(kernel.grid(kernel.bind(self.named, config))) == 0
        except Exception:  # The search will meet it again, and knows whom to blame.
            return False

    def tolerance(self, kernel: Kernel, chosen: Tolerance) -> Tolerance:
        """That of the narrowest float that the kernel works with, unless the user has chosen."""
        if chosen.relative is not None:
            return chosen
        words = kernel.source.words
        dtypes: list[Any] = [one.dtype for some in self.tensors.values() for one in some]
        dtypes += [repr(one) for one in self.named.values() if isinstance(one, tl.dtype)]
        dtypes += words & {"float32", "float16", "bfloat16"}
        relative = max(map(usual_tolerance, dtypes), default=0.0)
        if "dot" in words and torch.float32 in dtypes:
            relative = max(relative, _TF32_TOLERANCE)
        if "atomic_add" in words:
            relative = max(relative, min(_ATOMICS_FACTOR * relative, usual_tolerance("e4m3")))
        return chosen._replace(relative=relative)
