"""What a sampler returns."""

from collections.abc import Mapping
from dataclasses import dataclass

from ordinalis.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Trajectories:
    """NUTS's record of each kept draw. Arrays are (chains, draws)."""

    log_density: Floats
    energy: Floats
    acceptance: Floats
    steps: Ints
    diverging: Bools
    saturated: Bools  # stopped by the user's `max_depth`, not by turning
    step_size: float
    target_accept: float


@dataclass(frozen=True)
class Mode:
    """One of the modes that were found, where there are several."""

    values: Mapping[str, float]  # of the few parameters that best tell it from the others
    estimated_share: float  # of the mass, by Laplace's approximation: a rough figure
    share: float  # of the draws
    entries: int  # how often a chain jumped to it from another


@dataclass(frozen=True)
class Attempt:
    """One run of the chains, and what its checks found."""

    failed: tuple[str, ...]  # the kinds of check
    r_hat: float  # NaN, like the next, if a divergence stopped the run
    ess: float
    modes: int = 1  # that the chains could jump between
    is_extension: bool = False  # the run before it, made longer


@dataclass(frozen=True)
class Samples:
    """Draws of each variable, of shape (*variable.shape, chains, draws).

    One element's draws are contiguous, which is how checks and predictions read them. They are
    float32 where float64 would take more than a gigabyte.
    """

    values: Mapping[str, Floats]
    method: str  # in words, for the printed fit: "NUTS", "Gibbs, collapsed cut update"
    seed: int
    warmup: int
    trajectories: Trajectories | None = None  # NUTS only
    modes: tuple[Mode, ...] = ()  # the heaviest first; empty if only one was found
    in_main_mode: Bools | None = None  # (chains, draws), if draws are in several. It is not saved.
    out_of_work: bool = False  # too much of the limit on work is used for another run
    # Parameters in which a chain of an earlier run stayed where these draws never go.
    abandoned: tuple[str, ...] = ()
    creeping_cuts: bool = False  # the sampler moves a cut by about 1 / answers at a time
    # (chains * draws,), where the draws were afterwards adjusted to a survey's design.
    sampled_log_prior: Floats | None = None
