"""What `tune_kernel` and `run_kernel` share: a kernel on a device, as a template and a query."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from warptune._client import default_client, devices_of, emulating_client
from warptune._messages import Message, to_values
from warptune._template import template
from warptune._types import InvalidInput
from warptune.kernel_tuner._arguments import Arguments
from warptune.kernel_tuner._source import Source, is_unroll_factor
from warptune.kernel_tuner._space import Point, Space

_LANGUAGES = {"cuda": "cuda", "cupy": "cuda", "nvcuda": "cuda", "hip": "hip"}
_AXES = "xyz"
_USUAL_BLOCK = (256, 1, 1)


class Target:
    """The device, and the client whose daemon has it."""

    def __init__(self, lang: str | None, device: int | str, emulate: bool | str) -> None:
        if lang is not None and lang.lower() not in _LANGUAGES:
            raise InvalidInput(f"lang='{lang}' is not supported; kernels are CUDA or HIP")
        if emulate:
            self.client = emulating_client("sm_90a" if emulate is True else emulate)
            wanted = "cuda:0"
        else:
            self.client = default_client()
            backend = _LANGUAGES[(lang or "cuda").lower()]
            wanted = device if isinstance(device, str) else f"{backend}:{device}"
        devices = devices_of(self.client)
        if wanted not in devices:
            raise InvalidInput(
                f"there is no device {wanted}, only {', '.join(devices)}; `warptune doctor` says "
                "why. Without a GPU, pass emulate=True, or device='cpu'"
            )
        self.device: Message = devices[wanted]


def space_of(tune_params: Mapping[str, Any], defines: Mapping[str, Any] | None) -> Space:
    if not isinstance(tune_params, Mapping):
        raise TypeError("the parameters must be a dict")
    macros = [name for name in tune_params if defines is None or is_unroll_factor(name)]
    return Space(tune_params, macros)


class Launch:
    """The grid, the block and the shared memory, as expressions."""

    def __init__(
        self,
        space: Space,
        problem_size: Any,
        grid_div: Sequence[Any],
        block_size_names: Sequence[str] | None,
        smem_args: Mapping[str, Any] | None,
    ) -> None:
        self._space = space
        self.shape: dict[str, int] = {}
        self.block_names = self._name_block(block_size_names)
        self.block = [
            space.formula(name) if name in space.values else str(usual)
            for name, usual in zip(self.block_names, _USUAL_BLOCK, strict=True)
        ]
        self.grid = []
        for axis, (name, divisor) in enumerate(zip(self.block_names, grid_div, strict=True)):
            if divisor is None:
                divisor = [name] if name in space.values else []
            factors = divisor if isinstance(divisor, list | tuple) else [divisor]
            product = " * ".join(map(space.formula, factors)) or "1"
            self.grid.append(f"int(-(-{self._size(problem_size, axis)} // ({product})))")
        for key in (smem_args or {}).keys() - {"size"}:
            raise InvalidInput(f"smem_args['{key}'] is not supported")
        self.shared_bytes = f"int({space.formula((smem_args or {}).get('size', 0))})"

    def threads(self, point: Point) -> int:
        config = self._space.config(point)
        sizes = zip(self.block_names, _USUAL_BLOCK, strict=True)
        return math.prod(int(config.get(name, usual)) for name, usual in sizes)

    def _name_block(self, given: Sequence[str] | None) -> list[str]:
        usual = [f"block_size_{axis}" for axis in _AXES]
        if given is None:  # They may be written in capitals.
            spellings = {name.lower(): name for name in self._space.values}
            return [
                name if name in self._space.values else spellings.get(name, name) for name in usual
            ]
        if isinstance(given, str) or len(given) > len(usual):
            raise InvalidInput("block_size_names must be a list of at most three names")
        return [*given, *usual[len(given) :]]

    def _size(self, problem_size: Any, axis: int) -> str:
        def along(sizes: Any) -> Any:
            sizes = list(sizes) if np.iterable(sizes) and not isinstance(sizes, str) else [sizes]
            if len(sizes) > len(_AXES) or not all(
                isinstance(n, int | np.integer | str) for n in sizes
            ):
                raise TypeError("problem_size must be one to three integers or strings")
            return sizes[axis] if axis < len(sizes) else 1

        def computed(parameters: Any) -> int:
            size = along(problem_size(parameters))
            return int(self._space.as_function(size)(parameters) if isinstance(size, str) else size)

        size = computed if callable(problem_size) else along(problem_size)
        if isinstance(size, int | np.integer) and size > 1:
            self.shape[f"size_{_AXES[axis]}"] = int(size)
            return f"size_{_AXES[axis]}"
        return self._space.formula(size)

    def macros(self, text: str) -> dict[str, str]:
        """The sizes that Kernel Tuner defines beside the parameters, if the text uses them."""
        names = [*self.block_names, *(f"grid_size_{axis}" for axis in _AXES)]
        sizes = dict(zip(names, self.block + self.grid, strict=True))
        used = set(re.findall(r"\w+", text)) - self._space.values.keys()
        return {name: formula for name, formula in sizes.items() if name in used}


def query_of(
    kernel_name: str,
    kernel_source: Any,
    space: Space,
    launch: Launch,
    arguments: Arguments,
    target: Target,
    *,
    compiler_options: Sequence[str] | None,
    defines: Mapping[str, Any] | None,
    compared: bool,
    atol: float = 0,
    search: Mapping[str, Any] | None = None,
) -> Message:
    """Sizes and scalars are the query's, so that one template serves many problems."""
    source = Source(kernel_source, space)
    macros = launch.macros(source.text) if defines is None else {}
    if defines is None:
        source.define_parameters(macros)
    else:
        source.define(defines)
    entry = source.entry(kernel_name)
    space.constraints.append(f"{' * '.join(launch.block)} <= device.max_threads")

    shape, name = launch.shape | arguments.shape(), kernel_name.partition("<")[0].strip()
    kernel = {
        "name": name.rpartition(":")[2],
        "entry": entry,
        "arguments": arguments.names,
        "grid": launch.grid,
        "block": launch.block,
        "shared_bytes": launch.shared_bytes,
        "flags": source.flags(compiler_options, target.device["backend"]),
        "unroll_factors": [one for one in space.values if is_unroll_factor(one)],
        "specialize": list(launch.shape) if any("grid_size" in one for one in macros) else [],
        **space.tables(),
    }
    manifest = {
        "name": f"kernel_tuner.{name}",  # which no built-in template has
        "shape": list(shape),
        "dtypes": [next(iter(arguments.arrays.values())).dtype],
        "reference": "caller" if compared else "none",
        "search": search,
        "argument": arguments.tables(atol),
        "kernel": kernel,
    }
    return {
        "template_name": template(manifest, source.file()),
        "shape": shape,
        "scalars": to_values(arguments.scalars),
        "device": target.device["id"],
        "cache": "WARM",  # as Kernel Tuner times
    }
