"""The stored trials, as the rows of a table."""

from __future__ import annotations

import json
import os
from typing import Any

from warptune._client import default_client
from warptune._kernel import open_kernel
from warptune._messages import Message, from_values, trial_of
from warptune._names import locate
from warptune._types import Template


def results(template: Template | None = None) -> list[dict[str, Any]]:
    """One row for each configuration that was tried, as `pandas.DataFrame` takes them.

    `template` picks a template by its name or folder, or a tuned function by its name. Each
    dimension, option and parameter is a column; one whose name is taken gets a trailing underscore.
    """
    request = {"template_name": _stored_name(template), "list_trials": True}
    listed = json.loads(default_client().list_results(json.dumps(request)))
    return [_row(result, trial) for result in listed["results"] for trial in result["trials"]]


def _stored_name(template: Template | None) -> str:
    if template is None:
        return ""
    path = locate(template)
    is_path = os.path.isabs(path) and (os.path.exists(path) or "/" in os.fspath(template))
    return open_kernel(path).name if is_path else os.fspath(template)


def _row(result: Message, message: Message) -> dict[str, Any]:
    context, trial = result["context"], trial_of(message)
    problem = context["problem"]
    row = {
        "template": context["template_name"],
        "kernel": trial.kernel,
        "time_us": trial.time_us,
        "failure": trial.failure,
        "winner": message["candidate"] == result.get("candidate"),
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
