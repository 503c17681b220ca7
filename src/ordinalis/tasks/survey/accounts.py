"""How a survey was read and analysed, in words."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ordinalis.io.reduction.cells import Cells
from ordinalis.io.reduction.sample import effective_size
from ordinalis.io.survey_design import size_line
from ordinalis.model.priors.induced_dirichlet import InducedDirichlet
from ordinalis.report.text import format_rows
from ordinalis.tasks.survey.bootstrap import Bootstrap
from ordinalis.tasks.survey.item_fits import item_cells
from ordinalis.tasks.survey.view import merged, named
from ordinalis.words import listed

_DEFAULT_PRIOR = [
    "one answer in each group for its intervals, and a tenth of one for its estimates"
]


def data_lines(cells: Mapping[str, Cells]) -> list[str]:
    """Return the rows that were used and dropped, once for the items that are alike in that."""
    lines = {
        item: ["; ".join(format_rows(own)).replace(f": {item} is ", ": the answer is ")]
        for item, own in cells.items()
    }
    return merged(lines)


def bootstrap_account(
    bootstrap: Bootstrap, notes: Mapping[str, Sequence[str]]
) -> dict[str, list[str]]:
    """Return the lines of `SurveyView.account`."""
    responses, alpha = bootstrap.responses, bootstrap.settings.concentrations
    items = [item.name for item in responses.items]
    model = ["each item has its own shares"]
    if groupings := [each.name for each in (*responses.by, responses.wave) if each]:
        model[0] += f" in each {listed(groupings, most=8)}"
    if paired := [item for number, item in enumerate(items) if bootstrap.is_paired(number)]:
        model.append(
            f"the answers of each {responses.respondent} paired, in {named(paired, items)}"
        )
    first = next(responses.breakdowns()).grouping
    cells = {item: item_cells(responses, number, first) for number, item in enumerate(items)}
    given = alpha and [f"cut ~ {InducedDirichlet(alpha if len(alpha) > 1 else alpha[0])}"]
    return {
        "Model": model,
        "Data": data_lines(cells),
        **({"Sample": list(_sample(bootstrap))} if responses.design.columns.names else {}),
        "Priors": given or _DEFAULT_PRIOR,
        "Notes": [*responses.notes, *merged(notes)],
    }


def _sample(bootstrap: Bootstrap) -> Iterator[str]:
    responses = bootstrap.responses
    design, columns = responses.design, responses.design.columns
    yield columns.describe(design.stratum, design.cluster)
    answers, effective = np.transpose(
        list(map(bootstrap.overall_size, range(len(responses.items))))
    )
    effects = answers / effective
    line = size_line(np.median(answers), np.median(effects))
    if np.ptp(effects) >= 0.01:
        line += f" (the median item; from {effects.min():.2f} to {effects.max():.2f})"
    yield line
    count = responses.count * (design.weight > 0)
    kish = effective_size(count @ design.weight, count @ design.weight**2)
    yield from columns.of_weights_alone(count.sum(), kish)
