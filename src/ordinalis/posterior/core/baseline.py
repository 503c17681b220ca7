"""The baseline respondent's probabilities, for draws that come from no graph: priors and Gibbs."""

from collections.abc import Mapping

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.data.design import Design
from ordinalis.data.encoding import Encoding
from ordinalis.data.means import mean_effect
from ordinalis.posterior.core.latent import Latent, padded


def groups_by_scale(encoding: Encoding) -> list[Ints]:
    """Return the cut groups that share each answer scale. Shared cuts are group 0."""
    alike: dict[tuple[str, ...], list[int]] = {}
    for group in range(max(1, len(encoding.cut_groups))):
        alike.setdefault(encoding.scale_of(group).labels, []).append(group)
    return [np.array(groups) for groups in alike.values()]


def baseline_line(
    design: Design, values: Mapping[str, Floats], samples: int
) -> tuple[Floats, Floats]:
    """Return the location and the scale in each sample. The scale is 1 unless cuts are pinned."""
    log_scale = mean_effect(design, "scale_", values) if design.spec.pinned else 0.0
    return mean_effect(design, "", values) + np.zeros(samples), np.exp(
        log_scale + np.zeros(samples)
    )


def baseline_shares(design: Design, values: Mapping[str, Floats]) -> Floats:
    """Return (cut groups, levels, samples), with NaN at the levels that a group's scale lacks."""
    encoding, spec, samples = design.encoding, design.spec, values["cut"].shape[-1]
    location, scale = map(padded, baseline_line(design, values, samples))
    cuts = values["cut"].reshape(-1, len(encoding.boundaries), samples)
    out = np.full((len(cuts), len(encoding.levels), samples), np.nan)
    for groups in groups_by_scale(encoding):
        own = padded(cuts[np.ix_(groups, encoding.boundary_positions(groups[0]))])
        line = np.tile(location, (len(groups), 1)), 1 / scale[None]
        latent = Latent(spec.family, spec.link, samples, *line, own, np.arange(len(groups)))
        out[np.ix_(groups, encoding.level_positions(groups[0]))] = latent.probabilities()
    return out
