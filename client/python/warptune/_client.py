"""The process's one client, and how Python's values are spelled for it."""

from __future__ import annotations

import functools
import json
import os
import sys
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

from warptune import _native, _program
from warptune._progress import Progress
from warptune._types import InvalidInput, Value

_BACKENDS = ("cpu", "cuda", "hip")
EMULATED_ARCHITECTURES = ("sm_75", "sm_80", "sm_90a")

_default: dict[None, _native.Client] = {}  # A dict, for its atomic setdefault().
_settings: dict[str, bool | None] = {"lookup_only": None}
_kept_answers: WeakKeyDictionary[object, dict[Any, Any]] = WeakKeyDictionary()


def connect(address: str = "", snapshot: str = "", deadline_s: float = 10) -> _native.Client:
    return _native.Client(address, snapshot, _program.path(), _program.environment(), deadline_s)


def default_client() -> _native.Client:
    return _default.get(None) or _default.setdefault(None, connect())


def devices_of(client: _native.Client) -> dict[str, dict[str, Any]]:
    """Its daemon's, by id, each in the JSON form of a Device."""
    return {device["id"]: device for device in map(json.loads, client.list_devices())}


@functools.cache
def emulating_client(architecture: str) -> _native.Client:
    """One whose daemon has such an emulated GPU as cuda:0, whatever GPUs this process has."""
    if architecture not in EMULATED_ARCHITECTURES:
        choices = ", ".join(EMULATED_ARCHITECTURES)
        raise InvalidInput(f"'{architecture}' is not emulated; choose {choices}")
    environment = _program.environment() | {"WARPTUNE_EMULATE": architecture}
    client = _native.Client("", "", _program.path(), environment, 10)
    device = devices_of(client).get("cuda:0", {})
    if not device.get("emulated") or device["arch"] != architecture:
        raise InvalidInput(
            f"the daemon has no emulated {architecture}. If it was started by hand or is named by "
            f"WARPTUNE_ADDRESS, start it with WARPTUNE_EMULATE={architecture}; otherwise "
            "`warptune doctor` says what is missing"
        )
    return client


def has_default_client() -> bool:
    return bool(_default)


def set_default_client(client: _native.Client, *, lookup_only: bool | None) -> None:
    _default[None] = client
    _settings["lookup_only"] = lookup_only
    for answers in list(_kept_answers.values()):
        answers.clear()


def is_lookup_only() -> bool:
    """Whether the calls of tuned functions are to take what is known, and never search."""
    chosen = _settings["lookup_only"]
    if chosen is None:
        chosen = os.environ.get("WARPTUNE_LOOKUP_ONLY", "").lower() not in ("", "0", "false", "no")
    return chosen or default_client().is_pinned()


def answers_of(owner: object) -> dict[Any, Any]:
    """A dict for what the client has answered, which is emptied when the client is replaced."""
    return _kept_answers.setdefault(owner, {})


def save_snapshot(path: str | os.PathLike[str]) -> None:
    """Pins the kernels and functions that this process has used, for `configure(snapshot=path)`."""
    with Progress("save_snapshot") as progress:
        progress.say("building the kernels, which takes some seconds for each")
        default_client().write_snapshot(os.fspath(path))


def spell_options(options: Mapping[str, Value]) -> dict[str, str]:
    """As the command line does."""
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in options.items()
    }


def spell_dtype(dtype: Any) -> str:
    """Takes a name, a framework's dtype, or a scalar type such as `numpy.float16`."""
    return "" if dtype is None else str(getattr(dtype, "__name__", dtype))


def parse_device(device: Any) -> tuple[int, int] | None:
    """Takes "cpu", "cuda", "hip:1", what prints as one, or a `torch.device`."""
    if device is None:
        return None
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(device, torch.device) and device.type == "cuda":
        # To PyTorch, that is the current GPU of whichever vendor it was built for.
        current = torch.cuda.current_device() if torch.cuda.is_initialized() else 0
        index = current if device.index is None else device.index
        device = f"{'hip' if torch.version.hip else 'cuda'}:{index}"
    backend, _, ordinal = str(device).strip().lower().partition(":")
    if backend not in _BACKENDS or not (ordinal or "0").isdecimal() or int(ordinal or 0) > 255:
        raise InvalidInput(f"'{device}' is no device; write cpu, cuda:0 or hip:0")
    return _BACKENDS.index(backend), int(ordinal or 0)
