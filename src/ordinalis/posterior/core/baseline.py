"""The baseline respondent's probabilities, for draws that come from no graph: priors and Gibbs."""

from collections.abc import Mapping

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.model.design import Design
from ordinalis.model.tables import padded
from ordinalis.posterior.core.latent import Latent


def baseline_shares(design: Design, values: Mapping[str, Floats]) -> Floats:
    """Return (cut groups, levels, samples), with NaN at the levels that a group's scale lacks."""
    encoding, spec, samples = design.encoding, design.spec, values["cut"].shape[-1]
    location, scale = map(padded, encoding.cuts.baseline_line(values, samples))
    cuts = values["cut"].reshape(-1, len(encoding.boundaries), samples)
    out = np.full((len(cuts), len(encoding.levels), samples), np.nan)
    for groups in encoding.groups_by_scale():
        own = padded(cuts[np.ix_(groups, encoding.boundary_positions(groups[0]))])
        line = np.tile(location, (len(groups), 1)), 1 / scale[None]
        latent = Latent(spec.likelihood, samples, *line, own, np.arange(len(groups)))
        out[np.ix_(groups, encoding.level_positions(groups[0]))] = latent.probabilities()
    return out
