"""Group slopes measured from the middle of the data, where the default priors hold.

A group's intercept is its effect at x = 0. For a year that is far outside the data, so it is huge,
and correlates with the slope at -0.9999. Priors that know nothing of this would overrule the data,
and the sampler would crawl. So both work with centred columns, and results are carried back.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.functions import inverse_root
from ordinalis.engine.graph import ZERO, Node, concatenate, total
from ordinalis.formula.columns import Column
from ordinalis.formula.transforms import moments


@dataclass(frozen=True, eq=False)
class Centring:
    """The centred columns are slopes @ mixing, and so the effects are mixing @ centred effects."""

    mixing: Floats
    terms: tuple[Column, ...]  # the centred columns

    @classmethod
    def of(
        cls, slopes: Floats, count: Floats, terms: Sequence[Column], blocks: Sequence[Sequence[int]]
    ) -> "Centring | None":
        """Take from each numeric column what the indicators of its block can say, and its own
        lower powers. None if no block has both kinds of column."""
        mixing, root = np.eye(len(terms)), np.sqrt(count / count.sum())
        for block in blocks:
            indicators = [j for j in block if terms[j].indicator]
            for j in sorted(set(block) - set(indicators)) if indicators else ():
                powers = [i for i in block if i < j and terms[i].sources == terms[j].sources]
                others = mixing[:, sorted({*indicators, *powers})]
                fitted = np.linalg.lstsq(slopes @ others * root[:, None], slopes[:, j] * root)[0]
                mixing[:, j] -= others @ fitted
        if (mixing == np.eye(len(terms))).all():
            return None
        mean, sd = moments(slopes @ mixing, count)
        is_base = (mixing != np.eye(len(terms))).any(axis=1)
        centred = (
            replace(term, unit=1.0 if is_base[j] else term.unit)
            if term.indicator
            else replace(term, mean=mean[j], sd=sd[j], unit=_unit(term, sd[j], is_base[j]))
            for j, term in enumerate(terms)
        )
        return cls(mixing, tuple(centred))

    def natural_effects(self, centred: Sequence[Node]) -> list[Node]:
        return [
            sum(
                (effect * weight for effect, weight in zip(centred, row, strict=True) if weight),
                ZERO,
            )
            for row in self.mixing
        ]

    def natural_in_graph(self, factor: Sequence[Sequence[Node]]) -> tuple[Node, Node]:
        """Return the sds and correlations, given a square root of the centred covariance."""
        by_column = [self.natural_effects(column) for column in zip(*factor, strict=True)]
        rows = [concatenate(row) for row in zip(*by_column, strict=True)]
        inverse_sds = [inverse_root(row.dot(row)) for row in rows]
        unit_rows = [row * inverse for row, inverse in zip(rows, inverse_sds, strict=True)]
        sds = concatenate(total([row.dot(unit)]) for row, unit in zip(rows, unit_rows, strict=True))
        return sds, concatenate(1.0 if a is b else a.dot(b) for a in unit_rows for b in unit_rows)

    def to_natural(self, sd: Floats, cor: Floats) -> tuple[Floats, Floats]:
        """Return the same for (terms, samples) and (terms, terms, samples)."""
        return _mixed(self.mixing, sd, cor)

    def to_centred(self, sd: Floats, cor: Floats) -> tuple[Floats, Floats]:
        return _mixed(np.linalg.inv(self.mixing), sd, cor)


def _unit(term: Column, sd: float, is_base: bool) -> float:
    """A lower power no longer has to make up for the higher ones."""
    return 1 / sd if is_base and sd else term.unit


def _mixed(mixing: Floats, sd: Floats, cor: Floats) -> tuple[Floats, Floats]:
    scaled = mixing[:, :, None] * sd.astype(float)
    covariance = np.einsum("ijs,jks,lks->ils", scaled, cor.astype(float), scaled)
    sd = np.sqrt(np.einsum("iis->is", covariance).clip(min=np.finfo(float).tiny))
    return sd, (covariance / sd / sd[:, None]).clip(-1, 1)
