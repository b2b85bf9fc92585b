from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

_Fields: TypeAlias = tuple[Any, ...]
_Sizes: TypeAlias = tuple[int, ...]
_Sources: TypeAlias = tuple[tuple[int, int] | None, ...]
_K = TypeVar("_K", bound=Kernel)

_Layout: TypeAlias = tuple[_Sizes, _Sizes]

version: str

def cache_folder() -> str: ...
def reorder(elements: bytes, dtype: str, source: _Layout, target: _Layout, /) -> bytes:
    """Takes the row-major elements of one view of some memory, and gives those of another."""

def xla_handlers() -> dict[str, object]:
    """A capsule of the custom call's handler for each of XLA's platforms."""

def name_for_xla(kernel: Kernel, name: str, /) -> None:
    """From now on, the custom calls whose attribute "kernel" is `name` launch this kernel."""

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
    def query_of(self, problem: _Fields, /) -> bytes: ...
    def send_lookup(self, request: str, device: tuple[int, int] | None, /) -> bytes: ...
    def send_tune(
        self,
        request: str,
        device: tuple[int, int] | None,
        respond: Callable[[bytes], str] | None,
        watch: Callable[[bytes], None],
        /,
    ) -> bytes: ...
    def list_results(self, request: str, template_path: str, /) -> tuple[bytes, tuple[bool, ...]]:
        """The response, and for each of its trials whether it is stale."""
    def list_devices(self) -> tuple[bytes, ...]: ...
    def is_pinned(self) -> bool: ...
    def write_snapshot(self, path: str, /) -> None: ...
    def observe(self, observer: Callable[[_Fields], None] | None, /) -> None: ...

class Constant:
    def changed(self) -> None: ...
    @property
    def bytes(self) -> int: ...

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
        tag: str,
        /,
    ) -> _K: ...
    def __call__(self, /, *inputs: Any, out: Any = None, **named: Any) -> Any: ...
    @property
    def name(self) -> str: ...
    @property
    def _parameters(self) -> tuple[_Fields, ...]: ...
    @property
    def _dormant(self) -> tuple[bool, ...]: ...
    @property
    def _client(self) -> Client: ...
    def _launch(self, inputs: _Fields, named: dict[str, Any], /) -> Any: ...
    def _prepare(self, inputs: _Fields, named: dict[str, Any], /) -> _Fields: ...
    def _problem(self, inputs: _Fields, named: dict[str, Any], /) -> _Fields: ...
    def _capture(
        self,
        inputs: _Fields,
        named: dict[str, Any],
        receive: Callable[[_Fields, str, _Layout, _Layout, bytes | None], None],
        for_its_device: bool,
        /,
    ) -> tuple[bytes, tuple[int, int]]:
        """Gives the call's query, with all its scalars, and its device.

        `receive` gets each buffer's parameter, dtype, layout as given and as planned, and elements.
        With `for_its_device`, a tensor that no kernel there takes is made dense, as in a launch.
        """
    def _infer(
        self, arguments: Sequence[tuple[str, _Sizes, _Sizes] | float | None], /
    ) -> tuple[tuple[str, _Sizes, _Sizes, _Sources] | None, ...]: ...
