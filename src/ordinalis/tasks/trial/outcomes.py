"""Which outcomes are the better ones, and what each is worth."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arguments import require_choice
from ordinalis.arrays import Bools, Floats
from ordinalis.errors import DataError
from ordinalis.io.levels.answers import Answers, read_answers
from ordinalis.io.levels.meaning import is_recoded
from ordinalis.io.levels.scales import Scale
from ordinalis.io.values import as_list, listing, text_of
from ordinalis.posterior.wording import counts_down


@dataclass(frozen=True)
class OutcomeScale:
    """The levels from worst to best, as every model of a trial has them."""

    scale: Scale
    is_reversed: bool  # against the order in which they were read

    @classmethod
    def of(cls, read: Scale, better: str | None) -> "OutcomeScale":
        """Orient a scale. `better` speaks of the levels' own numbers, where they have any."""
        if better is not None:
            require_choice("better", better, ("higher", "lower"))
        if better is not None and is_recoded(read):
            raise DataError(
                f"The outcome's codes run against its wording ({listing(read.labels)}), so "
                f"{argument('better')} could mean either end. Leave it out, and "
                f"{read.labels[-1]!r} is the best. For another order, give {argument('levels')} "
                "from worst to best."
            )
        if counts_down(read):
            if better == "higher":
                raise DataError(
                    f"The levels count down ({listing(read.labels)}), so {argument('better')} as "
                    f"higher could mean either end. Pass {argument('levels')} from the lowest "
                    "number to the highest."
                )
            return cls(read, False)
        if better != "lower":
            return cls(read, False)
        return cls(replace(read, labels=read.labels[::-1], scores=read.scores[::-1]), True)

    def oriented(self, answers: Answers) -> Answers:
        """Return answers that were read on the original scale, with -1 where there is none."""
        low, high, top = answers.low, answers.high, len(self.scale.labels) - 1
        if self.is_reversed:
            low, high = top - high, top - low
        low, high = np.where(answers.low < 0, -1, [low, high]).astype(np.int64)
        return Answers(self.scale, low, high)

    def absorbing(self, states: Any) -> Bools:
        """Return which levels are among the states that end a patient's record."""
        chosen = np.zeros(len(self.scale.labels), dtype=bool)
        chosen[[level_place(self.scale, state, "absorbing") for state in as_list(states)]] = True
        if chosen.all():
            raise DataError(
                f"Every level is {argument('absorbing')}, so no patient could ever change."
            )
        return chosen

    def utilities(self, given: Any) -> Floats | None:
        """Return each level's utility, from a dict by level or a list from lowest to highest."""
        if given is None:
            return None
        labels = self.scale.labels
        if isinstance(given, Mapping | pd.Series):
            known = {level_place(self.scale, key, "utilities"): u for key, u in given.items()}
            given = [known[place] for place in sorted(known)]
        elif self.is_reversed:
            given = as_list(given)[::-1]
        values: Floats = pd.to_numeric(pd.Series(as_list(given)), errors="coerce").to_numpy(float)
        if len(values) != len(labels) or not np.isfinite(values).all():
            raise DataError(
                f"{argument('utilities')} must give a number for each of the {len(labels)} levels: "
                f"{listing(labels[::-1] if self.is_reversed else labels)}."
            )
        if values[-1] <= values[0]:
            raise DataError(
                f"{argument('utilities')} gives the best level ({labels[-1]}) {values[-1]:g} and "
                f"the worst ({labels[0]}) {values[0]:g}. List them from the lowest level to the "
                f"highest, and check {argument('better')}."
            )
        return values


def level_place(scale: Scale, value: Any, role: str) -> int:
    """Return the position of the one level that an argument names."""
    try:
        found = read_answers(pd.Series([value], dtype=object), scale=scale)
    except DataError:
        found = None
    if found is None or not 0 <= found.low[0] == found.high[0]:
        raise DataError(
            f"{argument(role)} names {text_of(value)!r}, which is not a level of the outcome: "
            f"{listing(scale.labels)}. If no patient reached it, list every level in "
            f"{argument('levels')}."
        )
    return int(found.low[0])
