"""Templates as functions of tensors."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from warptune import _native
from warptune._capture import Capture
from warptune._client import default_client, spell_dtype, spell_options
from warptune._names import locate
from warptune._real_call import RealCall
from warptune._tuning import Search
from warptune._types import Choice, InvalidInput, Parameter, Template, Tuned, Value


class Recipe(NamedTuple):
    """All that opening a kernel takes."""

    template: str
    options: dict[str, str]
    dtype: str
    shape: dict[str, int]
    deterministic: bool
    wait: bool
    tag: str = ""

    def open(self) -> Kernel:
        opened = Kernel(default_client(), *self)
        opened._recipe = self
        return opened


class Kernel(_native.Kernel):
    """A template with its options, for any dtype, shape and device. `kernel()` makes one.

    Call it with the template's inputs and scalars, in the manifest's order or by name. It returns
    the outputs, which it allocates unless `out=` holds them. Any number of threads may call it.
    """

    __slots__ = ("__weakref__", "_operator", "_recipe")  # jax.jit refers to its function weakly.
    _operator: Any  # It is set once PyTorch has had to see a call.
    _recipe: Recipe

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(Parameter(*fields) for fields in self._parameters)

    def prepare(self, /, *inputs: Any, **named: Any) -> Choice:
        """Compiles and loads the best kernel known for this call, and says which that is."""
        return Choice(*self._prepare(inputs, named))

    def tune(
        self,
        /,
        *inputs: Any,
        budget: int | None = None,
        time_s: float | None = None,
        timeout_s: float | None = None,
        strategy: str = "auto",
        seed: int | None = None,
        retune: bool = False,
        reference: Callable[..., Any] | None = None,
        real_inputs: bool = True,
        **named: Any,
    ) -> Tuned:
        """Tunes the problem that this call would pose, on copies of these very arguments.

        `reference` is a function of the same inputs that returns the right outputs. With
        `real_inputs=False`, only the tensors' sizes and dtypes count, and inputs are generated.
        """
        search = Search(budget, time_s, timeout_s, strategy, seed, retune)
        if reference is not None and not callable(reference):  # It is one of the template's inputs.
            named, reference = {**named, "reference": reference}, None
        if not real_inputs:
            if reference is not None:
                raise InvalidInput("a reference in Python needs real inputs")
            return search.run(self._client, self._problem(inputs, named))
        with Capture() as capture:
            return RealCall(self, inputs, named, capture, for_its_device=True).tune(
                search, reference
            )

    def emulate(
        self, /, *inputs: Any, arch: str = "sm_90a", timeout_s: float | None = None, **named: Any
    ) -> Any:
        """Makes this call on an emulated GPU, with NumPy arrays and the default configuration.

        A mistake that the emulator finds is raised as a KernelError, and leaves the arrays alone.
        """
        with Capture() as capture:
            call = RealCall(self, inputs, named, capture, for_its_device=False)
            return call.emulate(arch, timeout_s)

    def _digest(self) -> str:
        """It is the same in every process, so a framework's cache of compiled code can hold it."""
        recipe = [sorted(one.items()) if isinstance(one, dict) else one for one in self._recipe]
        return hashlib.sha256(repr((recipe, self.parameters)).encode()).hexdigest()

    def __reduce__(self) -> tuple[Any, ...]:
        return Recipe.open, (self._recipe,)

    def __repr__(self) -> str:
        return f"<warptune.Kernel {self.name}({', '.join(one.name for one in self.parameters)})>"


def open_kernel(
    template: Template,
    /,
    *,
    dtype: Any = None,
    shape: Mapping[str, int] | None = None,
    deterministic: bool = False,
    wait: bool = False,
    tag: str = "",
    options: Mapping[str, Value] | None = None,
    **more_options: Value,
) -> Kernel:
    chosen = spell_options({**(options or {}), **more_options})
    name = locate(template)
    sizes = dict(shape or {})
    return Recipe(name, chosen, spell_dtype(dtype), sizes, deterministic, wait, tag).open()
