#!/usr/bin/env python3
"""Chooses among NumPy's ways to convolve, for each length of signal and of filter."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

import warptune

Signal: TypeAlias = NDArray[np.float64]


def direct(signal: Signal, taps: Signal) -> Signal:
    return np.convolve(signal, taps, "valid")


def by_windows(signal: Signal, taps: Signal) -> Signal:
    return np.lib.stride_tricks.sliding_window_view(signal, len(taps)) @ taps[::-1]


def by_fft(signal: Signal, taps: Signal) -> Signal:
    spectrum = np.fft.rfft(signal) * np.fft.rfft(taps, len(signal))
    return np.fft.irfft(spectrum, len(signal))[len(taps) - 1 :]


@warptune.autotune(
    space={"method": [direct, by_windows, by_fft]},
    key=lambda signal, taps: {"N": len(signal), "TAPS": len(taps)},
    versions=np.__version__,
)
def convolve(signal: Signal, taps: Signal, *, method: Callable[[Signal, Signal], Signal]) -> Signal:
    return method(signal, taps)


def main() -> None:
    random = np.random.default_rng(0)
    signal = random.normal(size=8192)
    for length in (3, 2048):
        taps = random.normal(size=length)
        np.testing.assert_allclose(convolve(signal, taps), direct(signal, taps), atol=1e-9)
        choice = convolve.lookup(signal, taps)
        print(f"{length} taps: {choice.config['method'].__name__}, {choice.time_us:.0f} us")


if __name__ == "__main__":
    main()
