"""A survey made of one sampled fit for each item, as a prior that is not a Dirichlet needs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ordinalis.posterior.diagnosis import Diagnosis, joint_diagnosis
from ordinalis.regression.result import Fit
from ordinalis.report.text import prior_lines
from ordinalis.tasks.survey.accounts import data_lines
from ordinalis.tasks.survey.blocks import Block, Pair, against, summarise
from ordinalis.tasks.survey.measures import basic_measures
from ordinalis.tasks.survey.responses import EVERYONE, Item
from ordinalis.tasks.survey.share_priors import GroupDraws
from ordinalis.tasks.survey.view import SurveyView, merged, named


@dataclass(frozen=True)
class Fitted:
    """The fits of `item ~ 1`, perhaps with separate cuts for each group."""

    fits: Mapping[str, Fit]
    top: int | None
    reference: str | None
    notes: tuple[str, ...]  # on how the file was read

    @property
    def _by(self) -> str | None:
        return next(iter(self.fits.values())).design.spec.cuts.group_column

    @cached_property
    def view(self) -> SurveyView:
        """The results, arranged for reading."""
        cells = {item: fit.design.cells for item, fit in self.fits.items()}
        notes = [f"{item}: {note}" for item, fit in self.fits.items() for note in fit.notes]
        account = {
            "Model": list(self._model()),
            "Data": data_lines(cells),
            "Priors": merged({item: prior_lines(fit.design) for item, fit in self.fits.items()}),
            "Notes": [*self.notes, *notes],
        }
        return SurveyView(
            items=[
                Item(item, own.questions.get(item, item), own.scales[0])
                for item, own in cells.items()
            ],
            blocks=[
                self._block(item, against(self.reference, self._groups(item)), fit.draws.interval)
                for item, fit in self.fits.items()
            ],
            by=(self._by,) if self._by else (),
            has_total=not self._by,
            wave=None,
            waves=(),
            is_weighted=False,
            account=account,
            draws=tuple(
                {fit.draws.samples.method: fit.draws for fit in self.fits.values()}.values()
            ),
            diagnosis=self._diagnosis(),
        )

    def compare(self, a: str, b: str, by: str | None, interval: float) -> Iterator[Block]:
        """Yield the differences of two groups."""
        for item in self.fits if by in (None, self._by) else ():
            if a in (groups := self._groups(item)) and b in groups:
                yield self._block(item, [(groups.index(a), groups.index(b))], interval)

    def _groups(self, item: str) -> tuple[str, ...]:
        table = self.fits[item].design.cells.table
        return tuple(table[self._by].cat.categories) if self._by else (EVERYONE,)

    def _block(self, item: str, pairs: list[Pair], interval: float) -> Block:
        fit, groups = self.fits[item], self._groups(item)
        cells = fit.design.cells
        measures, levels = basic_measures(cells.scales[0], self.top), len(cells.scales[0].labels)
        # An answer that is known only as a range is spread evenly over it.
        covers = (cells.low[:, None] <= range(levels)) & (range(levels) <= cells.high[:, None])
        group = cells.table[self._by].cat.codes if self._by else np.zeros(len(covers), int)
        counts = np.zeros((len(groups), levels))
        np.add.at(counts, group, covers * (cells.count / covers.sum(axis=1))[:, None])
        answers = counts.sum(axis=1, keepdims=True)

        drawn = fit.predict_draws({self._by or "": list(groups)}, "population").to_numpy()
        shares = np.moveaxis(drawn.reshape(-1, len(groups), levels), 0, -1)
        order = dict.fromkeys([*(versus for _, versus in pairs), *range(len(groups))])
        draws = ((k, GroupDraws(measures.values @ shares[k], shares[k])) for k in order)
        numbers = summarise(draws, counts / answers, measures, pairs, interval)
        names = item, self._by, None, groups, measures.names, measures.orderings
        return Block(*names, tuple(pairs), np.c_[answers, answers], *numbers)

    def _model(self) -> Iterator[str]:
        designs = {item: fit.design for item, fit in self.fits.items()}
        groups = f", separate cuts for each {self._by}" if self._by else ""
        link = next(iter(designs.values())).spec.link
        yield f"one for each item: cumulative family, {link} link{groups}"
        # The fits in a format 1 file may name the respondents too.
        others = {item: set(design.cells.table) - {self._by} for item, design in designs.items()}
        if paired := [item for item in designs if others[item]]:
            (respondent,) = others[paired[0]]
            how = f"the answers of each {respondent} paired"
            if respondent in designs[paired[0]].spec.groups:
                how = f"an effect of each {respondent}, averaged over"
            yield f"{how}, in {named(paired, list(designs))}"

    def _diagnosis(self) -> Diagnosis:
        return joint_diagnosis({item: fit.diagnose() for item, fit in self.fits.items()})
