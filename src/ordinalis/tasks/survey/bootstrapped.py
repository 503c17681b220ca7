"""A whole survey by the bootstrap: every item in every breakdown."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ordinalis.advice import argument
from ordinalis.arrays import Floats
from ordinalis.errors import OrdinalisError
from ordinalis.inference.samples import Samples
from ordinalis.inference.sampling import Progress
from ordinalis.model.variables import Variable
from ordinalis.posterior.diagnostics import diagnose
from ordinalis.posterior.draws import Draws
from ordinalis.regression.result import Fit
from ordinalis.tasks.survey.accounts import bootstrap_account
from ordinalis.tasks.survey.blocks import Block, Pair, against
from ordinalis.tasks.survey.bootstrap import Bootstrap, ItemPosterior
from ordinalis.tasks.survey.item_fits import METHOD, LazyFits, bootstrap_fit
from ordinalis.tasks.survey.responses import Responses
from ordinalis.tasks.survey.settings import Settings
from ordinalis.tasks.survey.view import SurveyView


@dataclass(frozen=True)
class Bootstrapped:
    """The summaries of a survey. Its draws are not kept, since the seed gives them again."""

    responses: Responses
    settings: Settings
    blocks: Sequence[Block]
    account: Mapping[str, Sequence[str]]
    checked: Draws  # of each item's top box in its first group: enough to judge the run's length

    @classmethod
    def run(
        cls, responses: Responses, settings: Settings, threads: int, progress: Progress
    ) -> "Bootstrapped":
        """Summarise the items, several at a time."""
        bootstrap, items = Bootstrap(responses, settings), [item.name for item in responses.items]
        blocks, notes, boxes = [], {}, []
        pool = ThreadPoolExecutor(min(threads, len(items)))
        try:
            done = pool.map(partial(_summarise_item, bootstrap), range(len(items)))
            for item, (own, remarks, box) in zip(items, done, strict=True):
                blocks += own
                notes[item] = remarks
                boxes.append(box.reshape(settings.chains, settings.draws))
                progress("Estimating", len(boxes), len(items))
        finally:
            pool.shutdown(cancel_futures=True)
        variables = (Variable("top_box", ("item",), (tuple(items),)),)
        samples = Samples({"top_box": np.array(boxes)}, METHOD, settings.seed, 0)
        diagnosis = diagnose(variables, samples, threads, ["top_box"])
        checked = Draws(variables, samples, diagnosis, settings.interval)
        return cls(responses, settings, blocks, bootstrap_account(bootstrap, notes), checked)

    @cached_property
    def view(self) -> SurveyView:
        """The results, arranged for reading."""
        responses = self.responses
        return SurveyView(
            items=responses.items,
            blocks=self.blocks,
            by=tuple(grouping.name for grouping in responses.by),
            has_total=responses.has_total,
            wave=responses.wave.name if responses.wave else None,
            waves=responses.wave.labels if responses.wave else (),
            is_weighted=bool(responses.design.columns.names),
            account=self.account,
            draws=(self.checked,),
            diagnosis=self.checked.diagnosis,
        )

    @property
    def fits(self) -> Mapping[str, Fit]:
        """Each item's fit."""
        if self.view.is_weighted:
            raise OrdinalisError(
                f"A survey with {argument('survey_weights')}, {argument('strata')} or "
                f"{argument('clusters')} has no fit for each item: a fit's likelihood, LOO and "
                "checks would take the answers to be independent and equally weighted. Use "
                "`table` and `compare`."
            )
        bootstrap = Bootstrap(self.responses, self.settings)
        return LazyFits([item.name for item in self.view.items], partial(bootstrap_fit, bootstrap))

    def compare(self, a: str, b: str, by: str | None, interval: float) -> Iterator[Block]:
        """Yield the differences of two groups, in one column of `by` or in any that has both."""
        bootstrap = Bootstrap(self.responses, self.settings)
        breakdowns = [
            each
            for each in self.responses.breakdowns()
            if by in (None, each.by) and {a, b} <= set(each.grouping.labels)
        ]
        for number in range(len(self.responses.items)):
            for posterior in (p for each in breakdowns for p in bootstrap.posteriors(number, each)):
                if a in (groups := posterior.groups) and b in groups:
                    pair = groups.index(a), groups.index(b)
                    yield posterior.block([pair], interval, only_pairs=True)


def _summarise_item(bootstrap: Bootstrap, number: int) -> tuple[list[Block], list[str], Floats]:
    """Return an item's blocks, its notes, and the draws that are checked."""
    blocks, notes, box = list[Block](), list[str](), np.empty(0)
    for breakdown in bootstrap.responses.breakdowns():
        for posterior in bootstrap.posteriors(number, breakdown):
            if not blocks:
                row = [name for name, _ in posterior.prior.measures.names].index("top_box")
                box = next(posterior.draws([0]))[1].measures[row].copy()
            pairs = _pairs(posterior, bootstrap.settings.reference)
            blocks.append(posterior.block(pairs, bootstrap.settings.interval))
            notes += posterior.notes
    return blocks, notes, box


def _pairs(posterior: ItemPosterior, reference: str | None) -> list[Pair]:
    """Compare each group with the reference, or by default each wave with the one before."""
    if posterior.breakdown.segment is not None and reference is None:
        return [(wave, wave - 1) for wave in range(1, len(posterior.groups))]
    return against(reference, posterior.groups)
