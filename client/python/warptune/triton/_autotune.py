"""The two ways to have warptune tune Triton kernels. Neither imports Triton until it is called."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from warptune._tuning import Search
from warptune._types import InvalidInput
from warptune.functions.comparison import Tolerance
from warptune.triton._fallback import is_misfit
from warptune.triton._options import Options


def autotune(
    configs: Sequence[Any] | None = None,
    key: Sequence[str] = (),
    prune_configs_by: Mapping[str, Any] | None = None,
    reset_to_zero: Sequence[str] | None = None,
    restore_value: Sequence[str] | None = None,
    pre_hook: Callable[..., Any] | None = None,
    post_hook: Callable[..., Any] | None = None,
    warmup: float | None = None,
    rep: float | None = None,
    use_cuda_graph: bool = False,
    do_bench: Callable[..., Any] | None = None,
    cache_results: bool = False,
    *,
    space: Mapping[str, Iterable[Any]] | None = None,
    constraints: Sequence[str] = (),
    reference: Callable[..., Any] | None = None,
    verify: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    versions: Any = (),
    name: str | None = None,
    budget: int | None = None,
    time_s: float | None = None,
    timeout_s: float | None = None,
    strategy: str = "auto",
    seed: int | None = None,
    retune: bool = False,
) -> Callable[[Any], Any]:
    """Takes the place of `triton.autotune`, whose arguments come first.

        @warptune.triton.autotune(configs=[...], key=["M", "N", "K"])
        @triton.jit
        def matmul(...): ...

    space        instead of `configs`: each constant or launch option, with its values
    constraints  expressions of those and of the key, which must be true
    reference    takes the kernel's arguments but the tuned ones, and writes the right outputs

    The rest are as for `warptune.autotune`, and docs/triton.md describes all.
    """
    import triton

    if space is not None and (configs is not None or prune_configs_by):
        raise InvalidInput("a space takes no configs or prune_configs_by; give it constraints")
    if space is None and (configs is None or callable(configs) or constraints):
        raise InvalidInput("autotune needs either configs, or a space and any constraints")
    if isinstance(key, str):
        raise InvalidInput(f"key must be a list of the arguments' names, such as [{key!r}]")
    options = Options(
        Search(budget, time_s, timeout_s, strategy, seed, retune),
        Tolerance(rtol, atol),
        verify,
        reference if verify else None,
        space,
        constraints,
        versions,
        name,
    )
    if space is not None:
        from warptune.triton._sample import sample_of

        configs, prune_configs_by = sample_of(space, constraints)
    tritons = {
        "configs": configs,
        "key": key,
        "prune_configs_by": prune_configs_by,
        "reset_to_zero": reset_to_zero,
        "restore_value": restore_value,
        "pre_hook": pre_hook,
        "post_hook": post_hook,
        "warmup": warmup,
        "rep": rep,
        "use_cuda_graph": use_cuda_graph,
        "do_bench": do_bench,
        "cache_results": cache_results,
    }
    taken = inspect.signature(triton.runtime.autotuner.autotune).parameters
    tritons = {keyword: value for keyword, value in tritons.items() if keyword in taken}

    def decorate(kernel: Any) -> Any:
        if not hasattr(kernel, "arg_names"):
            raise InvalidInput("autotune has to stand above @triton.jit")
        try:
            from warptune.triton._tuner import TunedKernel

            return TunedKernel(kernel, options, **tritons)
        except Exception as error:
            if not is_misfit(error):
                raise
        return triton.runtime.autotuner.autotune(**tritons)(kernel)

    return decorate


def patch(
    *,
    verify: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    budget: int | None = None,
    time_s: float | None = None,
    timeout_s: float | None = None,
    strategy: str = "auto",
    seed: int | None = None,
    retune: bool = False,
) -> None:
    """Has warptune tune every kernel of `triton.autotune` or of a subclass of its `Autotuner`.

    That includes those that exist already. The arguments apply to all that have yet to be called.
    """
    search = Search(budget, time_s, timeout_s, strategy, seed, retune)
    options = Options(search, Tolerance(rtol, atol), verify, is_patched=True)
    try:
        from warptune.triton._tuner import take_over_autotuners

        take_over_autotuners(options)
    except Exception as error:
        if not is_misfit(error):
            raise
