"""Saved results of any kind: draws with their checks, plus that kind's own JSON and arrays."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, get_args

import numpy as np

from ordinalis.files import FilePath
from ordinalis.inference.convergence import Statistics
from ordinalis.inference.samples import Attempt, Mode, Samples, Trajectories
from ordinalis.model.variables import Domain, Variable
from ordinalis.posterior.diagnosis import Diagnosis, Kind, Problem
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.saving.archive import (
    expect,
    explaining_damage,
    require,
    texts,
    write_archive,
)

_PER_DRAW = ("log_density", "energy", "acceptance", "steps", "diverging", "saturated")


@dataclass(frozen=True)
class Saved:
    """The contents of a file. `kind` tells `od.load` what to build from them."""

    kind: str
    details: Mapping[str, Any]  # anything that JSON holds
    arrays: Mapping[str, Any]  # of numbers or booleans, under names of ours, never the user's
    sampled: Draws | None = None  # a result such as a power analysis keeps no draws

    @property
    def draws(self) -> Draws:
        """The draws of a result that must have them."""
        if self.sampled is None:
            raise ValueError("it holds no draws")
        return self.sampled


def write_saved(path: FilePath, saved: Saved) -> None:
    """Write `saved` atomically."""
    arrays = {f"data/{name}": array for name, array in saved.arrays.items()}
    draws = None if saved.sampled is None else _pack_draws(saved.sampled, arrays)
    write_archive(path, {"kind": saved.kind, "details": saved.details, "draws": draws}, arrays)


def unpack_saved(path: FilePath, document: Mapping[str, Any], arrays: Mapping[str, Any]) -> Saved:
    """Verify the contents of the archive at `path`."""
    own = _under("data/", arrays)
    with explaining_damage(path):
        draws = _unpack_draws(document["draws"], arrays) if document.get("draws") else None
        return Saved(expect(document["kind"], str), expect(document["details"], dict), own, draws)


def bundle(kind: str, details: Mapping[str, Any], parts: Sequence[Saved]) -> Saved:
    """Join the contents of several results, each with its own draws, for one file."""
    entries = []
    arrays: dict[str, Any] = {}
    for number, part in enumerate(parts):
        own = {f"data/{name}": array for name, array in part.arrays.items()}
        # The first part's draws are those of the file.
        draws = _pack_draws(part.draws, own) if number else None
        entries.append({"kind": part.kind, "details": part.details, "draws": draws})
        arrays |= {f"{number}/{name}": array for name, array in own.items()}
    return Saved(kind, {**details, "parts": entries}, arrays, parts[0].draws)


def unbundle(saved: Saved) -> list[Saved]:
    """Return the parts that `bundle` joined."""
    parts = []
    for number, entry in enumerate(expect(saved.details["parts"], list)):
        own = _under(f"{number}/", saved.arrays)
        draws = _unpack_draws(entry["draws"], own) if number else saved.draws
        parts.append(Saved(entry["kind"], entry["details"], _under("data/", own), draws))
    return parts


def _under(folder: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {name.removeprefix(folder): a for name, a in arrays.items() if name.startswith(folder)}


def _pack_draws(draws: Draws, arrays: dict[str, Any]) -> dict[str, Any]:
    """Add the arrays of `draws` to `arrays`, and return the rest as JSON."""
    samples, diagnosis = draws.samples, draws.diagnosis
    # Arrays go by number, since a variable's name holds the name of a user's column.
    for number, variable in enumerate(draws.variables):
        arrays[f"draws/{number}"] = samples.values[variable.name]
        if variable.constant is not None:
            arrays[f"constant/{number}"] = np.asarray(variable.constant)
        if variable.name in diagnosis.statistics:
            arrays[f"statistics/{number}"] = np.array(diagnosis.statistics[variable.name])
    if samples.sampled_log_prior is not None:
        arrays["sampled_log_prior"] = samples.sampled_log_prior
    tuning = None
    if (record := samples.trajectories) is not None:
        arrays |= {f"trajectories/{name}": getattr(record, name) for name in _PER_DRAW}
        tuning = {
            "step_size": float(record.step_size),
            "target_accept": float(record.target_accept),
        }
    return {
        "variables": [
            {"name": v.name, "dims": v.dims, "labels": v.labels, "role": v.role, "domain": v.domain}
            for v in draws.variables
        ],
        "interval": draws.interval,
        "method": samples.method,
        "seed": samples.seed,
        "warmup": samples.warmup,
        "trajectories": tuning,
        "problems": [asdict(problem) for problem in diagnosis.problems],
        "divergences": diagnosis.divergences,
        **_pack_mixing(diagnosis),
        "without_mean": diagnosis.without_mean,
        "modes": [asdict(mode) for mode in diagnosis.modes],
        "attempts": [asdict(attempt) | _pack_mixing(attempt) for attempt in diagnosis.attempts],
    }


def _pack_mixing(judged: Diagnosis | Attempt) -> dict[str, float | None]:
    figures = {"r_hat": judged.r_hat, "ess": judged.ess}
    return {name: value if math.isfinite(value) else None for name, value in figures.items()}


def _unpack_mixing(stored: Mapping[str, Any]) -> tuple[float, float]:
    r_hat, ess = (math.nan if stored[k] is None else float(stored[k]) for k in ("r_hat", "ess"))
    return r_hat, ess


def _unpack_draws(stored: Mapping[str, Any], arrays: Mapping[str, Any]) -> Draws:
    run = arrays["draws/0"].shape[-2:]
    require(len(run) == 2 and min(run) > 0 and stored["variables"], "it holds no draws")
    variables, values, statistics = [], {}, {}
    for number, entry in enumerate(stored["variables"]):
        variable = _unpack_variable(entry, arrays.get(f"constant/{number}"))
        name, array = variable.name, arrays[f"draws/{number}"]
        fits = array.shape == (*variable.shape, *run) and array.dtype.kind == "f"
        require(fits and name not in values, f"the draws of {name!r} do not match their labels")
        variables.append(variable)
        values[name] = array
        if variable.role != "derived":
            table = arrays[f"statistics/{number}"]
            fits = table.shape == (len(Statistics._fields), math.prod(variable.shape))
            require(fits, f"the statistics of {name!r} do not match its draws")
            statistics[name] = Statistics(*table)

    record = None
    if (tuning := stored["trajectories"]) is not None:
        per_draw = {name: arrays[f"trajectories/{name}"] for name in _PER_DRAW}
        require(all(a.shape == run for a in per_draw.values()), "the sampler's record is misshapen")
        record = Trajectories(
            **per_draw,
            step_size=float(tuning["step_size"]),
            target_accept=float(tuning["target_accept"]),
        )
    seed, warmup = expect(stored["seed"], int), expect(stored["warmup"], int)
    # Format 1 recorded neither modes nor attempts.
    modes = tuple(map(_unpack_mode, stored.get("modes", ())))
    attempts = tuple(map(_unpack_attempt, stored.get("attempts", ())))
    samples = Samples(values, expect(stored["method"], str), seed, warmup, record, modes)
    if (density := arrays.get("sampled_log_prior")) is not None:
        require(density.shape == (math.prod(run),), "the sampler's record is misshapen")
        samples = replace(samples, sampled_log_prior=density)
    divergences, (r_hat, ess) = expect(stored["divergences"], int), _unpack_mixing(stored)
    problems = tuple(map(_unpack_problem, stored["problems"]))
    heavy = texts(stored.get("without_mean", []))
    diagnosis = Diagnosis(problems, divergences, r_hat, ess, statistics, modes, attempts, heavy)
    return Draws(tuple(variables), samples, diagnosis).with_interval(stored.get("interval"))


def _unpack_variable(entry: Mapping[str, Any], constant: Any) -> Variable:
    labels = tuple(map(texts, entry["labels"]))
    variable = Variable(
        expect(entry["name"], str),
        texts(entry["dims"]),
        labels,
        entry["role"],
        constant,
        entry["domain"],
    )
    require(
        len(variable.dims) == len(labels)
        and variable.domain in get_args(Domain)
        and variable.role in ("structural", "effect", "derived")
        and (constant is None or (constant.dtype == bool and constant.shape == variable.shape)),
        f"the description of {variable.name!r} is inconsistent",
    )
    return variable


def _unpack_mode(entry: Mapping[str, Any]) -> Mode:
    values = {name: float(value) for name, value in expect(entry["values"], dict).items()}
    shares = float(entry["estimated_share"]), float(entry["share"])
    return Mode(values, *shares, expect(entry["entries"], int))


def _unpack_attempt(entry: Mapping[str, Any]) -> Attempt:
    modes, is_extension = expect(entry["modes"], int), bool(entry.get("is_extension"))
    return Attempt(texts(entry["failed"]), *_unpack_mixing(entry), modes, is_extension)


def _unpack_problem(entry: Mapping[str, Any]) -> Problem:
    require(entry["kind"] in get_args(Kind), "it reports an unknown check")
    return Problem(entry["kind"], expect(entry["finding"], str), texts(entry["parameters"]))
