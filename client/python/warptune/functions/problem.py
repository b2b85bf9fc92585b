"""One problem of a function, and what can be asked of the service about it."""

from __future__ import annotations

import contextlib
import dataclasses
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from warptune._client import spell_options
from warptune._messages import Device, Message, send_lookup, send_tune, tuned_of
from warptune._tuning import Search
from warptune._types import Choice, Tuned
from warptune.functions import turns
from warptune.functions.space import Space, spell


def name_of(function: Any) -> str:
    """What its results are stored under. A script's own functions go without a module."""
    module = getattr(function, "__module__", None)
    name = getattr(function, "__qualname__", type(function).__name__).rpartition("<locals>.")[2]
    return name if module in (None, "__main__", "__mp_main__") else f"{module}.{name}"


@dataclasses.dataclass(frozen=True)
class Problem:
    name: str
    space: Space
    function: Message  # the other fields of a Function
    key: Mapping[str, Any]  # Positive integers are dimensions, and the rest are options.
    dtype: str
    device: Device
    launches: Message | None = None

    def look_up(self, *, counted: bool = True) -> Choice:
        found = send_lookup({"query": self._query(), "uncounted": not counted}, self.device)
        return dataclasses.replace(found, config=self.space.config(found.config))

    def tune(self, search: Search, respond: Callable[[Message], Message], **more: Any) -> Tuned:
        """The caller has the turn. `more` are further fields of the TuneRequest."""

        def answer(ask: Message) -> Message:
            with turns.running_candidate():
                return respond(ask)

        with _sparing_candidates():
            request = {**search.message(), "query": self._query(), **more}
            tuned = tuned_of(send_tune(request, self.device, answer))
        return tuned._with_configs(self.space.config)

    def _query(self) -> Message:
        key = {str(name): spell(value) for name, value in self.key.items()}
        shape = {name: size for name, size in key.items() if type(size) is int and size > 0}
        return {
            "template_name": self.name,
            "function": {**self.space.message, **self.function},
            "shape": shape,
            "options": spell_options({name: key[name] for name in key.keys() - shape.keys()}),
            "dtype": self.dtype,
            "launches": self.launches,
        }


class _Terminated(BaseException):
    pass


@contextlib.contextmanager
def _sparing_candidates() -> Iterator[None]:
    """Cancels the search before a scheduler's signal ends the process, so no run is blamed."""

    def stop(number: int, _: Any) -> None:
        raise _Terminated(number)

    on_main = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGTERM, signal.SIGHUP] if on_main else []
    fatal = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, stop)
        yield
    except _Terminated as terminated:
        signal.signal(terminated.args[0], signal.SIG_DFL)
        signal.raise_signal(terminated.args[0])
        raise
    finally:
        for number in fatal:
            if signal.getsignal(number) is stop:
                signal.signal(number, signal.SIG_DFL)
