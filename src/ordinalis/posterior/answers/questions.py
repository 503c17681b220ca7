"""What is asked of a distribution of answers: its levels, a range, its mean or its quantiles."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest
from numbers import Real
from typing import Any

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.errors import DataError, OrdinalisError
from ordinalis.io.levels.meaning import is_recoded
from ordinalis.io.levels.scales import Scale
from ordinalis.io.values import as_list, fold, listing, number_of, numbered, text_of
from ordinalis.model.encoding import Encoding
from ordinalis.posterior.core.latent import Latent
from ordinalis.posterior.wording import counts_down, level_name

_OPTIONS = ("of", "at_least", "at_most", "quantile")
PAIRWISE = {"superiority": "P(A > B) + P(A = B) / 2", "higher": "P(A > B)"}  # values of `of`


@dataclass(frozen=True)
class Question:
    """Some quantities of one kind. With none, it asks for the probability of each level."""

    of: str | None = None
    ranges: tuple[tuple[str | None, str | None], ...] = ()  # lowest and highest level; None if open
    quantiles: tuple[float, ...] = ()

    @classmethod
    def asked(cls, options: Mapping[str, Any], choices: tuple[str, ...]) -> "Question":
        """Check the options of a prediction or contrast. `choices` are the values of `of`."""
        if unknown := [name for name in options if name not in _OPTIONS]:
            raise OrdinalisError(
                f"There is no option {listing(unknown)}. To ask for something other than each "
                f"level's probability, use {listing(_OPTIONS)}."
            )
        of, at_least, at_most, quantile = map(options.get, _OPTIONS)
        if of is not None and (not isinstance(of, str) or of not in choices):
            raise OrdinalisError(f"of must be one of {listing(choices)}, not {of!r}.")
        is_range = at_least is not None or at_most is not None
        if (of is not None) + is_range + (quantile is not None) > 1:
            raise OrdinalisError("Ask for one thing at a time: of, quantile, or at_least/at_most.")
        lows, highs = ([text_of(v) for v in as_list(ends)] for ends in (at_least, at_most))
        quantiles = as_list(quantile)
        if (is_range and not lows + highs) or (quantile is not None and not quantiles):
            raise OrdinalisError("Give at least one value in at_least, at_most or quantile.")
        if lows and highs and len(lows) != len(highs):
            raise OrdinalisError("Together, at_least and at_most need equally many levels.")
        for share in quantiles:
            if not (isinstance(share, Real) and 0 < float(share) < 1):
                raise OrdinalisError(f"quantile must lie between 0 and 1, as 0.5 does: {share!r}.")
        ends = zip_longest(lows, highs)
        return cls(of, tuple(dict.fromkeys(ends)), tuple(dict.fromkeys(map(float, quantiles))))

    @property
    def by_level(self) -> bool:
        return not (self.of or self.ranges or self.quantiles)

    @property
    def dimension(self) -> str:
        return "level" if self.by_level else "quantity"

    def labels(self, encoding: Encoding) -> tuple[str, ...]:
        """Return the name of each quantity."""
        scale, *others = dict.fromkeys(encoding.scales)
        # Where "at least 2" would mean 2, 1 and 0, or could be taken for the file's codes.
        if (counts_down(scale) or is_recoded(scale)) and not others:
            names = [_named_span(scale, *_places(scale, *ends)) for ends in self.ranges]
            origin = f", counted from {scale.labels[0]}"
        else:
            words = {(True, False): "at least {}", (False, True): "at most {1}"}
            names = [
                words.get((low is not None, high is not None), "{} to {}").format(low, high)
                for low, high in self.ranges
            ]
            origin = ""
        if len(set(names)) < len(names):
            raise OrdinalisError(f"The same levels are asked for twice: {listing(names)}.")
        names += [f"quantile {share!r}{origin}" for share in self.quantiles]
        return (self.of,) if self.of else tuple(names) or encoding.levels

    def scores(self, scale: Scale) -> list[Floats]:
        """Return a number for each level, for each quantity that is the mean of such numbers."""
        if self.of == "mean":
            return [np.array(scale.scores)]
        scores: list[Floats] = []
        for low, high in self.ranges:
            first, last = _places(scale, low, high)
            scores.append(np.zeros(len(scale.labels)))
            scores[-1][first : last + 1] = 1
        return scores

    def quantiles_of_rows(self, latent: Latent, scale: Scale) -> Floats:
        """Return (rows, quantiles, draws)."""
        levels = np.stack([latent.level_at(share) for share in self.quantiles], axis=1)
        return np.array(scale.scores)[levels]

    def of_shares(self, shares: Floats, scale: Scale) -> Floats:
        """Return (quantities, draws), given the probabilities of levels as (levels, draws)."""
        if self.quantiles:
            below = shares[:-1].cumsum(axis=0)
            return np.array(scale.scores)[[(below < share).sum(axis=0) for share in self.quantiles]]
        return shares if self.by_level else np.array(self.scores(scale)) @ shares


def chance_higher(first: Floats, second: Floats) -> Floats:
    """Return P(A > B) for independent answers, whose shares run along the first axis."""
    return (first[1:] * second[:-1].cumsum(axis=0)).sum(axis=0)


def _places(scale: Scale, low: str | None, high: str | None) -> tuple[int, int]:
    """Return the positions of the first and the last level of a range."""
    first = 0 if low is None else _place(scale, low, upwards=True)
    last = len(scale.labels) - 1 if high is None else _place(scale, high, upwards=False)
    if first > last:
        raise DataError(
            f"No answer is at least {low} and at most {high}. From lowest to highest, the "
            f"levels are {listing(scale.labels)}."
        )
    return first, last


def _named_span(scale: Scale, first: int, last: int) -> str:
    if first == last:
        return f"score {level_name(scale, first)}"
    return f"scores {level_name(scale, last)} to {level_name(scale, first)}"


def _place(scale: Scale, text: str, *, upwards: bool) -> int:
    """Find a level by its label, words or number. Between numeric levels, take the next one."""
    if text in scale.labels:
        return scale.labels.index(text)
    number = number_of(text)
    if number in scale.scores:
        return scale.scores.index(number)
    found = [
        position
        for position, label in enumerate(scale.labels)
        if text and fold(text) in (fold(label), (numbered(label) or (0, ""))[1])
    ]
    if len(found) == 1:
        return found[0]
    is_numeric = tuple(map(number_of, scale.labels)) == scale.scores
    if number is not None and is_numeric and scale.scores[0] < number < scale.scores[-1]:
        return int(np.searchsorted(scale.scores, number)) - (not upwards)
    raise DataError(
        f"The answer has no level {text!r}. From lowest to highest, its levels are "
        f"{listing(scale.labels)}."
    )
