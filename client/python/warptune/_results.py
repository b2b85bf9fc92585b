"""The stored trials, as the rows of a table."""

from __future__ import annotations

import json
import os
from typing import Any

from warptune._client import default_client
from warptune._kernel import open_kernel
from warptune._messages import Message, from_values, trial_of
from warptune._names import is_known, locate
from warptune._types import InvalidInput, Template


def results(template: Template | None = None) -> list[dict[str, Any]]:
    """One row for each configuration that was tried, as `pandas.DataFrame` takes them.

    `template` picks a template by its name or folder, or a tuned function by its name. Each
    dimension, option and parameter is a column; one whose name is taken gets a trailing underscore.
    """
    name, path = _name_and_path(template)
    stored, stale = _list({"template_name": name, "list_trials": True}, path)
    if name and not stored and not path and not is_known(name):
        names = sorted({result["context"]["template_name"] for result in _list({})[0]})
        raise InvalidInput(f"nothing is called '{name}'; there are winners for {names}")
    trials = [(result, trial) for result in stored for trial in result["trials"]]
    return [_row(*pair, is_stale) for pair, is_stale in zip(trials, stale, strict=True)]


def _name_and_path(template: Template | None) -> tuple[str, str]:
    if template is None:
        return "", ""
    text, path = os.fspath(template), locate(template)
    is_path = "/" in text or os.path.isfile(path) or os.path.isfile(f"{path}/template.toml")
    return (open_kernel(path).name, path) if is_path and os.path.isabs(path) else (text, "")


def _list(request: Message, path: str = "") -> tuple[list[Message], tuple[bool, ...]]:
    listed, stale = default_client().list_results(json.dumps(request), path)
    return json.loads(listed)["results"], stale


def _row(result: Message, message: Message, is_stale: bool) -> dict[str, Any]:
    context, trial = result["context"], trial_of(message)
    problem, won = context["problem"], message["candidate"] == result.get("candidate")
    row = {
        "template": context["template_name"],
        "kernel": trial.kernel,
        "time_us": trial.time_us,
        "failure": trial.failure,
        "winner": won,
        "race_us": result["timing"]["median_us"] if won else None,
        "stale": is_stale or (won and result["informed_by_revoked"]),
        "dtype": problem["dtype"],
        "tag": problem["tag"],
        "cache": problem["cache"].lower(),
        "alignment": problem["alignment"],
        "deterministic": problem["deterministic"],
        "device": context["device_key"],
        "toolchain": context["toolchain"],
        "emulated": context["emulated"],
    }
    shape = {name: int(size) for name, size in sorted(problem["shape"].items())}
    for columns in (shape, from_values(problem["options"]), trial.config):
        for name, value in columns.items():
            while name in row:
                name += "_"
            row[name] = value
    return row
