"""What every term of a linear predictor answers. docs/contributing.md walks through one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from scipy.sparse import csr_array

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.engine.graph import ZERO, Node
from ordinalis.formula.columns import Column
from ordinalis.formula.expressions import Special
from ordinalis.formula.factors import CodedFactor
from ordinalis.formula.parser import Factor, Interaction, RightHandSide
from ordinalis.formula.transforms import Table, Transforms
from ordinalis.io.reduction.cells import Cells
from ordinalis.io.reduction.predictors import Use
from ordinalis.io.reduction.times import Time
from ordinalis.model.density.summands import Summands, stored_columns
from ordinalis.model.density.target import Builder
from ordinalis.model.findings import Partition
from ordinalis.model.part import Part
from ordinalis.model.priors.assignment import Priors
from ordinalis.model.priors.base import Prior, ScalarPrior
from ordinalis.model.priors.defaults import Defaults
from ordinalis.model.registry import Registry
from ordinalis.model.tables import ByName, Groups, Tables, add_sparse

Rows = TypeVar("Rows")  # what a term keeps of each row of a table


@dataclass(frozen=True)
class Role:
    """What a linear predictor predicts."""

    name: str
    prefix: str  # of its variables' names
    # It is the log of a scale or of a gap. Its numeric columns are centred, so that their origin
    # changes nothing.
    is_log: bool

    def variable(self, name: str) -> str:
        return self.prefix + name


LOCATION = Role("location", "", is_log=False)
SCALE = Role("scale", "scale_", is_log=True)


@dataclass
class Training:
    """The cells that the terms of one predictor learn from, and what they share while they do."""

    role: Role
    formula: RightHandSide
    table: Table
    count: Floats  # the answers that each cell stands for
    defaults: Defaults
    given: Mapping[str, Prior] = field(default_factory=dict)  # the user's priors
    needs_intercept: bool = False  # the cuts are pinned, and so cannot play its part
    trims_baseline: bool = False  # far rows count for less in it
    centres_slopes: bool = False  # default priors on group effects hold in the middle of the data
    times: Mapping[str, Time] = field(default_factory=dict)  # the columns whose numbers are days
    transforms: Transforms = field(default_factory=Transforms)
    factors: dict[Factor, CodedFactor] = field(default_factory=dict)  # of the formula, learnt
    coefficients: list[Column] = field(default_factory=list)  # those claimed so far

    def claim_coefficients(self, columns: Sequence[Column]) -> slice:
        """Add entries to the predictor's variable `coef`, and return where they are in it."""
        first = len(self.coefficients)
        self.coefficients += columns
        return slice(first, len(self.coefficients))


@dataclass(frozen=True)
class Assembly:
    """The graph of one predictor, to which each term adds itself."""

    builder: Builder
    summands: Summands  # the predictor's value in each cell
    priors: Priors
    cells: Cells
    centres: bool  # a term may leave out its mean, for the cuts or an intercept to make up
    log_effect_unit: Node  # group effects are best sampled in units of exp of this
    few_groups: float  # up to this many groups, their mean effect is less sure than the cuts are


class SampledCoefficients(NamedTuple):
    """A term's own entries of `coef`, as the predictor claimed them from the builder."""

    values: Node
    coordinates: Ints  # of each, or -1 where its prior has bounds
    priors: Sequence[ScalarPrior]


@dataclass(frozen=True)
class Contribution:
    """What a term reports once it is in the graph. The means are those of the baseline."""

    coef: Node | None = None  # its entries of `coef`, as users read them
    removed: Node = ZERO  # the mean effect that it has left out of the summands
    left: Node = ZERO  # the mean effect that it has left in
    slopes: Node = ZERO  # both together, without that of any intercept
    group_mean: Node = ZERO  # of effects that the baseline leaves out, where their groups are few


class Curve(NamedTuple):
    """What a term's parameters mean only together: it is described at values of its columns."""

    columns: tuple[str, ...]
    by: str | None  # the column whose groups each have a curve


@dataclass(frozen=True, eq=False)
class Term(Part, Generic[Rows]):
    """A summand of a linear predictor, learnt from the cells. It depends on nothing else, so a
    saved fit needs to store no term.

    A kind of term gives `learn`, `encode`, `build`, `matrix` and `weights`. The rest is optional.
    """

    special: ClassVar[Special | None] = None  # the function that writes it in a formula
    noun: ClassVar[str] = "terms"  # in messages

    role: Role
    name: str  # as the formula has it

    @classmethod
    def uses(cls, formula: RightHandSide) -> Iterable[tuple[str, Use]]:
        """Yield each column that the terms of this kind read as a predictor, and how."""
        return ()

    @classmethod
    def group_columns(cls, formula: RightHandSide) -> Iterable[str]:
        """Yield each column whose values label their groups."""
        return ()

    @classmethod
    def implied_terms(cls, formula: RightHandSide) -> Iterable[Interaction]:
        """Yield the fixed terms that those of this kind need beside them, and the formula lacks."""
        return ()

    @classmethod
    def learn(cls, training: Training) -> Iterator[tuple["Term[Rows]", Rows]]:
        """Yield each term of this kind in the formula, with its encoding of the cells."""
        raise NotImplementedError

    def encode(self, table: Table, size: int, *, ignore_groups: bool = False) -> Rows:
        """Encode other rows. With `ignore_groups` all are of one new group, and have no labels."""
        raise NotImplementedError

    def build(self, assembly: Assembly, rows: Rows, coef: SampledCoefficients) -> Contribution:
        """Add its value to the summands, and its own parameters and priors to the builder."""
        raise NotImplementedError

    def matrix(self, rows: Rows) -> csr_array:
        """Return the (rows, columns) matrix that, times `weights`, is the term's value.

        Predictions call it for each block of rows, so it is best that the rows are that matrix.
        """
        raise NotImplementedError

    def weights(self, tables: Tables) -> Floats:
        """Return (columns, samples)."""
        raise NotImplementedError

    def column_means(self) -> Floats | None:
        """Return the baseline respondent's row of `matrix`, or None if its effect there is 0."""
        return None

    @property
    def coefficients(self) -> slice:
        """Where its entries of `coef` are: what `Training.claim_coefficients` returned."""
        return slice(0, 0)

    def sampling_units(self) -> Floats | float:
        """Return the size of each of those that one unit of its coordinate should stand for."""
        return 1.0

    def coefficient_matrix(self, rows: Rows, table: Table) -> csr_array | None:
        """Return a column for each of those, as the checks of rank and separation see it."""
        return None

    def factors(self, table: Table) -> Iterator[tuple[Partition, Ints]]:
        """Yield each division of the cells whose parts it shifts freely, with those entries."""
        return iter(())

    @property
    def ordered_columns(self) -> dict[str, tuple[str, ...]]:
        """The levels, lowest first, of a column whose whole effect is its one coefficient."""
        return {}

    @property
    def curve(self) -> Curve | None:
        """What printouts, odds ratios and reports should follow it along, if anything."""
        return None

    @property
    def method(self) -> str:
        """A sentence on it for a report's methods, or nothing."""
        return ""

    def is_extrapolated(self, rows: Rows) -> Bools | None:
        """Return the rows that lie beyond what it has learnt, if some can. Predictions say so."""
        return None

    @property
    def has_two_directions(self) -> bool:
        """Whether its coefficient's two signs may each have a peak of the likelihood."""
        return False

    def keys(self, rows: Rows, groups: Groups) -> Iterable[Any]:
        """Yield arrays that are all equal for two rows only if the term's value is too."""
        return stored_columns(self.matrix(rows))

    def add_values(
        self, out: Floats, tables: Tables, rows: Rows, block: Ints, groups: Groups
    ) -> None:
        """Add its value in rows[block] to `out`, which is (block, padded samples)."""
        if (matrix := self.matrix(rows)).nnz:
            add_sparse(out, self.weights(tables), matrix, block)

    def coef_draws(self, values: ByName) -> Floats:
        """Return its entries of `coef`, as (entries, samples)."""
        return values[self.role.variable("coef")][self.coefficients]


TERMS = Registry[Term[Any]]()


def specials() -> dict[str, Special]:
    """Return the functions that make a term of their own in a formula, by name."""
    return {kind.special.function: kind.special for kind in TERMS.values() if kind.special}
