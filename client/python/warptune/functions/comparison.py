"""Whether two runs gave the same outputs. docs/verification.md explains the tolerances."""

from __future__ import annotations

import cmath
import inspect
import math
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

from warptune.functions.copies import Copies
from warptune.functions.nests import is_array, leaves

# For the first of these that a dtype's name holds.
_RELATIVE = {
    "e4m3": 2**-3,
    "e5m2": 2**-2,
    "bfloat16": 2**-6,
    "float16": 2**-9,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float": 1e-10,
    "complex": 1e-10,
}
_IMPRECISE_BY_CHANCE = 4


def usual_tolerance(dtype: Any) -> float:
    """The relative one. It is 0 for all but floats."""
    return next((share for name, share in _RELATIVE.items() if name in str(dtype)), 0.0)


class Tolerance(NamedTuple):
    """None chooses the default."""

    relative: float | None = None
    absolute: float | None = None


@dataclass(frozen=True)
class Outputs:
    """All that a run returned, and left in its arguments, by path."""

    values: dict[str, Any]
    before: dict[str, Any]  # what the arrays among the arguments held

    @staticmethod
    def of(copies: Copies, arguments: dict[str, Any], result: Any) -> Outputs:
        """`arguments` names those that `copies` gave for the run."""
        copies.inspect()
        found = dict(leaves(result, "the result"))
        for name, argument in arguments.items():
            found.update(leaves(argument, name))
        return Outputs(
            {path: copies.keep(leaf) if is_array(leaf) else leaf for path, leaf in found.items()},
            {path: copies.original_of(leaf) for path, leaf in found.items()},
        )

    def difference(self, right: Outputs, tolerance: Tolerance) -> str | None:
        """The first, in words that show none of the values."""
        if odd := self.values.keys() ^ right.values.keys():
            return f"its outputs are arranged differently, in {len(odd)} places"
        # Any float is only as exact as the narrowest that may have gone into it.
        everything = [*self.values.values(), *right.values.values()]
        usual = max((usual_tolerance(getattr(one, "dtype", "")) for one in everything), default=0)
        for path, want in right.values.items():
            got = self.values[path]
            if got is want:
                continue
            if is_array(got) or is_array(want):
                found = _compare_arrays(got, want, right.before[path], tolerance, usual)
            else:
                found = None if _are_equal(got, want, tolerance, usual) else "differs"
            if found:
                # A dict's keys may be data.
                return f"{path.partition('[')[0]} {found}"
        return None


def _are_equal(got: Any, want: Any, tolerance: Tolerance, usual: float) -> bool:
    numbers = int | float | complex
    inexact = isinstance(got, float | complex) or isinstance(want, float | complex)
    if inexact and isinstance(got, numbers) and isinstance(want, numbers):
        relative = usual or _RELATIVE["float"] if tolerance.relative is None else tolerance.relative
        return (cmath.isnan(got) and cmath.isnan(want)) or cmath.isclose(
            got, want, rel_tol=relative, abs_tol=tolerance.absolute or 0
        )
    if type(got) is type(want) and inspect.getattr_static(want, "__eq__") is object.__eq__:
        return True  # Nothing tells two of them apart but their addresses.
    return bool(got == want)


def _in_common_library(*arrays: Any) -> tuple[Any, list[Any]]:
    """Tensors stay on their device, and all else is compared as NumPy arrays."""
    torch = sys.modules.get("torch")
    if torch is not None and all(isinstance(one, torch.Tensor) for one in arrays):
        return torch, [one.detach().to_dense().to(arrays[0].device) for one in arrays]
    import numpy

    def on_host(array: Any) -> Any:
        if torch is not None and isinstance(array, torch.Tensor):
            narrow = usual_tolerance(array.dtype) > _RELATIVE["float32"]
            return (array.float() if narrow else array).to_dense().numpy(force=True)
        if hasattr(array, "toarray"):  # SciPy's sparse arrays
            array = array.toarray()
        if hasattr(array, "get") and not hasattr(array, "index"):  # CuPy's and PyOpenCL's
            array = array.get()
        return numpy.asarray(array)

    return numpy, [on_host(one) for one in arrays]


def _compare_arrays(
    got: Any, want: Any, before: Any, tolerance: Tolerance, usual: float
) -> str | None:
    if got is None or want is None:
        return "is missing from one of the two"
    if hasattr(got, "axes") and hasattr(want, "axes"):  # Those of pandas have labels too.
        if got.equals(want):
            return None
        if not all(a.equals(b) for a, b in zip(got.axes, want.axes, strict=False)):
            return "has other labels"
    library, arrays = _in_common_library(got, want, *([] if before is None else [before]))
    if arrays[0].shape != arrays[1].shape:
        return f"has the shape {tuple(arrays[0].shape)}, not {tuple(arrays[1].shape)}"
    inexact = max(usual_tolerance(one.dtype) for one in arrays)
    if not inexact and not tolerance.absolute:
        return _count_wrong(arrays[0] != arrays[1])

    is_complex = any("complex" in str(one.dtype) for one in arrays)
    wide = library.complex128 if is_complex else library.float64
    got, want, *earlier = (library.asarray(one, dtype=wide) for one in arrays)
    finite = library.isfinite(want)
    both_nan = library.isnan(got) & library.isnan(want)
    if found := _count_wrong(~finite & (got != want) & ~both_nan):
        return found
    # An argument may hold anything where it is left alone.
    written = (
        finite & (want != earlier[0]) if earlier and earlier[0].shape == want.shape else finite
    )
    scale, count = _root_mean_square(abs(want[written])), int((want[written] != 0).sum())
    error, size = abs(got[finite] - want[finite]), abs(want[finite])

    relative = tolerance.relative
    if relative is None:
        relative = max(usual, inexact) if inexact else 0
    absolute = relative * scale if tolerance.absolute is None else tolerance.absolute
    found = _count_wrong(~(error <= absolute + relative * size))
    if found or tolerance.absolute is not None:
        return found
    noise = min((1e-12 if relative <= _RELATIVE["float"] else 1e-6) * scale, 1e-3)
    coarse = math.sqrt(relative)
    imprecise = int((error > max(noise, _smallest_step(inexact)) + coarse * size).sum())
    if imprecise <= _IMPRECISE_BY_CHANCE + coarse / 2 * count:
        return None
    return f"has {imprecise} small elements that are far off; if that does not matter, give atol"


def _smallest_step(relative: float) -> float:
    """Of the narrow floats whose subnormals are large enough to matter, told by their tolerance."""
    return {2**-9: 2**-24, 2**-3: 2**-9, 2**-2: 2**-16}.get(relative, 0)


def _root_mean_square(sizes: Any) -> float:
    peak = float(sizes.max()) if len(sizes) else 0
    return peak and peak * math.sqrt(float(((sizes / peak) ** 2).mean()))


def _count_wrong(wrong: Any) -> str | None:
    count = int(wrong.sum())
    return f"is wrong in {count} of {math.prod(wrong.shape)} elements" if count else None
