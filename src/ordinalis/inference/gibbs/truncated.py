"""Truncated normal draws by rejection (Robert, 1995), which takes no CDF and so has no far tail."""

import math

import numpy as np

from ordinalis.engine.compiler import inner

# Where one proposal overtakes another in speed. Any values would give exact draws.
_WIDE, _NEAR = 2.0, 0.4


@inner
def truncated_normal(rng: np.random.Generator, lower: float, upper: float) -> float:
    """Return a standard normal draw between two bounds, either of which may be infinite."""
    if not lower < upper:
        return lower
    sign = 1.0
    if upper < -lower:
        lower, upper, sign = -upper, -lower, -1.0
    width, peak = upper - lower, max(lower, 0.0)
    if lower < _NEAR and width > _WIDE:
        while True:
            x = rng.standard_normal()
            x = abs(x) if lower >= 0 else x
            if lower <= x <= upper:
                return sign * x
    rate = 0.5 * peak + math.sqrt(0.25 * peak * peak + 1.0) if peak < 1e100 else peak
    is_flat = lower < 0 or width * rate < 1.5
    while True:
        if is_flat:
            x = lower + width * rng.random()
            cost = 0.5 * (x - peak) * (x + peak)
        else:
            x = lower + rng.standard_exponential() / rate
            cost = 0.5 * (x - rate) * (x - rate)
        if x <= upper and not rng.standard_exponential() < cost:
            return sign * x
