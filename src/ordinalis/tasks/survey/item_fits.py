"""Each item as the ordinal model `item ~ 1`, with separate cuts for each group."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.inference.samples import Samples
from ordinalis.io.reduction.cells import Cells, group_rows
from ordinalis.model.cuts.free import FreeCuts
from ordinalis.model.cuts.placing import separated
from ordinalis.model.cuts.separate import SeparateCuts
from ordinalis.model.design import Design, design_from_cells
from ordinalis.model.priors.induced_dirichlet import InducedDirichlet
from ordinalis.model.spec import ModelSpec
from ordinalis.posterior.diagnostics import diagnose
from ordinalis.posterior.draws import Draws
from ordinalis.regression.result import Fit
from ordinalis.tasks.survey.bootstrap import Bootstrap
from ordinalis.tasks.survey.responses import Grouping, Responses
from ordinalis.tasks.survey.share_priors import shared_out
from ordinalis.words import quote

METHOD = "Bayesian bootstrap"


def item_cells(responses: Responses, number: int, grouping: Grouping) -> Cells:
    """Return how often each group gave each answer to one item."""
    item, answer = responses.items[number], responses.answers[number]
    rows = np.flatnonzero((answer >= 0) & (grouping.group >= 0))
    cell, example = group_rows([answer[rows], grouping.group[rows]])
    groups = pd.Categorical.from_codes(grouping.group[rows[example]], list(grouping.labels))
    groups = groups.remove_unused_categories().as_ordered()
    table = pd.DataFrame({grouping.name: groups} if grouping.name else {}, range(len(example)))
    levels = [(level, level) for level in range(len(item.scale.labels))]
    low, high = np.array([*levels, *item.ranges])[answer[rows[example]]].T.copy()
    count = np.bincount(cell, responses.count[rows]).astype(float)
    scales = (item.scale,) * len(groups.categories)
    asked = {} if item.text == item.name else {item.name: item.text}
    return Cells(
        table, low, high, count, scales, responses.rows_read, item.dropped, questions=asked
    )


def item_design(responses: Responses, number: int, grouping: Grouping, **model: Any) -> Design:
    """Return one item's model with its data. `model` holds the `link` and the `priors`."""
    cuts = SeparateCuts(grouping.name) if grouping.name else FreeCuts()
    spec = ModelSpec(f"{quote(responses.items[number].name)} ~ 1", cuts=cuts, **model)
    return design_from_cells(spec, item_cells(responses, number, grouping))


def bootstrap_fit(bootstrap: Bootstrap, number: int) -> Fit:
    """Return an item's draws as a fit, under the Dirichlet prior of its levels."""
    settings, breakdowns = bootstrap.settings, list(bootstrap.responses.breakdowns())
    breakdown = next((each for each in breakdowns if each.grouping.name), breakdowns[0])
    posterior = bootstrap.posteriors(number, breakdown)[0]
    alpha = posterior.prior.alpha
    cut = InducedDirichlet(alpha.tolist() if np.ptp(alpha) else float(alpha[0]))
    options = {"link": settings.link, "priors": {"cut": cut}}
    design = item_design(bootstrap.responses, number, breakdown.grouping, **options)
    rng, shares = np.random.default_rng([settings.seed, 4]), []
    for drawn in posterior.tallies.draws(range(len(posterior.groups))):
        prior = rng.standard_gamma(alpha[:, None], (len(alpha), settings.total_draws)).clip(1e-200)
        whole = np.maximum(shared_out(drawn, posterior.covers, prior), 0) + prior
        shares.append(whole / whole.sum(axis=0))
    cuts = separated(design.encoding.cuts.family.cuts_of_log_shares(np.log(shares)))
    found, run = {"cut": cuts, "baseline": np.array(shares)}, (settings.chains, settings.draws)
    values = {each.name: found[each.name].reshape(*each.shape, *run) for each in design.variables}
    samples = Samples(values, METHOD, settings.seed, 0)
    draws = Draws(design.variables, samples, diagnose(design.variables, samples, 1, ["cut"]))
    return Fit(design, draws.with_interval(settings.interval), posterior.notes)


class LazyFits(Mapping[str, Fit]):
    """Each item's fit, made when it is asked for: the draws of all may not fit in memory."""

    def __init__(self, items: Sequence[str], make: Callable[[int], Fit]) -> None:
        self._numbers, self._make = {item: number for number, item in enumerate(items)}, make

    def __getitem__(self, item: str) -> Fit:
        return self._make(self._numbers[item])

    def __contains__(self, item: object) -> bool:
        return item in self._numbers

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)

    def __repr__(self) -> str:
        return f"<fits of {list(self)}>"
