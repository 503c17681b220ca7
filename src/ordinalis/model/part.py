"""What every part of a model answers about its own parameters. Terms and cuts are parts."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.model.findings import Evidence, Finding
from ordinalis.model.priors.assignment import Parameter, Priors
from ordinalis.model.tables import Values


@dataclass(frozen=True)
class PriorDraws:
    """Draws from a model's prior, to which each part adds its variables in turn."""

    rng: np.random.Generator
    priors: Priors
    samples: int
    values: Values
    cuts_by_nuts: Callable[[], Floats]  # for cuts whose prior has no direct sampler


@dataclass(frozen=True)
class Encoded:
    """Some rows of a table, as a model reads them: `encoded[part]` is what that part keeps."""

    by_part: Mapping["Part", Any]
    cut_group: Ints  # of each row; zeros if the cuts are shared

    def __getitem__(self, part: "Part") -> Any:
        return self.by_part[part]


class Part:
    """The defaults suit a part with no parameters."""

    def parameters(self) -> Iterable[Parameter]:
        """Declare its variables and their default priors, in the order of a summary."""
        return ()

    def draw_prior(self, drawn: PriorDraws) -> None:
        """Add draws of its variables, from their priors' definitions and not from its graph."""

    def draw_groups(self, rng: np.random.Generator, values: Values) -> Values:
        """Return fresh draws of those variables that are `drawn_from` a population."""
        return {}

    def log_prior(self, priors: Priors, values: Values) -> Iterator[Floats]:
        """Yield the log density of its top-level priors in each sample, up to a constant.

        There is no Jacobian, and no term for what a population generates.
        """
        return iter(())

    def findings(self, rows: Any, evidence: Evidence) -> Iterable[Finding]:
        """Return what the cells cannot determine of this part alone."""
        return ()
