"""What a diagnosis makes of the modes that were found, and of the runs that it took."""

import math
from collections.abc import Sequence
from itertools import pairwise

from ordinalis.inference.samples import Attempt, Mode
from ordinalis.words import counted, printable

_MATERIAL_SHARE = 0.01  # of the mass: less hardly moves the 2.5% end of an interval
# Of the entries that independent draws would make. R-hat and ESS judge all but so gross a lack.
_FEW_ENTRIES = 0.05
_MOST_DESCRIBED = 4
_SHOWN_SHARE = 0.001  # below which a share is "under 0.1%"


def poorly_weighed(modes: Sequence[Mode], draws: int, *, has_mixed: bool) -> bool:
    """Whether modes with a material share of the mass may be missing, or out of proportion."""
    doubtful = 0.0
    for mode in sorted(modes, key=lambda mode: -mode.share)[1:]:
        expected = draws * mode.estimated_share * (1 - mode.estimated_share)
        if not has_mixed or mode.entries <= _FEW_ENTRIES * expected:
            doubtful += max(mode.estimated_share, mode.share)
    return doubtful > _MATERIAL_SHARE


def describe_modes(modes: Sequence[Mode], *, weighed: bool = True) -> str:
    """Name the modes, with their shares of the draws if `weighed`, or else rough shares of mass."""
    shares = [mode.share if weighed else mode.estimated_share for mode in modes]
    ranked = sorted(zip(shares, modes, strict=True), key=lambda pair: -pair[0])
    described = [f"{_percent(share)} near {_place(mode)}" for share, mode in ranked]
    if (more := len(modes) - _MOST_DESCRIBED) > 0:
        described[_MOST_DESCRIBED:] = [f"and {counted(more, 'lighter one')}"]
    if weighed:
        opening = "which are drawn in proportion to their mass:"
    else:
        opening = "which the chains did not move between freely. Very roughly, the mass is"
    return printable(f"The search found {len(modes)} modes, {opening} {'; '.join(described)}.")


def describe_attempts(attempts: Sequence[Attempt]) -> str:
    """Say why each run but the last was set aside, or made longer."""
    reasons, number = [], 1
    for attempt, following in pairwise(attempts):
        reason = f"run {number} failed on {', '.join(attempt.failed)}"
        if not math.isnan(attempt.r_hat):
            reason += f" (R-hat {attempt.r_hat:.3f}, ESS {attempt.ess:,.0f})"
        reasons.append(
            f"{reason} and was {'made longer' if following.is_extension else 'set aside'}"
        )
        number += not following.is_extension
    return f"These are the draws of run {number}: {'; '.join(reasons)}."


def _percent(share: float) -> str:
    if share < _SHOWN_SHARE:
        return f"under {_SHOWN_SHARE:.1%}"
    if share > 1 - _SHOWN_SHARE:
        return f"over {1 - _SHOWN_SHARE:.1%}"
    return f"{share:.0%}" if _MATERIAL_SHARE <= share <= 1 - _MATERIAL_SHARE else f"{share:.1%}"


def _place(mode: Mode) -> str:
    return ", ".join(f"{name} = {value:.3g}" for name, value in mode.values.items())
