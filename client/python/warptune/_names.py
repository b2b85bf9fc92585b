"""What a template's name or path stands for."""

from __future__ import annotations

import os

from warptune import _native
from warptune._client import default_client
from warptune._types import InvalidInput, Template


def is_name(template: Template) -> bool:
    return type(template) is str and "/" not in template and "." not in template


def locate(template: Template) -> str:
    """The name of a built-in or installed template, or else an absolute path.

    A name that is neither can be that of a folder in the working directory.
    """
    text = os.fspath(template)
    if is_name(template) and (not os.path.isdir(text) or is_known(text)):
        return text
    return os.path.abspath(text)


def is_known(name: str) -> bool:
    try:
        _native.Kernel(default_client(), name, {}, "", {}, False, False, "")
    except InvalidInput as error:
        return not str(error).startswith("no template, folder or file")
    return True
