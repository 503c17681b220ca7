"""Answers simulated for a design's own rows: as cells, as a table, or as prior predictions."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ordinalis.arrays import Ints
from ordinalis.inference.samples import Samples
from ordinalis.io.reduction.cells import Cells
from ordinalis.io.values import number_of, text_of
from ordinalis.model.design import Design
from ordinalis.model.tables import Values
from ordinalis.model.variables import Variable, require_memory
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.cell_tables import merged_cells
from ordinalis.posterior.core.latent import Latent
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.diagnosis import Diagnosis
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.fitting import Plan
from ordinalis.posterior.simulating.assumed import SIMULATED_ANSWERS, read_parameters, with_effects
from ordinalis.posterior.simulating.prior_draws import draw_prior

if TYPE_CHECKING:
    import xarray as xr

_ONE_BY_ONE = 4  # up to this count, drawing each answer is quicker than a multinomial


class Answers(NamedTuple):
    """Simulated answers, as flat arrays. A cell and a level may appear together more than once."""

    cell: Ints
    sample: Ints
    level: Ints  # within the cell's own scale
    times: Ints


def simulated_answers(design: Design, values: Values, seed: int) -> Iterator[Answers]:
    """Yield as many answers as each cell holds, for each sample, in blocks that share a scale."""
    cases = Cases(Parameters(design.encoding, values, seed), design.rows)
    people = design.cells.people

    def work(rows: Ints, latent: Latent) -> list[Answers]:
        rng = np.random.default_rng([seed, rows[0]])
        count = people[rows].astype(np.int64)
        if count.max() > _ONE_BY_ONE:
            shares = latent.probabilities().mT
            drawn = rng.multinomial(count[:, None], shares / shares.sum(axis=2, keepdims=True))
            row, sample, level = np.nonzero(drawn)
            return [Answers(rows[row], sample, level, drawn[row, sample, level])]
        parts = []
        for done in range(count.max()):
            levels = latent.simulate(rng)[count > done]
            row, sample = np.indices(levels.shape).reshape(2, -1)
            parts.append(
                Answers(rows[count > done][row], sample, levels.ravel(), np.ones_like(row))
            )
        return parts

    # Sorted by count, few blocks mix the two ways of drawing.
    for _, parts in cases.map(work, np.argsort(people, kind="stable")):
        yield from parts


def simulated_cells(design: Design, values: Values, seed: int, *, ranges: bool = False) -> Cells:
    """Return the design's cells with new answers, given one sample of the parameters.

    With `ranges`, a row that held a range holds it again if its new answer falls within it. The
    row fixes which levels are told apart before its answer is drawn, so that says nothing more.
    """
    design.require_simple_sample("Simulating a study", "Build the model without them.")
    parts = zip(*simulated_answers(design, values, seed), strict=True)
    cell, _, level, count = map(np.concatenate, parts)
    low, high = design.cells.low[cell], design.cells.high[cell]
    hidden = ranges & (low <= level) & (level <= high)
    low, high = np.where(hidden, low, level), np.where(hidden, high, level)
    return merged_cells(design.cells, cell, low, high, count)


def prior_predictive(design: Design, draws: int, seed: int | None) -> "xr.Dataset":
    """Return one chain of prior draws, with the `answers` that each puts at each level."""
    plan, encoding = Plan.of(1, draws, seed, 1), design.encoding
    require_memory(design.variables, 1, plan.draws)
    values = draw_prior(design, plan.draws, plan.seed)
    totals: Any = np.zeros((len(encoding.levels), plan.draws), dtype=np.int64)
    for part in simulated_answers(design, values, _next_seed(plan.seed)):
        positions = encoding.level_positions(design.cut_group[part.cell[0]])
        np.add.at(totals.ravel(), positions[part.level] * plan.draws + part.sample, part.times)
    values[SIMULATED_ANSWERS] = totals
    variables = (*design.variables, Variable(SIMULATED_ANSWERS, ("level",), (encoding.levels,)))
    samples = Samples({name: a[..., None, :] for name, a in values.items()}, "prior", plan.seed, 0)
    return Draws(variables, samples, Diagnosis((), 0, np.nan, np.nan, {})).posterior


def simulate_table(design: Design, parameters: Any, seed: int | None) -> pd.DataFrame:
    """Return the model's columns with simulated answers, sorted by the predictors."""
    spec, seed = design.spec, Plan.of(1, 1, seed, 1).seed
    values = with_effects(design, read_parameters(design, parameters), np.random.default_rng(seed))
    cells = simulated_cells(design, values, _next_seed(seed))
    table = cells.table.copy()
    for name in set(table) - set(spec.predictors):
        table[name] = _numbers_if_whole(table[name])
    table.insert(0, spec.answer, _labelled_answers(design, cells))
    columns = list(cells.table)
    if spec.weights:
        table[spec.weights] = cells.count.astype(np.int64)
    else:
        # Shuffled, or rows with the same predictors would come in the order of their answers.
        rows = np.repeat(np.arange(len(table)), cells.count.astype(np.int64))
        table = table.take(np.random.default_rng([seed, 2]).permutation(rows))
    return table.sort_values(columns, kind="stable").reset_index(drop=True)


def _next_seed(seed: int) -> int:
    """Return the seed of a second stream, which shares no numbers with the first."""
    return int(np.random.SeedSequence(seed).spawn(1)[0].generate_state(1)[0])


def _as_numbers(labels: Any) -> Any:
    """Return labels as the numbers that they spell, or None if any would then read otherwise."""
    numbers = [number_of(label) for label in labels]
    if any(n is None or text_of(n) != label for n, label in zip(numbers, labels, strict=True)):
        return None
    values = np.array(numbers)
    is_whole = (values == values.round()).all() and np.abs(values).max() < 2**53
    return values.astype(np.int64) if is_whole else values


def _numbers_if_whole(column: pd.Series) -> Any:
    numbers = _as_numbers(column.cat.categories)
    if numbers is None or numbers.dtype.kind != "i" or (np.diff(numbers) < 0).any():
        return column
    return numbers[column.cat.codes]


def _labelled_answers(design: Design, cells: Cells) -> Any:
    """Return numbers where those are read as the same scale again, and else ordered categories."""
    encoding = design.encoding
    numbers = _as_numbers(encoding.levels)
    labels = np.array(encoding.levels, object) if numbers is None else numbers
    if len(kinds := encoding.groups_by_scale()) > 1:
        column = design.spec.cuts.group_column
        names = cells.table[column].map(text_of).astype(object)
        group, position = pd.Index(encoding.cut_groups).get_indexer(names), cells.low.copy()
        for groups in kinds:
            own = np.isin(group, groups)
            position[own] = encoding.level_positions(groups[0])[cells.low[own]]
        return labels[position]
    source, all_drawn = encoding.scales[0].source, len(np.unique(cells.low)) == len(labels)
    if numbers is not None and (source == "as given" or (source == "numeric order" and all_drawn)):
        return numbers[cells.low]
    return pd.Categorical.from_codes(cells.low, labels, ordered=True)
