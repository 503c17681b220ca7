"""Key drivers: how far each predictor moves the answer, on one scale and largest first."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats
from ordinalis.errors import OrdinalisError
from ordinalis.io.levels.scales import Scale
from ordinalis.io.values import text_of
from ordinalis.model.design import Design
from ordinalis.posterior.answering import Answering
from ordinalis.posterior.answers.comparisons import ordered_values, quantiles_of, value_names
from ordinalis.posterior.answers.headlines import Headlines
from ordinalis.posterior.answers.predictions import ESTIMATES
from ordinalis.posterior.answers.questions import Question
from ordinalis.posterior.answers.strata import split_answers
from ordinalis.posterior.answers.tables import with_notes
from ordinalis.posterior.core.quantiles import mean_and_interval
from ordinalis.posterior.wording import level_span
from ordinalis.words import listed

_LANDMARKS = [0.1, 0.25, 0.5, 0.75, 0.9]  # quantiles of a number, or of ordered levels
# A rare category is often the highest or the lowest by chance alone.
_RARE = 0.25  # of an equal share of the answers
_MOST_CATEGORIES = 12
_ROWS = 600  # over both values: sorted by height, that many stand well for any number


@dataclass(frozen=True)
class Drivers:
    """A line for each predictor. `quantity` is what they change, such as "mean rating"."""

    table: pd.DataFrame
    quantity: str
    is_share: bool


def key_drivers(
    fitted: Answering, interval: float, proportional: bool | None = None, **options: Any
) -> Drivers:
    """Compare, for each predictor, the usual values that give the highest and lowest answers."""
    design, question = fitted.design, Question.asked(options or {"of": "mean"}, ("mean",))
    strata = split_answers(design)
    found = Headlines(design, fitted.draws, strata, int(strata.largest(1)[0]), most_rows=_ROWS)
    if len(scores := question.scores(found.bands.scale)) != 1:
        raise OrdinalisError("Drivers are of the mean, or of one range such as at_least=4.")
    lines, notes, unfixed = {}, list[str](), list[str]()
    for column in design.spec.predictors:
        if len(values := _usual_values(design, found, column)) < 2:
            continue
        # One effect at every cut may get a share badly wrong, but a mean only if clearly broken.
        is_safe = proportional is None and question.of and column not in fitted.contradicted
        basis = fitted.basis(column, values, True if is_safe else proportional)
        if len(values) > 2:
            means = found.at(column, values, scores[0], basis.model).mean(axis=1)
            ends = sorted([means.argmin(), len(values) - 1 - means[::-1].argmax()])
            values = [values[k] for k in ends]
        low, high = found.at(column, values, scores[0], basis.model)
        estimates = mean_and_interval(high - low, interval=interval)
        lines[column] = *value_names(design, column, values), *estimates, np.mean(high > low)
        notes += basis.notes if basis.model is not fitted else ()
        if fitted.has_unfixed_rows:
            unfixed += [column] * any(
                fitted.unfixed(r).any() for r in found.rows_at(column, values)
            )
    if not lines:
        raise OrdinalisError(
            "The model has no predictors to rank. To compare groups, use contrast."
        )

    quantity = _quantity(design, found.bands.scale, scores[0], is_share=not question.of)
    scope = f" On the scale of {found.bands.name}." if found.bands.name else ""
    notes.insert(
        0,
        f"Each line is the change in the {quantity} when that one predictor goes from the one "
        f"value to the other, with the others as they are in the data.{scope}",
    )
    if groups := [name for name in design.spec.groups if name not in design.spec.predictors]:
        notes.append(f"Groups are not ranked: for {listed(groups)}, use contrast.")
    if unfixed:
        notes.append(f"The data do not fix the effects of {listed(unfixed)}, so the prior decides.")
    columns = ["from", "to", *ESTIMATES, "p_positive"]
    table = pd.DataFrame(
        lines.values(), pd.Index(_names(design, list(lines)), name="driver"), columns
    )
    table = table.sort_values("mean", key=np.abs, ascending=False, kind="stable")
    return Drivers(with_notes(table, notes), quantity, not question.of)


def _usual_values(design: Design, found: Headlines, column: str) -> list[Any]:
    """Return the values of a column to choose two from: in its order, and none of them rare."""
    cells, labels = design.cells, ordered_values(design, column)
    if labels is None:
        values = dict.fromkeys(quantiles_of(design, column, _LANDMARKS))
        return list(
            values if len(values) > 1 else dict.fromkeys(quantiles_of(design, column, [0, 1]))
        )
    counts = pd.Series(cells.count).groupby(cells.table[column].map(text_of).astype(object)).sum()
    present = found.present(column)
    counts = counts[[label for label in labels if label in present]]
    if column in design.encoding.location.ordered_columns:
        ranks = np.quantile(range(len(counts)), _LANDMARKS, weights=counts, method="inverted_cdf")
        if len(ranks := np.unique(ranks)) > 1:
            return list(counts.index[ranks])
    usual = max(2, int((counts >= _RARE * counts.mean()).sum()))
    chosen = counts.nlargest(min(usual, _MOST_CATEGORIES)).index
    return [label for label in counts.index if label in chosen]


def _names(design: Design, columns: list[str]) -> list[str]:
    """Return each column's question where the file has one of its own, and otherwise its name."""
    texts = [design.cells.questions.get(column, column) for column in columns]
    return [t if texts.count(t) == 1 else c for c, t in zip(columns, texts, strict=True)]


def _quantity(design: Design, scale: Scale, score: Floats, *, is_share: bool) -> str:
    if not is_share:
        return f"mean {design.spec.answer}"
    first, last = np.flatnonzero(score)[[0, -1]]
    return f"share whose {design.spec.answer} is {level_span(scale, first, last)}"
