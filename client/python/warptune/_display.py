"""Tables and search curves in HTML, for notebooks."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

_WIDTH, _HEIGHT = 520, 200
_LEFT, _RIGHT, _TOP, _BOTTOM = 72, 508, 12, 160  # of the plot, within that
_ACCENT, _FAILED = "#2b7bd6", "#d1495b"  # Both show on light and dark pages.


def format_time(time_us: float) -> str:
    """As the command line does."""
    if time_us >= 1e3:
        return f"{time_us / 1e6:.3f} s" if time_us >= 1e6 else f"{time_us / 1e3:.3f} ms"
    return f"{time_us:.2f} us"


def listed(items: Mapping[str, Any], form: str = "{0}={1}") -> str:
    return ", ".join(form.format(*item) for item in items.items())


def table(rows: Sequence[tuple[str, str]]) -> str:
    cell = '<tr><th>{}</th><td style="text-align:left">{}</td></tr>'
    return f"<table>{''.join(cell.format(name, escape(text)) for name, text in rows)}</table>"


def search_curve(trials: Sequence[tuple[str, Mapping[str, Any], float | None, str | None]]) -> str:
    """Each trial's time on a logarithmic axis, under a line for the best so far."""
    timed = [(index, time_us) for index, (_, _, time_us, _) in enumerate(trials) if time_us]
    if not timed:
        return ""
    fastest, slowest = min(time for _, time in timed), max(time for _, time in timed)

    def x(index: int) -> str:
        return f"{_LEFT + (_RIGHT - _LEFT) * (index + 0.5) / len(trials):.1f}"

    def y(time_us: float) -> str:
        share = math.log(time_us / fastest) / math.log(max(slowest / fastest, 1.1))
        return f"{_BOTTOM - 8 - (_BOTTOM - 8 - _TOP) * share:.1f}"

    def label(left: object, top: object, anchor: str, text: object) -> str:
        return f'<text x="{left}" y="{top}" dy="4" text-anchor="{anchor}">{text}</text>'

    bests = itertools.accumulate((time for _, time in timed), min)
    steps = "".join(f"H{x(i)}V{y(best)}" for (i, _), best in zip(timed, bests, strict=True))
    parts = [
        f'<path d="M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}" fill="none" stroke="currentColor"/>',
        f'<path d="M{x(timed[0][0])} {y(timed[0][1])}{steps}H{_RIGHT}" fill="none" '
        f'stroke="{_ACCENT}" stroke-width="2"/>',
        label(_LEFT - 6, y(fastest), "end", format_time(fastest)),
        label(_LEFT - 6, y(slowest), "end", format_time(slowest) * (slowest > 1.02 * fastest)),
        label(x(0), _BOTTOM + 12, "middle", 1),
        label(x(len(trials) - 1), _BOTTOM + 12, "middle", len(trials)),
        label(
            _WIDTH // 2, _HEIGHT - 12, "middle", "Trials before the final race. Red ones failed."
        ),
    ]
    for index, (kernel, config, time_us, failure) in enumerate(trials):
        outcome = format_time(time_us) if time_us else failure
        top, colour = (y(time_us), "gray") if time_us else (_TOP - 6, _FAILED)
        title = escape(f"{kernel} {listed(config)}: {outcome}")
        parts.append(
            f'<circle cx="{x(index)}" cy="{top}" r="3" fill="{colour}" opacity="0.7">'
            f"<title>{title}</title></circle>"
        )
    return (
        f'<svg width="{_WIDTH}" height="{_HEIGHT}" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
        f'aria-label="The search curve" font-size="11" fill="currentColor">{"".join(parts)}</svg>'
    )
