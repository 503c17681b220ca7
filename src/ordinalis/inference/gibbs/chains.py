"""The chains of a Gibbs fit: their starts, their sweeps and their threads."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.compiler import compiled
from ordinalis.engine.program import Program
from ordinalis.inference.curvature import Root, Structure
from ordinalis.inference.gibbs import updates
from ordinalis.inference.gibbs.density import Lines
from ordinalis.inference.gibbs.directions import axes, conjugate_lines, first_lengths, work_space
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


class _Sweep(NamedTuple):
    """What one sweep does."""

    density: Density
    regression: Regression
    to_state: Sparse
    lines: Lines  # of the collapsed update
    passes: int  # over those
    cuts: Lines  # of the uniform update
    spreads: Lines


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


def _starts(target: Target, rngs: list[np.random.Generator]) -> Floats:
    """Return the posterior's mode, then a start for each chain, as columns in natural terms."""
    program = Program(target.density)
    mode = maximise(program, target.start, Structure.of(program.size, target.blocks), 0.1)
    noise = np.array([rng.standard_normal(program.size) for rng in rngs])
    offsets = np.clip(_OVERDISPERSION * Root(mode).times(noise), -2, 2)
    elements = Program(target.report).output(np.vstack([mode.point, mode.point + offsets]))
    values = split_variables(target.variables, elements.T)
    return np.vstack([values[name] for name in SAMPLED if name in values])


def _new_chain(model: ProbitModel, start: Floats, lines: Lines) -> Chain:
    density, rows = model.density, model.regression
    levels, others = len(rows.factor_columns) + 1, len(rows.other_columns)
    state, cuts = model.to_state @ start, density.size - density.first_cut
    return Chain(
        state=state,
        trial=state.copy(),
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
            mode, *starts = model.from_natural(_starts(target, self._rngs)).T
            lines = axes(model, none) if uniform else conjugate_lines(model, mode)
        if uniform and (pins := design.encoding.cuts.pins):
            # The update's customary start: each cut halfway between its two levels.
            even = np.linspace(*pins, len(design.encoding.boundaries))
            halfway, reach = even[1:-1], 0.03 * (even[1] - even[0])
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
            axes(model, model.free_cuts if uniform else none),
            axes(model, model.spreads),
        )
        self._sweeps = [  # each chain draws its priors' precisions
            sweep._replace(density=sweep.density._replace(precision=sweep.density.precision.copy()))
            for _ in starts
        ]
        self._chains = [_new_chain(model, start, lines) for start in starts]

    def advance(
        self, draws: int, thin: int, threads: int, progress: Progress, stage: str, *, tune: bool
    ) -> Floats:
        """Return the next draws of the parameters, as (parameters, chains, draws)."""
        size, count = self.model.density.size, len(self._chains)
        out, batch = np.empty((size, count, draws)), max(1, _BATCH_WORK // (self.work * thin))
        done, stop = [0] * count, threading.Event()

        def fill(index: int) -> None:
            while (first := done[index]) < draws and not stop.is_set():
                block = np.empty((size, min(batch, draws - first)))
                tuned = first * thin if tune else -1
                sweep, chain = self._sweeps[index], self._chains[index]
                _run(sweep, chain, self._rngs[index], thin, tuned, block)
                done[index] += block.shape[1]
                out[:, index, first : done[index]] = self.model.to_natural @ block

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
