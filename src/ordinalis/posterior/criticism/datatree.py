"""A fit laid out for ArviZ, with the log likelihood of each answer."""

from typing import TYPE_CHECKING

import numpy as np

from ordinalis.data.design import Design
from ordinalis.errors import OrdinalisError
from ordinalis.posterior.core.cases import Cases, encoded_cells
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.criticism.pointwise import answer_labels
from ordinalis.posterior.draws import Draws

if TYPE_CHECKING:
    import xarray as xr

_BYTES_UNASKED, _MOST_BYTES = 250e6, 8e9  # of the log likelihood


def to_datatree(
    design: Design, draws: Draws, parameters: Parameters, wanted: bool | None
) -> "xr.DataTree":
    """Return the draws with an entry for each answer, or with none: never one for each cell."""
    import xarray as xr

    cells = design.cells
    answers = int(cells.count.sum())
    size = 8.0 * answers * parameters.samples
    need = f"The log likelihood of {answers:,} answers takes {size / 1e9:,.2f} GB"
    if wanted and size > _MOST_BYTES:
        raise OrdinalisError(
            f"{need}, and the limit is {_MOST_BYTES / 1e9:.0f} GB. Use fit.loo() and od.compare, "
            "which need no such array."
        )
    if not (size <= _BYTES_UNASKED if wanted is None else wanted):
        tree = draws.to_datatree()
        tree.attrs["note"] = f"{need}. Use fit.loo(), or to_datatree(log_likelihood=True)."
        return tree

    cell = np.repeat(np.arange(len(cells.count)), cells.count.astype(np.int64))
    values = Cases(parameters, encoded_cells(design)).log_probabilities(cells.low, cells.high)
    values = values if answers == len(values) else values[cell]
    dims, name = ("chain", "draw", "observation"), design.spec.answer.replace("/", "_")
    name += "_" * (name in (*dims, "cell", "label"))  # a tree reserves the slash, and these names
    by_draw = values.T.reshape(draws.chains, draws.draws, answers)
    numbers = {dim: np.arange(length) for dim, length in zip(dims, by_draw.shape, strict=True)}
    words, scores = answer_labels(design)
    about = {dims[2]: numbers[dims[2]], "cell": (dims[2], cell), "label": (dims[2], words[cell])}
    groups = {
        "log_likelihood": xr.Dataset({name: (dims, by_draw)}, numbers),
        "observed_data": xr.Dataset({name: (dims[2], scores[cell])}, about),
    }
    return draws.to_datatree(groups)
