"""`stage_prob` as a variable of the posterior. A large one is computed only where it is read."""

from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from ordinalis.errors import OrdinalisError
from ordinalis.model.variables import MAX_DRAWN_VALUES
from ordinalis.tasks.stages.posterior.child_stages import ChildStages

_MOST_EAGER_VALUES = 1 << 23


class _StageProbabilities(BackendArray):
    def __init__(self, child_stages: ChildStages) -> None:
        draws, (children, _, stages) = child_stages.draws, child_stages.counts.net.shape
        self.child_stages = child_stages
        self.shape = (draws.chains, draws.draws, children, stages)
        self.dtype = np.dtype(np.float64 if self.size <= _MOST_EAGER_VALUES else np.float32)

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self.read)

    def read(self, key: tuple[Any, ...]) -> np.ndarray:
        chosen = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        chain, draw, children, stage = map(np.atleast_1d, chosen)
        if (size := chain.size * draw.size * children.size * stage.size) > MAX_DRAWN_VALUES:
            raise OrdinalisError(
                f"These draws of stage_prob would need {size * 4 / 1e9:,.1f} GB. Select some "
                "children first, with .sel(child=[...]). Their means are in the table."
            )
        columns = (chain[:, None] * self.shape[1] + draw).ravel()
        values, done = np.empty((len(children), len(stage), len(columns)), self.dtype), 0
        for block in self.child_stages.blocks(children):
            drawn = self.child_stages.by_draw(block)
            values[done : (done := done + len(block))] = drawn[:, stage].take(columns, axis=2)
        values = values.reshape(len(children), len(stage), len(chain), len(draw))
        kept = tuple(slice(None) if each.ndim else 0 for each in chosen)
        return values.transpose(2, 3, 0, 1)[kept]


def with_stage_probabilities(child_stages: ChildStages) -> xr.Dataset:
    """Return the fit's posterior, with `stage_prob` for the children who were fitted."""
    array, design = _StageProbabilities(child_stages), child_stages.design
    values: Any = indexing.MemoryCachedArray(indexing.LazilyIndexedArray(array))
    if array.size <= _MOST_EAGER_VALUES:
        values = array.read((slice(None),) * 4)
        values.flags.writeable = False
    labels = {"child": design.responses.children, "stage": design.spec.stages}
    variable = xr.Variable(("chain", "draw", *labels), values)
    coordinates = {dim: np.array(along, object) for dim, along in labels.items()}
    return child_stages.draws.posterior.assign_coords(coordinates).assign(stage_prob=variable)
