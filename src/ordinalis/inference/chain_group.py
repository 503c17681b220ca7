"""Four chains on one thread: from a target to draws, in one mode or in several."""

from collections.abc import Callable

import numpy as np

from ordinalis.arrays import Ints
from ordinalis.engine.program import Program, from_lanes, to_lanes
from ordinalis.inference.adaptation import AdaptiveChains
from ordinalis.inference.branches import Request, Run
from ordinalis.inference.budget import Budget
from ordinalis.inference.curvature import Root
from ordinalis.inference.mode_jumps import JumpingRun, split_density
from ordinalis.inference.modes import ModeSearch, Peak
from ordinalis.inference.reparameterisations.centre import rescale
from ordinalis.inference.reparameterisations.whitening import whiten
from ordinalis.inference.samples import Mode
from ordinalis.inference.settings import NUTS
from ordinalis.inference.warmup import WarmUp
from ordinalis.model.density.target import Target, split_variables

_MOST_NAMED = 3  # parameters, to tell a mode by
_MOST_THINNING = 64
_SPREAD_DRAWS = 16  # enough for a rough sd of each parameter around a mode


class ChainGroup:
    """Up to four chains, with their own memory and random numbers."""

    def __init__(
        self,
        target: Target,
        density: Program,
        settings: NUTS,
        rng: np.random.Generator,
        budget: Budget,
        tick: Callable[[int], None],
    ) -> None:
        self.target, self.settings, self.rng, self._tick = target, settings, rng, tick
        self.budget, self.report = budget, Program(target.report)
        self.search = ModeSearch(target, *rescale(target, density, rng))
        self.warm_ups: list[WarmUp] = []  # one for each sampled mode
        self._run_work = 0.0  # of the last run's draws
        self.start_afresh()

    def start_afresh(self) -> None:
        """Start new chains in each mode that has any mass."""
        search, self.sampled = self.search, self.search.heavy
        if len(self.sampled) > 1:
            centres = [peak.point for peak in self.sampled]
            parts = list(zip(split_density(search.density, self.sampled), centres, strict=True))
        elif self.sampled:
            parts = [(search.density, self.sampled[0].point)]
        else:
            parts = [(search.density, search.centre)]
        done = self.warmup_iterations
        whitenings = (whiten(self.target, *part, self.rng) for part in parts)
        self.warm_ups = [
            WarmUp(
                AdaptiveChains(whitening, self.settings, self.rng, self.budget), self._tick, done
            )
            for whitening in whitenings
        ]

    @property
    def samplers(self) -> list[AdaptiveChains]:
        return [warm_up.sampler for warm_up in self.warm_ups]

    @property
    def warmup_iterations(self) -> int:
        return max((warm_up.iterations for warm_up in self.warm_ups), default=0)

    @property
    def most_extension(self) -> float:
        """How many times as long the last run may be made."""
        by_thinning = _MOST_THINNING / max(sampler.thin for sampler in self.samplers)
        return min(by_thinning, 1 + self.budget.affordable_extensions(self._run_work))

    def run(self, warmup: int, request: Request) -> bool:
        """Warm up and draw. Return False if a divergence stopped the run."""
        for warm_up in self.warm_ups:
            warm_up.run(warmup)
            warm_up.sampler.thin_within_budget(request.draws * len(self.warm_ups))
        before, samplers = self.budget.used, self.samplers
        if len(samplers) == 1:
            self._run: Run | JumpingRun = Run(samplers[0], self.report)
        else:
            self._run = JumpingRun(samplers, self.report, self.rng)
        is_whole = self._run.draw(request)
        self._run_work = self.budget.used - before
        return is_whole

    def extend(self, times: int, request: Request) -> bool:
        """Make the last run so many times as long, and thin it as much."""
        self.budget.make_room((times - 1) * self._run_work)
        for sampler in self.samplers:
            sampler.thin *= times
        before = self.budget.used
        is_whole = self._run.extend(times, request)
        self._run_work += self.budget.used - before
        return is_whole

    def look_for_modes(self) -> bool:
        """Climb from where the chains are. Return whether any is in a mode not meant for it."""
        positions = [sampler.points_in(self.search.density.program) for sampler in self.samplers]
        return self.search.look_from(np.vstack(positions))

    def modes(self, visited: Ints) -> tuple[Mode, ...]:
        """Describe the modes, if there are several, given the one of each (chain, draw)."""
        peaks = sorted(self.search.peaks, key=lambda peak: -peak.log_mass)
        if len(peaks) < 2:
            return ()
        masses = np.exp([peak.log_mass - peaks[0].log_mass for peak in peaks])
        modes = []
        for peak, values, mass in zip(peaks, self._telling_values(peaks), masses, strict=True):
            inside = visited == (self.sampled.index(peak) if peak in self.sampled else -1)
            if not self.sampled:  # the chains began at the centre, before any search
                inside[:] = peak is self.search.central
            entries = int((inside[:, 1:] & ~inside[:, :-1]).sum())
            modes.append(Mode(values, float(mass / masses.sum()), float(inside.mean()), entries))
        return tuple(modes)

    def _telling_values(self, peaks: list[Peak]) -> list[dict[str, float]]:
        """Return each peak's values of the parameters that differ most, one from a variable."""
        noise = np.random.default_rng(0).standard_normal((_SPREAD_DRAWS, len(peaks[0].point)))
        noise[0] = 0
        reported = []
        for peak in peaks:
            around = to_lanes(peak.point + Root(peak.curvature).times(noise))
            in_model = self.search.density.program.innermost(around)
            reported.append(from_lanes(self.report.output_of_lanes(in_model)))
        by_variable = split_variables(self.target.variables, np.transpose(reported, (2, 0, 1)))
        candidates = []
        for variable in self.target.variables:
            if variable.role == "structural" and variable.free.any():
                values = by_variable[variable.name].reshape(-1, len(peaks), _SPREAD_DRAWS)
                centres, spread = values[..., 0], values.std(axis=2).mean(axis=1)
                distance = np.nan_to_num(np.ptp(centres, axis=1) / spread) * variable.free
                best = distance.argmax()
                candidates.append((-distance[best], variable.element_names()[best], centres[best]))
        named = sorted(candidates, key=lambda each: each[0])[:_MOST_NAMED]
        return [{name: float(at[k]) for _, name, at in named} for k in range(len(peaks))]
