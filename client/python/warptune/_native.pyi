from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

_Fields: TypeAlias = tuple[Any, ...]
_Sizes: TypeAlias = tuple[int, ...]
_Sources: TypeAlias = tuple[tuple[int, int] | None, ...]
_K = TypeVar("_K", bound=Kernel)

version: str

class Client:
    def __new__(
        cls,
        address: str,
        snapshot: str,
        program: str,
        environment: dict[str, str],
        deadline_s: float,
        /,
    ) -> Client: ...
    def lookup(self, problem: _Fields, /) -> _Fields: ...
    def needs_tuning(self, problem: _Fields, budget: int, time_s: float, /) -> bool: ...
    def tune(
        self,
        problem: _Fields,
        budget: int,
        time_s: float,
        timeout_s: float,
        strategy: str,
        seed: int | None,
        retune: bool,
        /,
    ) -> tuple[_Fields, _Fields]: ...
    def send_lookup(self, request: str, device: tuple[int, int] | None, /) -> bytes: ...
    def send_tune(
        self, request: str, device: tuple[int, int] | None, respond: Callable[[bytes], str], /
    ) -> bytes: ...
    def is_pinned(self) -> bool: ...
    def write_snapshot(self, path: str, /) -> None: ...
    def observe(self, observer: Callable[[_Fields], None] | None, /) -> None: ...

class Kernel:
    def __new__(
        cls: type[_K],
        client: Client,
        template: str,
        options: dict[str, str],
        dtype: str,
        shape: dict[str, int],
        deterministic: bool,
        wait: bool,
        /,
    ) -> _K: ...
    def __call__(self, /, *inputs: Any, out: Any = None, **named: Any) -> Any: ...
    @property
    def name(self) -> str: ...
    @property
    def _parameters(self) -> tuple[_Fields, ...]: ...
    @property
    def _client(self) -> Client: ...
    def _launch(self, inputs: _Fields, named: dict[str, Any], /) -> Any: ...
    def _prepare(self, inputs: _Fields, named: dict[str, Any], /) -> _Fields: ...
    def _problem(self, inputs: _Fields, named: dict[str, Any], /) -> _Fields: ...
    def _infer(
        self, arguments: Sequence[tuple[str, _Sizes, _Sizes] | float | None], /
    ) -> tuple[tuple[str, _Sizes, _Sizes, _Sources] | None, ...]: ...
