"""The chains of a Gibbs fit: their starts, their sweeps and their threads."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.engine.compiler import compiled
from ordinalis.engine.program import Program
from ordinalis.inference.curvature import Root, Structure
from ordinalis.inference.gibbs import updates
from ordinalis.inference.gibbs.density import Lines, cut_prior, place_closing_cuts
from ordinalis.inference.gibbs.directions import (
    axes,
    conjugate_lines,
    cut_axes,
    first_lengths,
    work_space,
)
from ordinalis.inference.gibbs.layout import Density, ProbitModel, Regression, Sparse, lay_out
from ordinalis.inference.gibbs.updates import Chain
from ordinalis.inference.newton import maximise
from ordinalis.inference.sampling import Progress, blas
from ordinalis.inference.settings import Gibbs
from ordinalis.model.density.target import Target, split_variables
from ordinalis.model.design import Design

SAMPLED = ("coef", "scale_coef", "cut")  # in the order of the parameters

_MOST_PASSES = 6
_BATCH_WORK = 4_000_000  # latent values, roughly a tenth of a second
_OVERDISPERSION = 2.0
_LEAST_FIRST_GAP = 1e-15  # a start's closing gap may have rounded to 0


class _Sweep(NamedTuple):
    """What one sweep does."""

    density: Density
    regression: Regression
    to_state: Sparse
    lines: Lines  # of the collapsed update
    passes: int  # over those
    cuts: Lines  # of the uniform update
    spreads: Lines
    reported: Ints  # the baseline's cells whose log probabilities follow the parameters


@compiled
def _run(
    sweep: _Sweep, chain: Chain, rng: np.random.Generator, thin: int, tuned: int, out: Floats
) -> None:
    """Fill the columns of `out`. `tuned` counts earlier sweeps of tuning; negative means none."""
    density, has_spreads = sweep.density, len(sweep.spreads.change.start) > 1
    for done in range(out.shape[1] * thin):
        has_student = updates.draw_prior_precisions(density, chain, rng)
        if sweep.passes:
            gain = 2 / (10 + (tuned + done) * sweep.passes) ** 0.6 if tuned >= 0 else 0.0
            updates.walk(density, sweep.lines, chain, rng, sweep.passes, gain)
        updates.draw_latent(density, chain, rng)
        updates.draw_cuts(density, sweep.cuts, chain, rng)
        updates.draw_spreads(density, sweep.spreads, chain, rng)
        if has_spreads or has_student or done == 0:
            updates.factorise(density, sweep.regression, chain)
        updates.draw_coefficients(density, sweep.regression, sweep.to_state, chain, rng)
        if done % thin == thin - 1:
            for i in range(density.size):
                out[i, done // thin] = chain.state[i]
            cut_prior(density, chain.state, chain.log_gaps, chain.work)
            for i, cell in enumerate(sweep.reported):
                out[density.size + i, done // thin] = chain.work[0, cell - density.observed]


def _starts(target: Target, kept: Bools, rngs: list[np.random.Generator]) -> Floats:
    """Return the posterior's mode, then a start for each chain, as columns in natural terms."""
    program = Program(target.density)
    mode = maximise(program, target.start, Structure.of(program.size, target.blocks), 0.1)
    noise = np.array([rng.standard_normal(program.size) for rng in rngs])
    offsets = np.clip(_OVERDISPERSION * Root(mode).times(noise), -2, 2)
    elements = Program(target.report).output(np.vstack([mode.point, mode.point + offsets]))
    values = dict(split_variables(target.variables, elements.T))
    values["cut"] = values["cut"][kept]
    return np.vstack([values[name] for name in SAMPLED if name in values])


def _new_chain(model: ProbitModel, start: Floats, lines: Lines) -> Chain:
    density, rows = model.density, model.regression
    levels, others = len(rows.factor_columns) + 1, len(rows.other_columns)
    state, cuts = model.to_state @ start, density.size - density.first_cut
    gaps = np.diff(start[density.first_cut :], prepend=start[density.first_cut])
    log_gaps = np.log(np.maximum(gaps, _LEAST_FIRST_GAP))
    place_closing_cuts(density, state, log_gaps)
    return Chain(
        state=state,
        trial=state.copy(),
        log_gaps=log_gaps,
        lengths=first_lengths(lines, start),
        work=work_space(density),
        log_probability=np.zeros(density.observed),
        sums=np.zeros(density.observed),
        squares=np.zeros(density.observed),
        least=np.zeros(cuts),
        greatest=np.zeros(cuts),
        diagonal=np.zeros(levels),
        cross=np.zeros((levels, others)),
        root=np.zeros((others, others)),
        level_steps=np.zeros(levels),
        other_steps=np.zeros(others),
    )


class GibbsChains:
    """Chains that each have their own memory and generator, so threads change no draw."""

    def __init__(
        self, design: Design, target: Target, settings: Gibbs, count: int, seed: int
    ) -> None:
        model = self.model = lay_out(design)
        self._rngs = np.random.default_rng(seed).spawn(count)
        uniform, none = settings.cut_update == "uniform", np.arange(0)
        with blas().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
            mode, *starts = model.from_natural(_starts(target, model.merged.kept, self._rngs)).T
            # No uniform draw of a cut could follow a closing gap.
            lines = conjugate_lines(model, mode, only_closing=uniform)
        if uniform and (pins := design.encoding.cuts.pins):
            # The update's customary start: each cut halfway between its two levels.
            even = np.linspace(*pins, len(design.encoding.boundaries))
            halfway, reach = even[model.merged.kept][1:-1], 0.03 * (even[1] - even[0])
            for start, rng in zip(starts, self._rngs, strict=True):
                start[model.free_cuts] = halfway + rng.uniform(-reach, reach, len(halfway))

        line_count, answers = len(lines.change.start) - 1, int(design.cells.count.sum())
        pass_work = len(lines.cells.column) + 20 * line_count
        # The collapsed update gets about as much time as the latent values.
        passes = min(max(answers // pass_work, 1), _MOST_PASSES) if line_count else 0
        self.work = answers + passes * pass_work + model.to_state.nnz // 4  # of one sweep
        sweep = _Sweep(
            model.density,
            model.regression,
            Sparse.of(model.to_state),
            lines,
            passes,
            cut_axes(model) if uniform else axes(model, none),
            axes(model, model.spreads),
            model.unused_cells,
        )
        self._sweeps = [  # each chain draws its priors' precisions
            sweep._replace(density=sweep.density._replace(precision=sweep.density.precision.copy()))
            for _ in starts
        ]
        self._chains = [_new_chain(model, start, lines) for start in starts]

    def advance(
        self, draws: int, thin: int, threads: int, progress: Progress, stage: str, *, tune: bool
    ) -> Floats:
        """Return the next draws, as (rows, chains, draws).

        The rows are the parameters, then the log of the baseline's share of each unused level.
        """
        parameters, count = self.model.density.size, len(self._chains)
        size = parameters + len(self.model.unused_cells)
        out, batch = np.empty((size, count, draws)), max(1, _BATCH_WORK // (self.work * thin))
        done, stop = [0] * count, threading.Event()

        def fill(index: int) -> None:
            while (first := done[index]) < draws and not stop.is_set():
                block = np.empty((size, min(batch, draws - first)))
                tuned = first * thin if tune else -1
                sweep, chain = self._sweeps[index], self._chains[index]
                _run(sweep, chain, self._rngs[index], thin, tuned, block)
                done[index] += block.shape[1]
                block[:parameters] = self.model.to_natural @ block[:parameters]
                out[:, index, first : done[index]] = block

        # This thread only waits, so it is free to draw progress and to hear Ctrl-C.
        with ThreadPoolExecutor(threads) as pool:
            try:
                futures = [pool.submit(fill, index) for index in range(count)]
                while wait(futures, timeout=0.1).not_done:
                    progress(stage, sum(done), count * draws)
            finally:
                stop.set()
        for future in futures:
            future.result()
        return out
