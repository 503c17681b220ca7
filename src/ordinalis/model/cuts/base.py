"""What every kind of cuts answers: first as the user's request, then once it has met the cells."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.engine.functions import exp
from ordinalis.engine.graph import ZERO, Node, concatenate
from ordinalis.errors import FormulaError
from ordinalis.formula.columns import Column
from ordinalis.formula.factors import labelled
from ordinalis.formula.group_labels import Membership
from ordinalis.formula.parser import RightHandSide, Syntax
from ordinalis.formula.transforms import Table
from ordinalis.io.levels.scales import Scale
from ordinalis.io.reduction.cells import Cells
from ordinalis.model.answer_scales import AnswerScales
from ordinalis.model.density.cut_sets import CellCuts, CutValues, Frame, Sets
from ordinalis.model.density.summands import distinct_rows, indicators
from ordinalis.model.density.target import FEW_LEVELS, Builder
from ordinalis.model.families.base import Family
from ordinalis.model.part import Part
from ordinalis.model.priors.assignment import Parameter, Priors
from ordinalis.model.priors.defaults import Defaults
from ordinalis.model.registry import Registry
from ordinalis.model.tables import ByName, Groups, Tables, padded
from ordinalis.model.terms.predictor import Predictor
from ordinalis.model.variables import Variable


class LatentUnits(NamedTuple):
    """The units of the latent line, which the default priors follow."""

    width: float  # of the noise that is usual, against the standard logistic's
    centre: float = 0.0  # the usual location
    log_scale: float = 0.0


@dataclass(frozen=True)
class CutTraining:
    """What cuts learn from. The two predictors have learnt already."""

    family: Family
    cells: Cells
    table: Table  # the cells' predictors
    location: Predictor
    scale: Predictor
    syntax: Syntax
    given: Iterable[str]  # the keys of the user's priors


@dataclass(frozen=True)
class Cuts:
    """A request for one kind of cuts. Its fields are text and numbers, so that it can be saved."""

    keyword: ClassVar[str]  # on the command line
    least_levels: ClassVar[int] = 2
    # The cuts fix the origin and the unit of the latent line, so each predictor has an intercept.
    sets_units: ClassVar[bool] = False

    @property
    def group_column(self) -> str | None:
        """The column whose groups have cuts of their own, if there is one."""
        return None

    @property
    def scale_column(self) -> str | None:
        """The column whose groups may each have their own answer levels, if there is one."""
        return None

    @property
    def label(self) -> str:
        """These cuts in a printed fit."""
        return repr(self)

    @property
    def method(self) -> str:
        """A sentence on these cuts for a report's methods, or nothing."""
        return ""

    def check(self, family: Family) -> None:
        """Raise unless these cuts can be used in this family."""
        if not isinstance(group := getattr(self, "group", ""), str):
            raise FormulaError(f"{type(self).__name__} takes the name of a column, not {group!r}.")

    def predictors(self, syntax: Syntax) -> RightHandSide:
        """Return the terms that these cuts read. The location gains those that it lacks."""
        return RightHandSide()

    def latent_units(self, scale: Scale, link_width: float) -> LatentUnits:
        """Return the units of the latent line under these cuts."""
        return LatentUnits(link_width)

    def learn(self, training: CutTraining) -> tuple["Cutpoints", "CutRows"]:
        """Return the cuts of a model, and their encoding of the cells."""
        raise NotImplementedError


CUTS = Registry[Cuts]()


@dataclass(frozen=True)
class CutRows:
    """What the cuts keep of each row of a table."""

    groups: Membership  # all 0 if the cuts are shared
    varying: csr_array | None = None  # the columns that change a row's cuts

    @cached_property
    def alike(self) -> tuple[Ints, Ints]:
        """A number for each row that `varying` sets apart, and one row for each number."""
        return distinct_rows(self.varying)


@dataclass(frozen=True, eq=False)
class Cutpoints(Part):
    """The cuts of one model. The defaults suit a set of cuts for all, or for each known group.

    A kind of cuts gives `parameters`, `add_cuts`, `draw_prior` and `log_prior`.
    """

    request: Cuts
    family: Family
    answers: AnswerScales
    location: Predictor = field(repr=False)
    scale: Predictor = field(repr=False)

    @classmethod
    def learn(cls, request: Cuts, training: CutTraining, **more: Any) -> tuple[Any, CutRows]:
        """Return cuts of this class, with `more` for its own fields, and each cell's group."""
        group, names = np.zeros(len(training.cells.count), dtype=np.int32), []
        if request.group_column is not None:
            labels = labelled(training.table[request.group_column])
            group, names = labels.codes.astype(np.int32), labels.categories.tolist()
        answers = AnswerScales(tuple(names), training.cells.scales)
        cuts = cls(request, training.family, answers, training.location, training.scale, **more)
        return cuts, CutRows(Membership(group))

    def encode(self, table: Table, size: int, *, ignore_groups: bool = False) -> CutRows:
        return CutRows(Membership(np.zeros(size, dtype=np.int32)))

    @property
    def defaults(self) -> Defaults:
        return self.location.defaults

    @property
    def varying_columns(self) -> tuple[Column, ...]:
        """The columns whose effect differs from cut to cut."""
        return ()

    @property
    def is_shared(self) -> bool:
        """Whether every row has the same cuts."""
        return not (self.answers.cut_groups or self.varying_columns)

    @property
    def has_population(self) -> bool:
        """Whether the groups' cuts are drawn from one, so that a new group's can be too."""
        return False

    @property
    def pins(self) -> tuple[float, float] | None:
        """The first and the last cut, if they are known."""
        return None

    def gap_classes(self, levels: int) -> Ints:
        """Return a number from 0 for each gap between cuts. Gaps with one number are equal."""
        return np.arange(levels - 2)

    @property
    def has_tied_gaps(self) -> bool:
        """Whether gaps may be tied, whatever the number of levels."""
        return False

    def cut_variable(self, **more: Any) -> Variable:
        """Return the variable `cut`, which is NaN where a group's scale lacks a cut."""
        heavy = self.family.link.has_heavy_tails
        return self._by_group(
            "cut", "boundary", self.answers.boundaries, may_lack_mean=heavy, **more
        )

    def baseline_parameter(self) -> Parameter:
        """Return the baseline respondent's probabilities, which every kind of cuts reports."""
        return Parameter(
            self._by_group(
                "baseline", "level", self.answers.levels, role="derived", domain="simplex"
            )
        )

    def _by_group(self, name: str, dim: str, labels: tuple[str, ...], **more: Any) -> Variable:
        groups = self.answers.cut_groups
        if not groups:
            return Variable(name, (dim,), (labels,), **more)
        present = self._present(dim)
        absent = None if present.all() else ~present
        return Variable(name, ("cut_group", dim), (groups, labels), constant=absent, **more)

    def _present(self, dim: str) -> Bools:
        """Return which of all the boundaries, or of all the levels, each set of cuts has."""
        answers = self.answers
        labels, positions = answers.levels, answers.level_positions
        if dim == "boundary":
            labels, positions = answers.boundaries, answers.boundary_positions
        present = np.zeros((answers.cut_sets, len(labels)), dtype=bool)
        for groups in answers.groups_by_scale():
            present[np.ix_(groups, positions(groups[0]))] = True
        return present

    def answer_counts(self, rows: CutRows, cells: Cells) -> tuple[Sets, Floats]:
        """Return the sets of cuts, and the answers at each level. A range is spread evenly."""
        scales = map(self.answers.scale_of, range(self.answers.cut_sets))
        sets = Sets(np.array([len(scale.labels) for scale in scales]))
        lowest, size = sets.level_below[sets.first][rows.groups.level], len(sets.set_of_level) + 1
        share = cells.count / (cells.high - cells.low + 1)
        change = np.bincount(lowest + cells.low, share, size)
        change -= np.bincount(lowest + cells.high + 1, share, size)
        return sets, np.maximum(np.cumsum(change)[:-1], 0)

    def few_groups(self, answers: float) -> float:
        """Return the most groups whose mean effect is known less well than these cuts are."""
        return FEW_LEVELS

    @property
    def log_unit(self) -> Node:
        """The log of the unit in which to sample effects, where the cuts set the units."""
        return ZERO

    def build(
        self, builder: Builder, rows: CutRows, priors: Priors, cells: Cells, frame: Frame
    ) -> CellCuts:
        """Add the cuts to the builder, with their prior, and return those of each cell."""
        values = self.add_cuts(builder, priors, frame, *self.answer_counts(rows, cells))
        baseline = exp(self.family.log_probabilities(frame.at_baseline(values)))
        builder.reported["cut"] = _with_gaps(values.cuts + frame.origin, self._present("boundary"))
        builder.reported["baseline"] = _with_gaps(baseline, self._present("level"))
        return CellCuts(values, rows.groups.level)

    def add_cuts(
        self, builder: Builder, priors: Priors, frame: Frame, sets: Sets, counts: Floats
    ) -> CutValues:
        """Return every set of cuts, given the answers at each level, and add their prior."""
        raise NotImplementedError

    def baseline_line(self, values: ByName, samples: int) -> tuple[Floats, Floats]:
        """Return the baseline respondent's location and scale in each sample."""
        return self.location.at_baseline(values, samples), np.ones(samples)

    def matrix(self, rows: CutRows) -> csr_array:
        """Return columns that span all the ways in which rows' cuts may differ."""
        return indicators(rows.groups.level, self.answers.cut_sets)

    def keys(self, rows: CutRows, groups: Groups) -> Iterator[Any]:
        """Yield arrays that are all equal for two rows only if their cuts are too."""
        if self.answers.cut_groups and (groups == "fitted" or not self.has_population):
            yield rows.groups.level

    def shared(self, tables: Tables) -> Floats:
        """Return the one set of cuts, as (1, cuts, padded samples)."""
        cuts = len(self.answers.boundaries)
        return tables.once("shared cuts", lambda: padded(tables.table("cut", cuts)[None]))

    def typical(self, tables: Tables) -> Floats:
        """Return the same for a typical group, where groups come from a population."""
        return self.shared(tables)

    def of_groups(self, tables: Tables, groups: Ints) -> Floats:
        """Return the cuts of known groups on one scale, as (groups, cuts, padded samples)."""
        shape = len(self.answers.cut_groups), len(self.answers.boundaries)
        cuts = tables.table("cut", *shape).reshape(*shape, -1)
        return padded(cuts[groups[:, None], self.answers.boundary_positions(groups[0])])

    def evaluate(
        self, tables: Tables, rows: CutRows, block: Ints, groups: Groups
    ) -> tuple[Floats, Ints]:
        """Return (sets, cuts, padded samples), and the set of each of rows[block]."""
        if not self.answers.cut_groups:
            return self.shared(tables), np.zeros_like(block)
        known, cut_set = np.unique(rows.groups.level[block], return_inverse=True)
        return self.of_groups(tables, known), cut_set

    def population_shares(self, tables: Tables) -> Floats | None:
        """Return the weights of the sets that `evaluate` gives for the population, if they vary."""
        return None


def _with_gaps(values: Node, present: Bools) -> Node:
    """Return `values` at the places that are present, and NaN at the others."""
    if present.all():
        return values
    source = np.full(present.size, values.size)
    source[present.ravel()] = np.arange(values.size)
    return concatenate([values, np.nan])[source]
