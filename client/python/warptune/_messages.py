"""Whole requests to the service, as dicts that follow the JSON form of its messages."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from warptune import _native
from warptune._client import default_client
from warptune._progress import Progress
from warptune._types import Choice, Trial, Tuned, Value

Message: TypeAlias = dict[str, Any]
Device: TypeAlias = tuple[int, int] | None  # as parse_device() gives it

_KINDS: dict[str, type] = {
    "bool_value": bool,
    "int_value": int,
    "float_value": float,
    "string_value": str,
}


def to_value(value: Value) -> Message:
    return next({field: value} for field, kind in _KINDS.items() if isinstance(value, kind))


def to_values(settings: Mapping[str, Value]) -> Message:
    return {name: to_value(value) for name, value in settings.items()}


def from_values(values: Message) -> dict[str, Value]:
    return {
        name: _KINDS[field](held)
        for name, value in sorted(values.items())
        for field, held in value.items()
    }


def failure(kind: str, message: str) -> Message:
    """As a part of what is told. It is stored and shared, so it must show none of a user's data."""
    return {"failure": {"kind": kind.upper(), "message": message}}


def send_lookup(request: Message, device: Device) -> Choice:
    answer = json.loads(default_client().send_lookup(json.dumps(request), device))
    return Choice(
        answer["match"].lower(),
        answer["candidate"]["kernel"],
        from_values(answer["candidate"]["config"]),
        answer["verified"],
        answer["time_us"],
        answer["evidence"]["kind"].lower(),
        answer["predicted"],
    )


def send_tune(
    request: Message,
    device: Device,
    respond: Callable[[Message], Message] | None = None,
    client: _native.Client | None = None,
) -> Message:
    """Gives the job once it has ended. What `respond` raises cancels it, and is raised again."""
    name = os.path.basename(request["query"]["template_name"])
    with Progress(f"tuning {name}") as progress:
        ended = (client or default_client()).send_tune(
            json.dumps(request | {"list_trials": True}),
            device,
            None if respond is None else lambda ask: json.dumps(respond(json.loads(ask))),
            lambda state: progress.follow(json.loads(state)),
        )
    job: Message = json.loads(ended)
    return job


def trial_of(trial: Message) -> Trial:
    return Trial(
        trial["candidate"]["kernel"],
        from_values(trial["candidate"]["config"]),
        trial["timing"]["median_us"] if "timing" in trial else None,
        trial["failure"]["kind"].lower() if "failure" in trial else None,
    )


def tuned_of(job: Message) -> Tuned:
    result, progress = job["result"], job.get("progress", {})
    return Tuned(
        "exact",
        result["candidate"]["kernel"],
        from_values(result["candidate"]["config"]),
        not result["unverified"],
        result["timing"]["median_us"],
        "none" if result["unverified"] else "problem",
        False,
        result["default_time_us"],
        progress.get("evaluated", 0),
        progress.get("failures", {}),
        tuple(result["notes"]),
        tuple(map(trial_of, result["trials"])),
    )
