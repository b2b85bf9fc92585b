"""Opening kernels, and saying where they come from."""

from __future__ import annotations

import os
import sys
from typing import Any

from warptune._client import connect, has_default_client, set_default_client
from warptune._kernel import Kernel, open_kernel
from warptune._names import is_name
from warptune._types import InvalidInput, Template

_KEPT_KERNELS = 1024
_opened: dict[object, Kernel] = {}
_settings: dict[str, Any] = {}  # The latest arguments of configure().


def kernel(template: Template, /, **options: Any) -> Kernel:
    """Opens a built-in template by name, or your own by its folder.

        y = warptune.kernel("gemm", epilogue="gelu")(x, w)

    Keywords are the template's options, except for these:

        wait           tune a problem that has no winner before its first launch
        deterministic  equal arguments give equal bits for the life of the process
        tag            tells its problems from others of their shape, such as by their data
        dtype, shape   what the tensors do not tell of the problem
        options        a mapping, for options that share a name with one of the above
    """
    torch = sys.modules.get("torch")
    if torch is not None and torch.compiler.is_compiling():
        from warptune.torch._op import traced_kernel

        return traced_kernel(template, options)  # type: ignore[no-any-return]
    key = (template, *options.items()) if options else template
    try:
        return _opened[key]
    except KeyError:
        keep = True
    except TypeError:  # It holds a mapping.
        keep = False
    opened = open_kernel(template, **options)
    # A relative path may change its meaning.
    if keep and (is_name(opened._recipe.template) or os.path.isabs(template)):
        if len(_opened) >= _KEPT_KERNELS:
            _opened.clear()
        _opened[key] = opened
    return opened


def configure(
    *,
    address: str | None = None,
    snapshot: str | os.PathLike[str] | None = None,
    deadline_s: float = 10,
    lookup_only: bool | None = None,
) -> None:
    """Says where kernels come from. Those that are already open keep their source.

    With an `address` it is that daemon, and with a `snapshot` that file and no daemon. By default
    they are $WARPTUNE_ADDRESS and $WARPTUNE_SNAPSHOT; without either, the user's own daemon starts
    on demand. `deadline_s` bounds the wait for a daemon that does not answer.

    With `lookup_only`, or else $WARPTUNE_LOOKUP_ONLY, a tuned function's calls never search.
    """
    if not deadline_s > 0:
        raise InvalidInput(f"deadline_s must be positive, not {deadline_s}")
    client = connect(address or "", os.fspath(snapshot or ""), deadline_s)
    set_default_client(client, lookup_only=lookup_only)
    _settings.update(
        address=address, snapshot=snapshot, deadline_s=deadline_s, lookup_only=lookup_only
    )
    _opened.clear()


def reconnect() -> None:
    """Lets the environment, which has changed, choose the on-demand daemon anew."""
    if has_default_client():
        configure(**_settings)
