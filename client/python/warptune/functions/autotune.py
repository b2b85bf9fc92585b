"""The decorator that tunes any function."""

from __future__ import annotations

import functools
import inspect
import numbers
import sys
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar, cast

from warptune._client import answers_of, is_lookup_only, parse_device
from warptune._tuning import Search
from warptune._types import Choice, Error, InvalidInput, Tuned
from warptune.functions import turns
from warptune.functions.comparison import Tolerance
from warptune.functions.frameworks import device_of, eagerly, is_recording
from warptune.functions.nests import arrays_in, find_iterator, is_array
from warptune.functions.problem import Problem, name_of
from warptune.functions.runner import Arguments, Measure, Runner
from warptune.functions.space import Config, Space
from warptune.functions.version import version_of

Result_co = TypeVar("Result_co", covariant=True)

_KEPT_ANSWERS = 65536
_LONGEST_WORD = 24


class TunedFunction(Protocol[Result_co]):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Result_co:
        """Runs the best configuration, after a search if the problem is new."""

    def lookup(self, /, *args: Any, **kwargs: Any) -> Choice:
        """Says which configuration is the best known for such a call. It runs nothing."""

    def tune(self, /, *args: Any, **kwargs: Any) -> Tuned:
        """Searches for such a call, or takes its search further. The arguments do not change."""


def autotune(
    space: Mapping[str, Iterable[Any]],
    *,
    constraints: Sequence[str] = (),
    key: Callable[..., Mapping[str, Any]] | None = None,
    reference: Callable[..., Any] | None = None,
    verify: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    measure: Measure | None = None,
    versions: Any = (),
    name: str | None = None,
    device: Any = None,
    budget: int | None = None,
    time_s: float | None = None,
    timeout_s: float | None = None,
    strategy: str = "auto",
    seed: int | None = None,
    retune: bool = False,
) -> Callable[[Callable[..., Result_co]], TunedFunction[Result_co]]:
    """Has each call run the fastest configuration that gives the right outputs.

        @warptune.autotune(space={"block": [16, 32, 64]}, key=lambda a: {"N": len(a)})
        def blur(a, *, block): ...

    space        each keyword that is tuned, with its values
    constraints  expressions of those and of the key, which must be true
    key          takes a call's arguments, and names what the best configuration depends on
    reference    takes them too, and gives the right outputs; without it, the majority does
    verify       False compares no outputs
    measure      takes a function that runs a candidate once, and returns the seconds it took
    versions     whatever else the results depend on, such as a library's version

    The rest are as for `warptune.tune`, and docs/functions.md describes all.
    """
    if not isinstance(space, Mapping):
        raise InvalidInput("autotune needs a space, as in @autotune(space={'block': [16, 32]})")
    search = Search(budget, time_s, timeout_s, strategy, seed, retune)
    search.limits()
    standard = (
        "NOTHING" if not verify else "MAJORITY_OR_DEFAULT" if reference is None else "REFERENCE"
    )
    tolerance = Tolerance(rtol, atol)
    if not all(one is None or one >= 0 for one in tolerance):
        raise InvalidInput("rtol and atol cannot be negative")

    def decorate(function: Callable[..., Result_co]) -> TunedFunction[Result_co]:
        tuner = _Tuner(
            function,
            name or name_of(function),
            _with_defaults_first(space, function),
            constraints,
            key,
            reference if verify else None,
            standard,
            tolerance,
            measure,
            versions,
            device,
            search,
        )
        return cast("TunedFunction[Result_co]", _wrap(tuner))

    return decorate


def _with_defaults_first(space: Mapping[str, Any], function: Any) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters
    takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
    ordered = dict(space)
    for name, values in space.items():
        if name not in parameters and not takes_any:
            raise InvalidInput(f"space: {name_of(function)} has no parameter '{name}'")
        if (
            name in parameters
            and not isinstance(values, str | set)
            and isinstance(values, Iterable)
        ):
            default = parameters[name].default
            ordered[name] = sorted(values, key=lambda value: bool(value != default))
    return ordered


def _size_or_setting(value: Any) -> Any:
    """What the default key takes from an argument that has no shape."""
    if isinstance(value, list | tuple | bytes | bytearray):
        return (len(value),)
    if isinstance(value, str):  # A word is likely to choose a mode, and other text to be data.
        return value if len(value) <= _LONGEST_WORD and value.isidentifier() else None
    return value if isinstance(value, int | numbers.Integral) else None


def _wrap(tuner: _Tuner) -> Callable[..., Any]:
    """A plain function, so that it binds as a method, pickles by name, and is quick to call."""
    function, key, known = tuner.function, tuner.key, answers_of(tuner)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        arguments = (*args, *kwargs.values()) if kwargs else args
        if key is None:
            words: list[Any] = [*kwargs]
            for one in arguments:
                words.append(getattr(one, "shape", None) or _size_or_setting(one))
        elif isinstance(named := key(*args, **kwargs), dict):
            words = [*named, *named.values()]
        else:
            raise InvalidInput("key must return a dict, such as {'N': len(a)}")
        for one in arguments:
            words += getattr(one, "dtype", None), getattr(one, "device", None)
        try:
            config = known.get(identity := tuple(words))
        except TypeError:  # The key holds a list.
            config = known.get(identity := (repr(words),))
        if config is None:
            config = eagerly(tuner.choose)(identity, args, kwargs)
        return function(*args, **kwargs, **config) if kwargs else function(*args, **config)

    call.lookup, call.tune = tuner.lookup, tuner.tune  # type: ignore[attr-defined]
    return call


@dataclass(eq=False)
class _Tuner:
    function: Callable[..., Any]
    name: str
    parameters: dict[str, Any]
    constraints: Sequence[str]
    key: Callable[..., Mapping[str, Any]] | None
    reference: Callable[..., Any] | None
    standard: str
    tolerance: Tolerance
    measure: Measure | None
    versions: Any
    device: Any
    search: Search

    def __post_init__(self) -> None:
        self.space = Space(self.parameters, self.constraints)
        parameters = inspect.signature(self.function).parameters.values()
        self.positional = [one.name for one in parameters if one.kind < one.VAR_POSITIONAL]

    def lookup(self, /, *args: Any, **kwargs: Any) -> Choice:
        return self._problem(args, kwargs).look_up(counted=False)

    def tune(self, /, *args: Any, **kwargs: Any) -> Tuned:
        with turns.take() as taken:
            if not taken:
                raise InvalidInput("nothing can be tuned inside a function that is being tuned")
            answers_of(self).clear()
            return self._search(args, kwargs, only_if_needed=False)

    def choose(self, identity: Hashable, args: tuple[Any, ...], kwargs: Arguments) -> Config:
        """For a call that this process has no answer for."""
        known = answers_of(self)
        if len(known) >= _KEPT_ANSWERS:
            known.clear()
        if is_lookup_only():
            known[identity] = config = self._problem(args, kwargs).look_up().config
            return config
        if (stand_in := turns.stand_ins().get((self, identity))) is not None:
            return cast("Config", stand_in)
        if is_recording(arrays_in((args, kwargs))):
            return self._problem(args, kwargs).look_up().config
        with turns.take() as taken:
            if not taken:
                config = turns.stand_ins()[self, identity] = self.lookup(*args, **kwargs).config
                return config
            if identity not in known:  # or else another thread has just searched
                known[identity] = self._search(args, kwargs, only_if_needed=True).config
            return cast("Config", known[identity])

    def _usual_key(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        key: dict[str, Any] = {}
        for name, value in self._by_name(args, kwargs).items():
            word = getattr(value, "shape", None) or _size_or_setting(value)
            if isinstance(word, tuple):
                key.update((f"{name}{axis}", size) for axis, size in enumerate(word))
            elif word is not None:
                key[name] = word
        return key

    @functools.cached_property
    def _message(self) -> dict[str, str]:
        """It waits for the first call, since the function may use others that come after it."""
        parts = self.function, self.reference, self.measure, self.tolerance, self.versions
        toolchain = f"{sys.implementation.name} {sys.version_info[0]}.{sys.version_info[1]}"
        return {"version": version_of(*parts), "toolchain": toolchain, "standard": self.standard}

    def _by_name(self, args: tuple[Any, ...], kwargs: Arguments) -> Arguments:
        names = self.positional + [f"args{i}" for i in range(len(self.positional), len(args))]
        return dict(zip(names, args, strict=False)) | kwargs

    def _problem(self, args: tuple[Any, ...], kwargs: Arguments) -> Problem:
        arguments = self._by_name(args, kwargs)
        if given := arguments.keys() & self.parameters.keys():
            raise TypeError(f"{self.name} is tuned, so a call cannot set {', '.join(given)}")
        # Also for `object.method.lookup(x)`, which does not pass the object.
        inspect.signature(self.function).bind(*args, **kwargs, **self.parameters)
        arrays = [one for one in arguments.values() if is_array(one) and hasattr(one, "dtype")]
        dtypes = dict.fromkeys(str(one.dtype).removeprefix("torch.") for one in arrays)
        return Problem(
            self.name,
            self.space,
            self._message,
            (self.key or self._usual_key)(*args, **kwargs),
            ",".join(dtypes),
            parse_device(self.device) or device_of(arrays_in(arguments)),
        )

    def _search(self, args: tuple[Any, ...], kwargs: Arguments, *, only_if_needed: bool) -> Tuned:
        def call(function: Any, arguments: Arguments, config: Config) -> Any:
            positional = list(arguments.values())[: len(args)]
            return function(*positional, **{name: arguments[name] for name in kwargs}, **config)

        problem = self._problem(args, kwargs)
        if name := find_iterator(self._by_name(args, kwargs)):
            raise InvalidInput(
                f"a search would use up the iterator or file in '{name}'; pass what it holds"
            )
        runner = Runner(
            self.space,
            functools.partial(call, self.function),
            self._by_name(args, kwargs),
            self.reference and functools.partial(call, self.reference, config={}),
            self.measure,
            self.tolerance,
        )
        try:
            tuned = problem.tune(self.search, runner, only_if_needed=only_if_needed)
        except Error as error:
            if runner.first_error is None or type(error) is not Error:
                raise
            if runner.any_returned:
                raise error from runner.first_error
            raise runner.first_error from None  # Every candidate raises: the fault is the call's.
        if not tuned.verified and "wrong_result" in tuned.failures:
            warnings.warn(
                f"no outputs of {self.name} have a majority, so it keeps to the default's; give "
                "reference=, or verify=False if they may depend on the configuration",
                stacklevel=4,
            )
        return tuned
