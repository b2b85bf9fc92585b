"""When Triton's own tuner has to take over, and how the user learns of it."""

from __future__ import annotations

import warnings

from warptune._types import Error

_OLDEST, _NEWEST = (3, 3), (3, 9)

_reported: set[str] = set()


class Unsupported(Error):
    """Only Triton's own tuner can tune this call. The text says why."""


def report(message: str, *, topic: str | None = None) -> None:
    """Once in a process for each topic, or else for each message."""
    if (topic or message) not in _reported:
        _reported.add(topic or message)
        warnings.warn(f"warptune: {message}", RuntimeWarning, stacklevel=2)


def is_misfit(error: Exception) -> bool:
    """Whether the error may mean that this release of Triton is unlike those that are tested.

    If so, it is reported. Triton's tuner will raise it again if it was the program's own.
    """
    import triton

    release = tuple(int(part) for part in triton.__version__.split(".")[:2] if part.isdecimal())
    symptoms = AttributeError, ImportError, LookupError, TypeError, ValueError
    if _OLDEST <= release <= _NEWEST or not isinstance(error, symptoms):
        return False
    cause = f"{type(error).__name__}: {error}"
    report(
        f"Triton {triton.__version__} does not fit ({cause}), so its own tuner takes over",
        topic="release",
    )
    return True
