"""A kernel's configurations, between Triton's objects and the service's values."""

from __future__ import annotations

import contextlib
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import triton
from triton.runtime.cache import get_cache_manager

from warptune._types import Value
from warptune.functions.space import Space
from warptune.functions.version import version_of
from warptune.triton._sample import LAUNCH_OPTIONS, config_of
from warptune.triton._source import spell_constant

Settings: TypeAlias = Mapping[str, Value]  # a configuration as the service has it

_UNSET = "unset"  # the value of a name that only other configurations of the list have


class ListedConfigs:
    """`legal` are those that pruning has left for one call. It may have made new ones."""

    def __init__(self, listed: Sequence[triton.Config], legal: Sequence[triton.Config]) -> None:
        every = [*listed, *legal]
        spelled = {id(config): _settings_of(config) for config in every}
        self._names = list({name: None for settings in spelled.values() for name in settings})
        rows = {
            identity: tuple(settings.get(name, _UNSET) for name in self._names)
            for identity, settings in spelled.items()
        }
        self._configs = {rows[id(config)]: config for config in every}
        self.legal = [self._configs[row] for row in dict.fromkeys(rows[id(c)] for c in legal)]
        self.space = Space(
            {name: [row[i] for row in self._configs] for i, name in enumerate(self._names)},
            configs=[dict(zip(self._names, row, strict=True)) for row in self._configs],
        )

    def config(self, settings: Settings) -> triton.Config:
        return self._configs[tuple(settings[name] for name in self._names)]

    def all(self) -> Iterator[triton.Config]:
        """In the order of the space."""
        return iter(self._configs.values())

    def pruned(self, kept: Iterable[triton.Config] | None = None) -> list[int]:
        """The indices in the space of all but those, or else of all but the legal ones."""
        identities = set(map(id, self.legal if kept is None else kept))
        return [i for i, one in enumerate(self._configs.values()) if id(one) not in identities]


class SpannedConfigs:
    """Every combination of some values that meets the constraints. `legal` is only a sample."""

    def __init__(
        self,
        values: Mapping[str, Iterable[Any]],
        constraints: Sequence[str],
        legal: Sequence[triton.Config],
    ) -> None:
        usual = triton.Config({})
        values = {**values, **{o: [getattr(usual, o)] for o in LAUNCH_OPTIONS if o not in values}}
        self._values = {
            name: {spell_constant(one): one for one in some} for name, some in values.items()
        }
        self.legal = list(legal)
        self.space = Space(self._values, constraints)

    def config(self, settings: Settings) -> triton.Config:
        return config_of({name: some[settings[name]] for name, some in self._values.items()})

    def all(self) -> Iterator[triton.Config]:
        """In the order of the space, whether they meet the constraints or not."""
        for values in itertools.product(*(some.values() for some in self._values.values())):
            yield config_of(dict(zip(self._values, values, strict=True)))

    def pruned(self) -> list[int]:
        return []


Configs: TypeAlias = ListedConfigs | SpannedConfigs


def _settings_of(config: triton.Config) -> dict[str, Value]:
    settings = {**config.kwargs, **{name: getattr(config, name) for name in LAUNCH_OPTIONS}}
    # The options of only some releases count once they are used.
    settings |= {name: value for name, value in config.all_kwargs().items() if value}
    if (hook := config.pre_hook) is not None:
        settings["pre_hook"] = f"{getattr(hook, '__name__', 'hook')}#{version_of(hook)[:6]}"
    return {name: spell_constant(value) for name, value in settings.items()}


class EarlierList:
    """The list of configurations with which this host last met a problem, kept in Triton's cache.

    A search tries only some of a long list. So the results cannot tell a configuration that was
    passed over from one that has been added since.
    """

    _FILE = "warptune-configs.json"

    def __init__(self, problem_digest: str, configs: ListedConfigs) -> None:
        self._digest = problem_digest
        self._now = {json.dumps(_settings_of(one), sort_keys=True): one for one in configs.legal}
        self._before: set[str] | None = None
        with contextlib.suppress(OSError, ValueError, TypeError):
            if path := get_cache_manager(self._digest).get_file(self._FILE):
                with open(path) as file:
                    self._before = set(json.load(file))

    def added(self) -> list[triton.Config] | None:
        """None unless the list has changed."""
        if self._before is None or self._before == self._now.keys():
            return None
        return [config for text, config in self._now.items() if text not in self._before]

    def update(self) -> None:
        if self._before != self._now.keys():
            with contextlib.suppress(OSError):  # A cache may be read-only.
                text = json.dumps(list(self._now))
                get_cache_manager(self._digest).put(text, self._FILE, binary=False)
