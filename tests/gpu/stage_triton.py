"""Triton kernels: warptune's tuner beside Triton's own."""

import sys
from functools import partial

from kit import Step, require


def triton(kit):
    """The time that tuning takes, the speed of the winners, and the cost of a warm call."""
    if kit.device["backend"] != "cuda":
        return
    bench = kit.bundle / "bench/triton"
    emulate = ["--emulate", kit.device["arch"]] if kit.emulated else []

    def tuning():
        rehearsal = ["--configs=2", "--keys=1", "--parts", "triton", "winners"]
        flags = [*emulate, *rehearsal] if kit.emulated else []
        report = kit.run(sys.executable, bench / "tuning_time.py", *flags)
        require(report["warptune"]["timed_candidates"] > 0, report)
        for later in report.keys() & {"again", "second_node"}:
            require(report[later]["timed_candidates"] == 0, report)
        return report

    yield Step("a warm call", partial(kit.run, sys.executable, bench / "warm_call.py", *emulate))
    yield Step("100 configurations and 10 keys", tuning, limit_s=440)
