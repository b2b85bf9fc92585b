"""Templates as functions of tensors."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from warptune import _native
from warptune._client import default_client, spell_dtype, spell_options
from warptune._tuning import Search
from warptune._types import Choice, Parameter, Template, Tuned, Value


class Recipe(NamedTuple):
    """All that opening a kernel takes."""

    template: str
    options: dict[str, str]
    dtype: str
    shape: dict[str, int]
    deterministic: bool
    wait: bool

    def open(self) -> Kernel:
        opened = Kernel(default_client(), *self)
        opened._recipe = self
        return opened


class Kernel(_native.Kernel):
    """A template with its options, for any dtype, shape and device. `kernel()` makes one.

    Call it with the template's inputs and scalars, in the manifest's order or by name. It returns
    the outputs, which it allocates unless `out=` holds them. Any number of threads may call it.
    """

    __slots__ = ("_operator", "_recipe")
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
        **named: Any,
    ) -> Tuned:
        """Tunes the problem that this call would pose. The tensors are not touched."""
        search = Search(budget, time_s, timeout_s, strategy, seed, retune)
        return search.run(self._client, self._problem(inputs, named))

    def __reduce__(self) -> tuple[Any, ...]:
        return Recipe.open, (self._recipe,)

    def __repr__(self) -> str:
        return f"<warptune.Kernel {self.name}({', '.join(one.name for one in self.parameters)})>"


def is_name(template: Template) -> bool:
    return type(template) is str and "/" not in template and "." not in template


def open_kernel(
    template: Template,
    /,
    *,
    dtype: Any = None,
    shape: Mapping[str, int] | None = None,
    deterministic: bool = False,
    wait: bool = False,
    options: Mapping[str, Value] | None = None,
    **more_options: Value,
) -> Kernel:
    chosen = spell_options({**(options or {}), **more_options})
    name = os.fspath(template) if is_name(template) else os.path.abspath(template)
    return Recipe(name, chosen, spell_dtype(dtype), dict(shape or {}), deterministic, wait).open()
