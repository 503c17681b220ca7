"""The kinds of cut points. Importing one here registers it, and makes it public."""

from ordinalis.model.cuts.free import FreeCuts as FreeCuts
from ordinalis.model.cuts.pinned import PinnedCuts as PinnedCuts
from ordinalis.model.cuts.pooled import PooledCuts as PooledCuts
from ordinalis.model.cuts.separate import SeparateCuts as SeparateCuts
from ordinalis.model.cuts.tied import (
    EquidistantCuts as EquidistantCuts,
    SymmetricCuts as SymmetricCuts,
)
from ordinalis.model.cuts.varying import VaryingCuts as VaryingCuts
