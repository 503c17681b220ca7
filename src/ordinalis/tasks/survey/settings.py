"""What was asked of a survey, apart from its columns."""

from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.errors import FormulaError
from ordinalis.io.levels.scales import Scale


@dataclass(frozen=True)
class Settings:
    """The options of `od.survey`, checked."""

    top: int | None
    reference: str | None
    dropout: bool
    link: str
    concentrations: tuple[float, ...] | None  # of the user's Dirichlet prior: one, or one a level
    chains: int
    draws: int
    seed: int
    interval: float

    @property
    def total_draws(self) -> int:
        """The number of draws in all chains together."""
        return self.chains * self.draws

    def alpha(self, scale: Scale) -> Floats | None:
        """Return the user's concentration for each level of a scale, if there is one."""
        if self.concentrations is None:
            return None
        if len(self.concentrations) not in (1, len(scale.labels)):
            raise FormulaError(
                f"The prior on 'cut' has {len(self.concentrations)} concentrations, but there are "
                f"{len(scale.labels)} levels. Give one for each, or a single number for all."
            )
        return np.array(np.broadcast_to(self.concentrations, len(scale.labels)), float)
