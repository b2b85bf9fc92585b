"""A program for `--check` that knows nothing of warptune, and asserts its own results."""

import multiprocessing

import torch
import triton
import triton.language as tl
from triton.runtime.autotuner import Autotuner

SOUND, WRONG, STRAY, ENDLESS, UNFIT, BROKEN = range(6)


def flaws(*listed, **options):
    return [triton.Config({"FLAW": flaw}, num_warps=warps, **options) for flaw, warps in listed]


@triton.jit
def add_to(total, x, n, FLAW: tl.constexpr):
    tl.static_assert(FLAW != 4)
    i = tl.arange(0, 33 if FLAW == 5 else 64)
    mask = i < n + (FLAW == 2)
    if FLAW == 3:
        while n != 0:
            tl.store(total, n)
            n = n | 1
    addend = tl.load(x + i, mask=mask) * (2 if FLAW == 1 else 1)
    tl.store(total + i, tl.load(total + i, mask=mask) + addend, mask=mask)


def in_place():
    """The faulty ones come first, and no hook protects the total."""
    listed = [(flaw, 1) for flaw in (WRONG, STRAY, ENDLESS, UNFIT, BROKEN, SOUND)] + [(SOUND, 2)]
    kernel = triton.autotune(flaws(*listed), key=["n"])(add_to)
    both = torch.ones(2, 20)
    for expected in (2, 3):
        kernel[(1,)](both[1], both[0], 20)
        assert both.tolist() == [[1] * 20, [expected] * 20]
    assert kernel.best_config.kwargs == {"FLAW": SOUND}


class OwnTuner(Autotuner):
    def run(self, *arguments, **keywords):
        return self.fn.run(*arguments, **keywords, **self.configs[0].all_kwargs())


def subclass_and_wrapper():
    configs = flaws((WRONG, 1), (SOUND, 1), (SOUND, 2))
    kernel = OwnTuner(add_to, add_to.arg_names, configs, ["n"], None, None)
    total = torch.ones(21)
    kernel[(1,)](triton.reinterpret(total, tl.float32), torch.ones(21), 21)
    assert total.eq(2).all()


def pruning_heuristics_and_hooks():
    calls = []
    configs = flaws((STRAY, 1), (WRONG, 1), (SOUND, 1), (SOUND, 2), pre_hook=calls.append)
    kernel = triton.autotune(
        configs,
        key=[],
        prune_configs_by={"early_config_prune": lambda configs, arguments, **_: configs[1:]},
        reset_to_zero=["total"],
        restore_value=["total"],
    )(triton.heuristics({"n": lambda arguments: len(arguments["x"])})(add_to))
    total = torch.full((22,), float("nan"))  # With which any configuration would agree.
    kernel[(1,)](total, x=torch.ones(22))
    assert total.eq(1).all() and len(calls) == 3 + 1
    kernel[(1,)](total, x=torch.ones(22))
    assert total.eq(2).all()


def table_of_pointers():
    @triton.autotune(flaws((WRONG, 1), (SOUND, 1), (SOUND, 2)), key=[])
    @triton.jit
    def add_to_each(table, x, FLAW: tl.constexpr):
        add_to(tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32)), x, 23, FLAW)

    totals = [torch.ones(23), torch.ones(23)]
    add_to_each[(2,)](torch.tensor([total.data_ptr() for total in totals]), torch.ones(23))
    assert all(total.eq(2).all() for total in totals)


def no_majority():
    kernel = triton.autotune(flaws((SOUND, 1), (WRONG, 1)), key=[])(add_to)
    kernel[(1,)](torch.ones(24), torch.ones(24), 24)


if __name__ == "__main__":
    in_place()
    subclass_and_wrapper()
    pruning_heuristics_and_hooks()
    table_of_pointers()
    child = multiprocessing.get_context("fork").Process(target=no_majority)
    child.start()
    child.join()
    assert child.exitcode == 0
    print("the program's results are right")
