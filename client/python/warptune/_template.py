"""Templates from a dict and strings."""

from __future__ import annotations

import hashlib
import json
import math
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from warptune import _native
from warptune._client import spell_dtype
from warptune._types import InvalidInput

_MANIFEST = "template.toml"
_LONE_SOURCE = "kernel.cu"


def template(manifest: Mapping[str, Any], sources: str | Mapping[str, str]) -> str:
    """Makes a template, and returns its path, for `kernel()` and the rest.

    `manifest` has the keys of a template.toml. `sources` gives each file's text by its name, or is
    the text of the one file that all kernels share. Without a `reference` or answers, the right
    outputs have to come from `kernel.tune(inputs, reference=function)`.
    """
    document = _plain(manifest)
    if isinstance(sources, str):
        sources = {_LONE_SOURCE: sources}
    arguments = _tables(document.get("argument"))
    if not any("answer" in argument for argument in arguments):
        document.setdefault("reference", "caller")
    for kernel in _tables(document.get("kernel")):
        kernel.setdefault("name", "kernel")
    for kernel in _tables(document.get("kernel")) + _tables(document.get("reference")):
        if len(sources) == 1:
            kernel.setdefault("source", *sources)
        if isinstance(folders := kernel.get("include_dirs"), list):
            kernel["include_dirs"] = [_locate(folder, sources) for folder in folders]
    for argument in arguments:
        for generator in _tables(argument.get("input")) + _tables(argument.get("answer")):
            if "path" in generator:
                generator["path"] = _locate(generator["path"], sources)

    for name, text in sources.items():
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or str(path) in (".", _MANIFEST):
            raise InvalidInput(f"'{name}' cannot name a source inside the template's folder")
        if not isinstance(text, str):
            raise TypeError(f"sources['{name}'] must be the file's text, not {type(text).__name__}")
    lines = (f"{_toml(key)} = {_toml(value)}\n" for key, value in document.items())
    return _store({_MANIFEST: "".join(lines), **sources})


def _plain(value: Any) -> Any:
    """A copy that holds only what TOML can."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, type) or type(value).__name__.lower().endswith("dtype"):
        return spell_dtype(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        raise InvalidInput(f"a manifest's numbers must be finite, not {value}")
    if isinstance(value, str | bool | int | float):
        return value
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [_plain(item) for item in (sorted(value) if isinstance(value, set) else value)]
    raise TypeError(f"a manifest cannot hold {value!r}; write an expression as a string")


def _tables(value: Any) -> list[dict[str, Any]]:
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]


def _locate(path: Any, sources: Mapping[str, str]) -> Any:
    """A path that does not lead into the sources starts at the working directory."""
    if not isinstance(path, str) or any(Path(name).is_relative_to(path) for name in sources):
        return path
    return os.path.abspath(path)


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list):
        return "[" + (",\n  " if _tables(value) else ", ").join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _store(files: Mapping[str, str]) -> str:
    """In a folder that only this user can read, and that is named by its contents."""
    digest = hashlib.sha256(json.dumps(sorted(files.items())).encode()).hexdigest()[:24]
    folder = Path(_native.cache_folder(), "templates", digest)
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as staging:
            draft = Path(staging, digest)
            draft.mkdir(0o700)
            for name, text in files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_text(text, "utf-8", "surrogateescape")
            try:
                draft.rename(folder)
            except OSError:
                if not folder.is_dir():  # or else another process has just made it
                    raise
    return str(folder)
