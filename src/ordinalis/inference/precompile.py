"""Compiles ahead whatever another formula could need, so that changing one never means waiting."""

from functools import cache

from ordinalis.engine import arithmetic, functions
from ordinalis.engine.disk_cache import has_compiled
from ordinalis.engine.functions import Function
from ordinalis.engine.instructions import Kernel
from ordinalis.inference.reparameterisations import bends, shrinkage
from ordinalis.model.families import intervals
from ordinalis.model.links.base import LINKS
from ordinalis.model.links.cloglog import CLOGLOG
from ordinalis.model.links.probit import PROBIT


@cache
def _compile_kernels(link: str) -> list[int]:
    """Compile each kernel that a model with this link may call, and return their addresses."""
    own = LINKS[link]
    found = [
        value
        for each in (intervals, arithmetic, functions, bends, shrinkage)
        for value in vars(each).values()
    ]
    found += [intervals.interval_kernel(own), own.log_below, own.log_above, own.log_between]
    found.append(own.log_density)
    if not own.gives_log_odds:  # for which these two are the identity
        found += [own.log_odds, own.quantile]
    # Unseen levels are made from these, whatever the link.
    found += [
        PROBIT.log_below,
        PROBIT.log_above,
        PROBIT.log_density,
        PROBIT.log_odds,
        CLOGLOG.quantile,
    ]
    kernels = (value.kernel if isinstance(value, Function) else value for value in found)
    return [kernel.address for kernel in kernels if isinstance(kernel, Kernel)]


def precompile(link: str) -> None:
    """Compile the rest of a link's kernels, if this process has had to compile any."""
    if has_compiled():
        _compile_kernels(link)
