"""Simulation-based calibration: true values drawn from the prior must rank uniformly."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ordinalis.arguments import require_whole
from ordinalis.arrays import Floats, Ints
from ordinalis.errors import OrdinalisError
from ordinalis.inference.settings import NUTS, Gibbs
from ordinalis.io.values import as_list, listing
from ordinalis.model.design import Design, design_from_cells
from ordinalis.model.tables import Values
from ordinalis.model.variables import Variable, require_memory
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.core.thinning import evenly_spaced
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.fitting import Plan, draw_posterior
from ordinalis.posterior.simulating.prior_draws import draw_prior
from ordinalis.posterior.simulating.simulation import simulated_cells
from ordinalis.posterior.simulating.uniformity import EDGES, RANKS, Uniformity, counts_below
from ordinalis.tasks.calibration.text import format_calibration
from ordinalis.tasks.refits import Refitting, next_seed, run_all, silent
from ordinalis.tasks.stages.density import BOUNDED, stage_target
from ordinalis.tasks.stages.posterior import stage_simulation
from ordinalis.tasks.stages.posterior.child_stages import ChildStages
from ordinalis.tasks.stages.trials.design import StageDesign, design_stages

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEVEL = 0.01  # the chance that a correct sampler fails, over all quantities together
_MOST_ELEMENTS = {"structural": 50, "effect": 8, "derived": 8}  # ranked in one variable
_LEAST_THINNING = 4
_LEAST_SIMULATIONS = 20
_MOST_PANELS = 12


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """The results of `od.calibrate`. Print it for the verdict and the least uniform quantities."""

    ranks: pd.DataFrame  # a row for each simulation: each true value's rank among 99 draws
    failures: pd.Series  # for each simulation, the checks that its fit failed; "" for none
    seed: int

    def __repr__(self) -> str:
        return format_calibration(self.table, self.failures, LEVEL, self.seed)

    @cached_property
    def _test(self) -> Uniformity:
        return Uniformity(len(self.ranks))

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each quantity: `mean_rank` (0.5 if calibrated), how often the central 50% and
        90% intervals held the truth (`cover_50`, `cover_90`), the `p_value` of uniformity, that
        times the number of quantities (`p_adjusted`), and `ok`.
        """
        share = (self.ranks + 0.5) / RANKS
        table = pd.DataFrame({"mean_rank": share.mean()}).rename_axis("quantity")
        for percent in (50, 90):
            table[f"cover_{percent}"] = ((share - 0.5).abs() < percent / 200).mean()
        table["p_value"] = [self._test.p_value(ranks) for ranks in self.ranks.to_numpy().T]
        table["p_adjusted"] = (table["p_value"] * len(table)).clip(upper=1)
        return table.assign(ok=table["p_adjusted"] > LEVEL)

    @property
    def ok(self) -> bool:
        """Whether every quantity's ranks look uniform. A correct sampler fails once in 100."""
        return bool(self.table["ok"].all())

    @property
    def failed(self) -> int:
        """The number of fits that failed their own checks. Their ranks count too."""
        return int((self.failures != "").sum())

    def plot(self, quantities: str | Sequence[str] | None = None) -> "Figure":
        """Return a figure of cumulative ranks less their expectation; by default the 12 worst."""
        from ordinalis.tasks.calibration.plots import plot_ranks

        names = list(self.table["p_value"].nsmallest(_MOST_PANELS).index)
        names = names if quantities is None else as_list(quantities)
        if not names or not set(names) <= set(self.ranks):
            raise OrdinalisError(
                f"quantities must be among {listing(self.ranks)}, not {quantities!r}."
            )
        size, shares = len(self.ranks), EDGES / RANKS
        curves = {n: counts_below(self.ranks[n].to_numpy()) / size - shares for n in names}
        low, high = (end / size - shares for end in self._test.band(LEVEL / len(self.table)))
        return plot_ranks(shares, curves, low, high)


def calibrate(
    model: Any,
    *,
    simulations: int = 500,
    seed: int | None = None,
    sampler: NUTS | Gibbs | None = None,
    executor: Executor | None = None,
    chains: int = 4,
    draws: int = 1000,
    threads: int | None = None,
    progress: bool | None = None,
) -> Calibration:
    """Test that a model is fitted correctly, on answers simulated for its own rows.

    Each simulation draws parameters from the prior, simulates answers, fits them, and ranks the
    true values and their log likelihood among 99 evenly spaced draws.

    Args:
        model: an `od.Model`, a fit, or a fit of latent stages. Its priors must be proper.
        simulations: the number of data sets. More find smaller errors.
        seed: gives the same results with any executor, or with none.
        executor: a `concurrent.futures.Executor` to spread the fits over.
        sampler, chains, draws, threads, progress: as in `Model.fit`.
    """
    plan, design = Plan.of(chains, draws, seed, threads), getattr(model, "design", None)
    refitting = Refitting.of(plan, sampler, executor)
    require_whole("simulations", simulations, _LEAST_SIMULATIONS)
    require_whole("chains x draws", plan.chains * plan.draws, _LEAST_THINNING * RANKS)
    if not isinstance(design, Design | StageDesign):
        raise OrdinalisError(f"model must be an od.Model or a fit, not {type(model).__name__}.")
    require_memory(design.variables, 1, simulations)
    if isinstance(design, Design):
        truths = draw_prior(design, simulations, plan.seed)
    elif isinstance(sampler, Gibbs):
        raise OrdinalisError(f"Stages are sampled by od.NUTS(), not by {sampler!r}.")
    else:
        truths = stage_simulation.draw_stage_prior(design, simulations, plan.seed)

    chosen = {variable.name: _ranked_elements(variable) for variable in design.variables}
    jobs = [
        partial(
            _simulation,
            design,
            {name: values[..., [number]] for name, values in truths.items()},
            chosen,
            refitting,
            (plan.seed, 2, number),
        )
        for number in range(simulations)
    ]
    ranks, failures = zip(*run_all(jobs, executor, progress), strict=True)
    return Calibration(pd.DataFrame(ranks), pd.Series(failures), plan.seed)


def _ranked_elements(variable: Variable) -> dict[str, int]:
    """Return the names and flat positions of free elements, evenly spaced where there are many."""
    positions, names = variable.distinct_free(), variable.element_names()
    spaced = evenly_spaced(len(positions), _MOST_ELEMENTS[variable.role])
    return {names[position]: int(position) for position in positions[spaced]}


def _simulation(
    design: Design | StageDesign,
    truth: Values,
    chosen: dict[str, dict[str, int]],
    refitting: Refitting,
    seed: tuple[int, ...],
) -> tuple[dict[str, int], str]:
    """Return the rank of each quantity, and the checks that the fit failed."""
    rng = np.random.default_rng(seed)
    if isinstance(design, Design):
        drawn, derived = _fit_ordinal(design, truth, refitting, rng)
    else:
        drawn, derived = _fit_stages(design, truth, refitting, rng)
    values = _beside_draws(truth, drawn)
    quantities = {
        element: values[name].reshape(-1, RANKS)[position]
        for name, elements in chosen.items()
        for element, position in elements.items()
    }
    ranks = {name: _rank(rng, each) for name, each in (quantities | derived).items()}
    return ranks, ", ".join(sorted({problem.kind for problem in drawn.diagnosis.problems}))


def _kept(drawn: Draws) -> Ints:
    """Return the draws to rank among: so far apart that they are as good as independent."""
    return np.linspace(0, drawn.total - 1, RANKS - 1).astype(int)


def _beside_draws(truth: Values, drawn: Draws) -> Values:
    """Return each variable's true value followed by its kept draws."""
    kept = _kept(drawn)
    return {
        name: np.concatenate([value, drawn[name][..., kept]], axis=-1)
        for name, value in truth.items()
    }


def _rank(rng: np.random.Generator, values: Floats | Ints) -> int:
    """Return how many of the others lie below the first value, with ties broken at random."""
    return int((values < values[0]).sum() + rng.integers(1 + (values[1:] == values[0]).sum()))


def _fit_ordinal(
    design: Design, truth: Values, refitting: Refitting, rng: np.random.Generator
) -> tuple[Draws, dict[str, Any]]:
    cells = simulated_cells(design, truth, next_seed(rng), ranges=True)
    # A default prior may depend on the answers, but must stay the one that gave the truth.
    design = replace(design_from_cells(design.spec, cells), priors=design.priors)
    drawn = refitting.fit(design, rng, check=False)
    cases = Cases(Parameters(design.encoding, _beside_draws(truth, drawn), 0), design.rows)
    logs = cases.log_probabilities(cells.low, cells.high)
    return drawn, {"log_likelihood": (cells.count[:, None] * logs).sum(axis=0)}


def _fit_stages(
    design: StageDesign, truth: Values, refitting: Refitting, rng: np.random.Generator
) -> tuple[Draws, dict[str, Any]]:
    stage = stage_simulation.draw_stages(rng, stage_simulation.stage_shares(design, truth))
    responses = stage_simulation.simulated_responses(rng, design, truth, stage[:, 0])
    design = design_stages(design.spec, responses)
    settings, plan = refitting.sampler, refitting.plan(rng)
    assert isinstance(settings, NUTS)
    drawn = draw_posterior(stage_target(design), settings, plan, silent, bounded=BOUNDED)

    # Stages drawn from their stated probabilities rank the true ones only if those are right.
    posterior = ChildStages.of(design, drawn)
    shares = [posterior.by_draw(block)[..., _kept(drawn)] for block in posterior.blocks()]
    stages = np.hstack([stage, stage_simulation.draw_stages(rng, np.concatenate(shares))])
    children = responses.children[: _MOST_ELEMENTS["effect"]]
    log_likelihood = stage_simulation.stage_log_likelihood(design, _beside_draws(truth, drawn))
    derived = {f"stage[{child}]": own for child, own in zip(children, stages, strict=False)}
    return drawn, derived | {"mean_stage": stages.mean(axis=0), "log_likelihood": log_likelihood}
