"""From patterns of answers to checked draws."""

from dataclasses import replace

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.inference.sampling import Progress
from ordinalis.inference.settings import NUTS
from ordinalis.model.variables import require_memory
from ordinalis.posterior.core.thinning import kept_draws
from ordinalis.posterior.diagnosis import Problem
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.fitting import Plan, draw_posterior
from ordinalis.tasks.irt.anchors import choose_free
from ordinalis.tasks.irt.density import LOG_RATIO_SD, SHIFT_SD, Density, TraitPriors
from ordinalis.tasks.irt.likelihood import Rule
from ordinalis.tasks.irt.parameters import Measurement, Values
from ordinalis.tasks.irt.pilot import Pilot, rough_loadings
from ordinalis.tasks.irt.quadrature import Quadrature
from ordinalis.tasks.irt.questionnaire import Patterns, Questionnaire

# The sd over the draws of the error in the log likelihood. To first order, no posterior mean is
# off by more than this many of its sds.
MOST_ERROR = 0.2
_CHECKED_DRAWS = 32
_FINENESS = (1.0, 1.5)  # of the rule in each run
_NUDGE = 1e-3  # of a coordinate, in finding the slope of the error


def thinned(draws: Draws, most: int) -> Values:
    """Return every variable in up to `most` evenly spaced draws."""
    kept = kept_draws(draws, most)
    return {variable.name: draws[variable.name][..., kept] for variable in draws.variables}


def find_model(
    form: Questionnaire, patterns: Patterns, priors: TraitPriors
) -> tuple[Pilot, Floats]:
    """Return the pilot fit, with the items freed that seem to function differently.

    The array holds the `Evidence` on every departure, as (3, 2, items, groups - 1).
    """
    every = np.ones((2, len(form.items), len(form.groups)), bool)
    every[..., 0] = False
    model = Measurement(form, every, patterns.group_shares)
    pilot = Pilot.of(Density(model, patterns, priors, rough_loadings(form, patterns)))
    if not every.any():
        return pilot, np.zeros((3, *every[..., 1:].shape))
    kind, item, group = np.nonzero(every)
    team = np.ravel_multi_index(
        (kind, form.trait_of[item], group), (2, len(form.traits), len(form.groups))
    )
    prior_sd = np.where(kind, LOG_RATIO_SD, SHIFT_SD * form.family.link.width)
    departures = pilot.density.prior()[1]
    root, freed = pilot.root[departures], every.copy()
    freed[every], found = choose_free(pilot.mode[departures], root @ root.T, prior_sd, team)
    evidence = np.reshape([found.mean, found.sd, found.chance], (3, *every[..., 1:].shape))
    return Pilot.of(replace(pilot.density, model=replace(model, freed=freed))), evidence


def sample(pilot: Pilot, sampler: NUTS, plan: Plan, progress: Progress) -> Draws:
    """Sample, and compare the sums over the traits with finer ones. If they differ, refine them."""
    density, sums = pilot.density, pilot.around()
    require_memory(density.model.variables, plan.chains, plan.draws)
    for fineness in _FINENESS:
        rule = sums.suited(fineness)
        target = replace(density.target(rule, _correction(pilot, rule)), start=pilot.mode)
        draws = draw_posterior(target, sampler, plan, progress)
        sums = replace(sums, values=thinned(draws, _CHECKED_DRAWS))
        error = float(np.std(_error(sums, rule) - sums.values.get("correction", 0)))
        if error <= MOST_ERROR:
            break
    diagnosis = draws.diagnosis
    if not error <= MOST_ERROR:
        finding = f"Summing over the traits may move estimates by {error:.2f} of their sds."
        problems = (*diagnosis.problems, Problem("integration", finding))
        diagnosis = replace(diagnosis, problems=problems)
    variables = density.model.variables
    values = {variable.name: draws.samples.values[variable.name] for variable in variables}
    return Draws(variables, replace(draws.samples, values=values), diagnosis)


def _error(sums: Quadrature, rule: Rule) -> Floats:
    """Return what a rule misses of the log likelihood in each sample."""
    finer = sums.covering(1.25)
    if finer.step > rule.step / 1.25:
        finer = sums.covering(1.25**2 * finer.step / rule.step)
    return sums.log_likelihood(finer, corrected=True) - sums.log_likelihood(rule, corrected=False)


def _correction(pilot: Pilot, rule: Rule) -> Floats | None:
    """Return the slope at the mode of what expectation propagation misses, if it is used.

    That is tiny for each person, but it adds up over the people. Its curvature stays negligible.
    """
    if len(pilot.density.model.questionnaire.traits) == 1:
        return None
    sums = pilot.at(pilot.mode + _NUDGE * np.eye(1 + len(pilot.mode))[:, 1:])
    missed = sums.log_likelihood(rule, corrected=True) - sums.log_likelihood(rule, corrected=False)
    return (missed[1:] - missed[0]) / _NUDGE
