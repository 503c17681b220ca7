"""The shares of one item in each group, where respondents answer more than once.

Without pairing, a group's shares are Dirichlet: each answer gets a gamma weight, and so does each
level's part of the prior. Here a respondent's answers all share one weight, as in the Bayesian
bootstrap (Rubin, 1981). That leaves each group's shares with its own answers, and assumes nothing
about how people change. A normal effect for each respondent would: it bends the shares to explain
why most repeat their answer while a few jump.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.data.capacity import require_memory
from ordinalis.data.design import Design
from ordinalis.data.identifiability.subject import Finding
from ordinalis.data.reduction.cells import group_rows
from ordinalis.density.summands import distinct_rows
from ordinalis.errors import FormulaError
from ordinalis.inference.samples import Samples
from ordinalis.inference.sampling import Progress
from ordinalis.model import Model
from ordinalis.posterior.diagnostics import diagnose
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.fitting import Plan
from ordinalis.posterior.simulating.prior_cuts import cuts_of_shares, separated
from ordinalis.spec.cuts import cut_group
from ordinalis.spec.expressions import quote
from ordinalis.spec.priors import InducedDirichlet
from ordinalis.spec.samplers import NUTS, Gibbs

# Of the prior's five imaginary respondents, three give the same answer in every group. The other
# two may change, so a difference is uncertain even where no real respondent does.
_STEADY = 0.6
_BLOCK = 1_000_000  # weights that are drawn at a time
_MOST_STEPS, _SETTLED = 500, 1e-6  # in sharing out ranges
_FEWEST, _CLEAR = 5, 3.0  # people on each side, and standard errors, to say that leavers differ


class PairedModel(Model):
    """`item ~ 1`, perhaps with separate cuts, whose cells also name the `respondent`."""

    def __init__(self, design: Design, respondent: str) -> None:
        if not isinstance(prior := design.priors.of("cut"), InducedDirichlet):
            raise FormulaError(
                f"Paired answers need an od.InducedDirichlet prior on 'cut', not {prior}. Give "
                "one, or leave out `respondent`."
            )
        self._prepare(design, check=True)
        self._person = design.cells.table[respondent].cat.codes.to_numpy(np.int64)
        self._findings = (*self._findings, *_uneven_absence(design, self._person, respondent))

    def sample(self, plan: Plan, sampler: NUTS | Gibbs, progress: Progress) -> Draws:
        """Return independent draws, which need no sampler."""
        design, rng = self.design, np.random.default_rng(plan.seed)
        require_memory(design.variables, plan.chains, plan.draws)
        shares = _draw_shares(rng, design, self._person, plan.chains * plan.draws)
        cuts = separated(cuts_of_shares(design.spec, np.log(shares)))
        drawn = {"cut": cuts, "baseline": shares}
        run = plan.chains, plan.draws
        values = {v.name: drawn[v.name].reshape(*v.shape, *run) for v in design.variables}
        samples = Samples(values, "Bayesian bootstrap of respondents", plan.seed, 0)
        return Draws(design.variables, samples, diagnose(design.variables, samples, plan.threads))


def _uneven_absence(design: Design, person: Ints, respondent: str) -> Iterator[Finding]:
    """Yield a note if those who miss some group answer unlike those who miss none."""
    cells, place = design.cells, (person, design.cut_group)
    answers = csr_array((cells.count, place))
    is_complete = ((answers > 0).sum(axis=1) == answers.shape[1])[person]
    # Each cell's part of its respondent's mean level in its group.
    part = cells.count * (cells.low + cells.high) / 2 / answers[place]
    for number, group in enumerate(design.encoding.cut_groups):
        here = design.cut_group == number
        stayed, left = (
            np.bincount(np.unique(person[own], return_inverse=True)[1], part[own])
            for own in (here & is_complete, here & ~is_complete)
        )
        if min(len(stayed), len(left)) < _FEWEST:
            continue
        gap = left.mean() - stayed.mean()
        error = np.r_[stayed, left].std() * np.sqrt(1 / len(stayed) + 1 / len(left))
        if abs(gap) > _CLEAR * error + 1e-9:
            by = str(cut_group(design.spec.cuts))
            formula = f"{quote(design.spec.answer)} ~ C({quote(by)}) + (1 | {quote(respondent)})"
            yield Finding(
                f"{len(left):,} values of {respondent!r} are missing from some other {by}. In "
                f"{group!r} they answered {'lower' if gap < 0 else 'higher'} than the rest, so "
                "differences partly show who answered, not who changed. To allow for that, fit "
                f'"{formula}".',
                fatal=False,
            )
            return


def _draw_shares(rng: np.random.Generator, design: Design, person: Ints, samples: int) -> Floats:
    """Return (groups, levels, samples)."""
    cells, levels = design.cells, len(design.encoding.levels)
    answer, example = group_rows([design.cut_group, cells.low, cells.high])
    group, low, high = design.cut_group[example], cells.low[example], cells.high[example]
    given = csr_array((cells.count, (person, answer)))
    in_group = csr_array((cells.count, (person, design.cut_group)))
    weights = _summed_weights(rng, given, _peers(in_group), samples)

    alpha = design.priors.alpha("cut", levels)[:, None]
    shares = np.empty((in_group.shape[1], levels, samples))
    together = _STEADY * np.mean((in_group > 0).sum(axis=1) == len(shares))
    common = rng.standard_gamma(together * alpha, (levels, samples))
    for number in range(len(shares)):
        own = np.flatnonzero(group == number)
        prior = (common + rng.standard_gamma((1 - together) * alpha, common.shape)).clip(1e-200)
        covers = (low[own, None] <= np.arange(levels)) & (np.arange(levels) <= high[own, None])
        shares[number] = _shared_out(weights[own], covers, prior * _design_effect(given[:, own]))
    return shares


def _peers(in_group: csr_array) -> Ints:
    """Return the size of each respondent's largest group, or 0 if they answer once in each."""
    present = in_group > 0
    largest = (present * present.sum(axis=0)).max(axis=1).toarray().ravel()
    return largest * (in_group.max(axis=1).toarray().ravel() > 1)


def _summed_weights(
    rng: np.random.Generator, given: csr_array, peers: Ints, samples: int
) -> Floats:
    """Return the weight of each answer in each sample, given (respondents, answers) counts."""
    # The weights of respondents who answer alike add up to one gamma variable.
    pattern, example = distinct_rows(given)
    alike, weights = np.bincount(pattern), np.zeros((given.shape[1], samples))
    for size in np.unique(peers):
        # A few respondents who each answer often only hint at how much people differ. Drawing
        # that spread too widens the intervals as Student's t does.
        evenness = rng.chisquare(max(size - 1, 1), samples) / size if size else np.ones(samples)
        own = np.flatnonzero(peers[example] == size)
        for part in np.array_split(own, 1 + len(own) * samples // max(_BLOCK, weights.size)):
            drawn = rng.standard_gamma(alike[part, None] * evenness) / evenness
            weights += given[example[part]].T @ drawn
    return weights


def _design_effect(given: csr_array) -> float:
    """Return how many of a group's answers tell as much as one independent answer.

    The prior's weight is multiplied by this. It is 1 where everyone answers once, and it is the
    number of their answers where everyone repeats themselves (Rao and Scott, 1981).
    """
    answers = given.sum(axis=1)
    total, people, squares = answers.sum(), np.count_nonzero(answers), answers @ answers
    share, most = given.sum(axis=0) / total, squares / total
    scatter = (given**2).sum() - 2 * answers @ (given @ share) + squares * (share @ share)
    independent = total * (1 - share @ share) * (people - 1) / people
    # Where nobody differs, as in a group of one, this leans to the cautious end.
    return float(np.clip((scatter + most) / (independent + 1), 1, most))


def _shared_out(weights: Floats, covers: Bools, prior: Floats) -> Floats:
    """Return the levels' shares, with each range divided in proportion to them, as in EM."""
    is_range = covers.sum(axis=1) > 1
    exact, ranges = prior + covers[~is_range].T @ weights[~is_range], covers[is_range]
    shares = exact / exact.sum(axis=0)
    for _ in range(_MOST_STEPS):
        whole = exact + shares * (ranges.T @ (weights[is_range] / (ranges @ shares)))
        last, shares = shares, whole / whole.sum(axis=0)
        if np.abs(shares - last).max() < _SETTLED:
            break
    return shares
