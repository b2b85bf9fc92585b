"""Trials as Kernel Tuner's results, and its cache files."""

from __future__ import annotations

import datetime
import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from warptune._messages import Message
from warptune._types import InvalidInput
from warptune.kernel_tuner._space import Point, Space

Result: TypeAlias = dict[str, Any]

ERROR = "__error__"
_ERRORS = ("ErrorConfig", "InvalidConfig", "CompilationFailedConfig", "RuntimeFailedConfig")


def result_of(trial: Message) -> Result:
    """Without its parameters. Times are in milliseconds, and those not measured apart are 0."""
    result: Result = {}
    timing = trial.get("timing", {"median_us": 0, "samples": 0})
    if failure := trial.get("failure"):
        compiled = not failure["kind"].startswith("COMPILE")
        result[ERROR] = "RuntimeFailedConfig" if compiled else "CompilationFailedConfig"
        result["failure"] = f"{failure['kind'].lower()}: {failure['message']}"
    else:
        result["time"] = timing["median_us"] / 1e3
        result["times"] = [result["time"]]
    return result | {
        "compile_time": trial.get("compile_ms", 0),
        "benchmark_time": timing["median_us"] * timing["samples"] / 1e3,
        **dict.fromkeys(("verification_time", "strategy_time", "framework_time"), 0),
        "timestamp": str(datetime.datetime.now(datetime.timezone.utc)),
    }


def is_mistake(result: Result) -> bool:
    """Whether it has failed, and not just for asking too much of the device."""
    failure = result.get("failure", "")
    too_large = "too much shared" in failure or failure.startswith(
        ("launch_error", "out_of_memory")
    )
    return bool(failure) and not too_large


def describe(result: Result, keys: list[str]) -> str:
    def text(key: str) -> str:
        value = result[key]
        shown = f"{value:.3f}" if isinstance(value, float) and key == "time" else value
        return f"{key}={shown}{'ms' if key == 'time' else ''}"

    return ", ".join(text(key) for key in keys if key in result)


def _jsonable(value: Any) -> Any:
    return (
        value.tolist()
        if hasattr(value, "tolist")
        else list(value)
        if isinstance(value, range)
        else str(value)
    )


class CacheFile:
    """`header` has the device's name, the kernel's name, the problem's size and the objective."""

    def __init__(
        self, path: str | os.PathLike[str], space: Space, header: Mapping[str, Any]
    ) -> None:
        self._path = Path(os.fspath(path).removesuffix(".json") + ".json").resolve()
        self._space = space
        keys = {"tune_params_keys": list(space.values), "tune_params": space.values}
        self._header = json.loads(json.dumps({**header, **keys}, default=_jsonable))
        if not self._path.parent.is_dir():
            raise FileNotFoundError(f"there is no folder for the cache, {self._path}")
        self._entries: dict[str, Result] = self._read() if self._path.exists() else {}

    def _read(self) -> dict[str, Result]:
        text = self._path.read_text("utf-8-sig").strip()
        if not text:
            return {}
        try:
            # Kernel Tuner leaves the file open until its search has ended.
            stored = json.loads(
                text.removesuffix(",") + "}}" if text.endswith((",", "{")) else text
            )
            entries = {key: dict(entry) for key, entry in stored["cache"].items()}
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InvalidInput(
                f"{self._path} is not a cache file of Kernel Tuner's: {error}"
            ) from None

        def listed(value: Any) -> Any:
            return value if isinstance(value, list) else [value]

        for key in ("device_name", "kernel_name", "problem_size", "tune_params_keys"):
            if key in stored and listed(stored[key]) != listed(self._header[key]):
                raise InvalidInput(
                    f"the cache {self._path} has the {key} {stored[key]}, not {self._header[key]}"
                )
        # A narrower search must not make the file's other entries look as if they were outside it.
        for name, values in self._header["tune_params"].items():
            values += [
                one for one in stored.get("tune_params", {}).get(name, []) if one not in values
            ]
        return entries

    def _key(self, point: Point) -> str:
        return ",".join(map(str, self._space.config(point).values()))

    def results(self) -> dict[Point, Result]:
        """Those of configurations that the space allows."""
        places = [
            {str(value): i for i, value in enumerate(one)} for one in self._space.values.values()
        ]
        found = {}
        for entry in self._entries.values():
            texts = [str(entry.get(name)) for name in self._space.values]
            point = tuple(place.get(text, -1) for place, text in zip(places, texts, strict=True))
            if -1 not in point and self._space.allows(point):
                found[point] = entry | self._space.config(point)
                if entry.get("time") in _ERRORS:  # as older releases wrote it
                    found[point][ERROR] = entry["time"]
        return found

    def add(self, results: Mapping[Point, Result]) -> None:
        """A mistake is left out, so that its configuration is tried again once that is mended."""
        for point, result in results.items():
            if not is_mistake(result):
                self._entries.setdefault(self._key(point), result)
        # Kernel Tuner appends to the last table, and tells by the last line whether it is closed.
        head = json.dumps(self._header, indent=0)[:-2]
        lines = (
            f"{json.dumps(key)}: {json.dumps(entry, default=_jsonable)}"
            for key, entry in self._entries.items()
        )
        with tempfile.TemporaryDirectory(dir=self._path.parent) as staging:
            draft = Path(staging, self._path.name)
            draft.write_text(head + ',\n"cache": {\n' + ",\n".join(lines) + "}\n}", "utf-8")
            draft.replace(self._path)
