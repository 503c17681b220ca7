"""Compiles ahead whatever another formula could need, so that changing one never means waiting."""

from functools import cache

from ordinalis.engine import answers, arithmetic, functions, shrinkage
from ordinalis.engine.disk_cache import has_compiled
from ordinalis.engine.functions import Function, link_functions
from ordinalis.engine.instructions import Kernel


@cache
def _compile_kernels(link: str) -> list[int]:
    """Compile each kernel that a model with this link may call, and return their addresses."""
    own, normal = link_functions(link), link_functions("probit")
    found = [
        value
        for each in (answers, arithmetic, functions, shrinkage)
        for value in vars(each).values()
    ]
    found += [answers.interval_kernel(own.link), own.log_below, own.log_above, own.log_between]
    found.append(own.log_density)
    if link != "logit":  # for which these two are the identity
        found += [own.log_odds, own.quantile]
    # Unseen levels are made from these, whatever the link.
    found += [
        normal.log_below,
        normal.log_above,
        normal.log_density,
        normal.log_odds,
        link_functions("cloglog").quantile,
    ]
    kernels = (value.kernel if isinstance(value, Function) else value for value in found)
    return [kernel.address for kernel in kernels if isinstance(kernel, Kernel)]


def precompile(link: str) -> None:
    """Compile the rest of a link's kernels, if this process has had to compile any."""
    if has_compiled():
        _compile_kernels(link)
