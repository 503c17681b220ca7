"""Labelled draws, with their checks. Ordinal fits and stage fits both hold one."""

import inspect
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ordinalis import __version__
from ordinalis.arguments import require_interval
from ordinalis.arrays import Bools, Floats
from ordinalis.errors import CheckWarning, OrdinalisError
from ordinalis.inference.convergence import Statistics, compute_statistics
from ordinalis.inference.samples import Samples
from ordinalis.io.values import as_list
from ordinalis.model.variables import Variable
from ordinalis.posterior.diagnosis import Diagnosis

if TYPE_CHECKING:
    import xarray as xr

SUMMARY_COLUMNS = ("mean", "sd", "lower", "upper", "ess_bulk", "ess_tail", "r_hat")
_CHECKED_INTERVAL = 0.95  # the one that the convergence statistics come with


@dataclass(frozen=True, eq=False, repr=False)
class Draws:
    """The draws of a posterior. Every array that it hands out is a read-only view."""

    variables: tuple[Variable, ...]
    samples: Samples
    diagnosis: Diagnosis
    interval: float = _CHECKED_INTERVAL  # the probability of the intervals that summarise them

    def with_interval(self, interval: float | None) -> "Draws":
        """Return the same draws, summarised by intervals of this probability. None keeps theirs."""
        if interval is None:
            return self
        require_interval(interval)
        return self if interval == self.interval else replace(self, interval=float(interval))

    @property
    def chains(self) -> int:
        """The number of chains."""
        return self.samples.values[self.variables[0].name].shape[-2]

    @property
    def draws(self) -> int:
        """The number of draws in each chain."""
        return self.samples.values[self.variables[0].name].shape[-1]

    @property
    def total(self) -> int:
        """The number of draws in all chains together."""
        return self.chains * self.draws

    def __repr__(self) -> str:
        names = ", ".join(repr(variable.name) for variable in self.variables)
        return f"<Draws: {self.chains} x {self.draws} of {names}>"

    def __contains__(self, name: object) -> bool:
        return name in self.samples.values

    def __getitem__(self, name: str) -> Floats:
        """Return a variable's draws as (*shape, chains * draws), chain after chain."""
        shape = self.variable(name).shape
        return _read_only(self.samples.values[name].reshape(*shape, self.total))

    def variable(self, name: str) -> Variable:
        """Return the variable of this name."""
        for variable in self.variables:
            if variable.name == name:
                return variable
        names = ", ".join(repr(variable.name) for variable in self.variables)
        raise OrdinalisError(f"The posterior has no variable {name!r}. It has {names}.")

    def statistics(self, name: str) -> Statistics:
        """Return a variable's statistics. Those of a derived one are computed on first use."""
        if name not in self._statistics:
            values = self.samples.values[self.variable(name).name]
            found = self.diagnosis.statistics.get(name) or compute_statistics(values)
            if self.interval != _CHECKED_INTERVAL:
                found = _with_limits(found, self[name].reshape(-1, self.total), self.interval)
            if self.diagnosis.without_mean:
                heavy = np.isin(self.variable(name).element_names(), self.diagnosis.without_mean)
                found = _by_quartiles(found, self[name].reshape(-1, self.total), heavy)
            self._statistics[name] = found
        return self._statistics[name]

    @cached_property
    def _statistics(self) -> dict[str, Statistics]:
        return {}

    def summary(self, variables: str | Iterable[str] | None = None) -> pd.DataFrame:
        """Return a row for each element of `variables` (by default all), less absent ones."""
        if variables is None:
            variables = [variable.name for variable in self.variables]
        names: list[str] = []
        tables = [np.empty((0, len(SUMMARY_COLUMNS)))]
        for name in as_list(variables):
            variable, statistics = self.variable(name), self.statistics(name)
            table = np.column_stack([getattr(statistics, column) for column in SUMMARY_COLUMNS])
            present = variable.free | ~np.isnan(statistics.mean)
            names += np.array(variable.element_names(), object)[present].tolist()
            tables.append(table[present])
        index = pd.Index(names, name="parameter")
        return pd.DataFrame(np.concatenate(tables), index, list(SUMMARY_COLUMNS))

    @cached_property
    def posterior(self) -> "xr.Dataset":
        """The draws, with `chain` and `draw` first and text labels."""
        arrays, labels = {}, {}
        for variable in self.variables:
            values = np.moveaxis(self.samples.values[variable.name], (-2, -1), (0, 1))
            arrays[variable.name] = (("chain", "draw", *variable.dims), _read_only(values))
            for dim, along in zip(variable.dims, variable.labels, strict=True):
                # Fixed-width text would give every label the room of the longest.
                labels[dim] = np.array(along, object)
        return self._dataset(arrays, labels)

    def to_datatree(self, groups: Mapping[str, "xr.Dataset"] | None = None) -> "xr.DataTree":
        """Return what ArviZ reads, with further `groups` such as `log_likelihood`."""
        import xarray as xr

        tree = {"posterior": self.posterior}
        if (record := self.samples.trajectories) is not None:
            statistics = {
                "lp": record.log_density,
                "energy": record.energy,
                "acceptance_rate": record.acceptance,
                "n_steps": record.steps,
                "diverging": record.diverging,
                "reached_max_treedepth": record.saturated,
                "step_size": np.full(record.energy.shape, record.step_size),
            }
            arrays = {name: (("chain", "draw"), _read_only(a)) for name, a in statistics.items()}
            tree["sample_stats"] = self._dataset(arrays, {})
        return xr.DataTree.from_dict(tree | dict(groups or {}))

    def _dataset(self, arrays: dict[str, Any], labels: dict[str, Any]) -> "xr.Dataset":
        import xarray as xr

        numbers = {"chain": np.arange(self.chains), "draw": np.arange(self.draws)}
        source = {"inference_library": "ordinalis", "inference_library_version": __version__}
        return xr.Dataset(arrays, numbers | labels, source)


def _by_quartiles(found: Statistics, draws: Floats, chosen: Bools) -> Statistics:
    """Give some elements their median as a mean, and the sd of a normal with their quartiles."""
    mean, sd = found.mean.copy(), found.sd.copy()
    lower, mean[chosen], upper = np.quantile(draws[chosen], [0.25, 0.5, 0.75], axis=1)
    sd[chosen] = (upper - lower) / (2 * NormalDist().inv_cdf(0.75))
    return found._replace(mean=mean, sd=sd)


def warn_if_failed(diagnosis: Diagnosis) -> None:
    """Issue a `CheckWarning` with the problems, if any."""
    if not diagnosis.ok:
        warn_at_caller(str(diagnosis))


def warn_at_caller(message: str) -> None:
    """Issue a `CheckWarning` at the user's line that called us."""
    package, level, frame = Path(__file__).parents[1], 1, inspect.currentframe()
    while frame is not None and Path(frame.f_code.co_filename).is_relative_to(package):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, CheckWarning, stacklevel=level)


def _with_limits(found: Statistics, values: Floats, interval: float) -> Statistics:
    parts = np.array_split(values, 1 + values.size // 4_000_000)  # each is copied
    tails = (1 - interval) / 2, (1 + interval) / 2
    with np.errstate(invalid="ignore"):
        lower, upper = np.hstack([np.quantile(part, tails, axis=1) for part in parts])
    absent = np.isnan(found.mean)
    lower[absent] = upper[absent] = np.nan
    return found._replace(lower=lower, upper=upper)


def _read_only(values: Any) -> Any:
    view = values.view()
    view.flags.writeable = False
    return view
