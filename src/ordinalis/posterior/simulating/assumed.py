"""Parameter values that a user assumes: read, checked, and completed from their populations."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Bools, Floats
from ordinalis.errors import OrdinalisError
from ordinalis.io.values import listing, text_of
from ordinalis.model.design import Design
from ordinalis.model.priors.assignment import split_key
from ordinalis.model.tables import Values
from ordinalis.model.variables import Variable

SIMULATED_ANSWERS = "answers"  # the variable that holds them in a prior predictive Dataset
_ROUNDING = 0.021  # shares are usually typed to two decimals


def read_parameters(design: Design, given: Any) -> Values:
    """Return one sample of each variable but `baseline`. What is left to be drawn is NaN."""
    variables = {v.name: v for v in design.variables if v.role != "derived"}
    values = {name: _known(design, variable) for name, variable in variables.items()}
    present = {name: np.ones(variable.shape, bool) for name, variable in variables.items()}
    if len(design.encoding.scales) > 1 and variables["cut"].constant is not None:
        present["cut"] = ~variables["cut"].constant

    entries = _entries(given)
    # Whole variables come first, so that a single element can replace part of one.
    for key in sorted(entries, key=lambda key: key not in variables):
        if split_key(key, ["baseline", SIMULATED_ANSWERS]):
            continue
        name, position = (key, ()) if key in variables else find_element(design, key)
        labels = variables[name].labels[len(position) :]
        where: Any = (*position, ...)
        _assign(key, entries[key], labels, present[name][where], values[name][where])

    _require_complete(design, variables, values, present)
    _require_valid(design, values)
    return {name: array[..., None] for name, array in values.items()}


def find_element(design: Design, key: str) -> tuple[str, tuple[int, ...]]:
    """Return the variable and the position of an element such as `coef[dose]`."""
    variables = {v.name: v for v in design.variables if v.role != "derived"}
    found = split_key(key, variables)
    names = variables[found[0]].element_names() if found else list(variables)
    if found and key in names:
        shape = variables[found[0]].shape
        return found[0], tuple(map(int, np.unravel_index(names.index(key), shape)))
    close = get_close_matches(key, names[:10_000], n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise OrdinalisError(f"The model has no parameter {key!r}.{hint} It has {listing(names)}.")


def with_effects(design: Design, values: Values, rng: np.random.Generator) -> Values:
    """Return the values, with each group that was left out drawn from its population."""
    full, encoding = dict(values), design.encoding
    for part in (encoding.cuts, *encoding.terms):
        if any(each.drawn_from and np.isnan(values[each.name]).any() for each in part.parameters()):
            for name, drawn in part.draw_groups(rng, values).items():
                full[name] = np.where(np.isnan(values[name]), drawn, values[name])
    return full


def _entries(given: Any) -> dict[str, Any]:
    if isinstance(given, pd.Series):
        given = given.to_dict()
    if not isinstance(given, Mapping):
        raise OrdinalisError(
            'parameters must be a dict, such as {"cut": [-1, 1], "coef[dose]": 0.5}, or one draw '
            f"of a Dataset, not {type(given).__name__}."
        )
    return {str(key): value for key, value in given.items()}


def _known(design: Design, variable: Variable) -> Floats:
    """Return the elements that the model itself sets, and NaN for the others."""
    values = np.full(variable.shape, np.nan)
    if variable.constant is None:
        return values
    if variable.name == "cut":
        if pins := design.encoding.cuts.pins:
            values[[0, -1]] = pins
        return values
    if variable.domain in ("correlation", "simplex"):
        known = np.eye(len(values)) if variable.domain == "correlation" else 1.0
    else:
        known = np.reshape(
            [prior.bounds[0] for prior in design.priors.of(variable.name)], values.shape
        )
    return np.where(variable.constant, known, values)


def _assign(
    key: str, value: Any, labels: Sequence[Sequence[str]], present: Bools, out: Floats
) -> None:
    if hasattr(value, "dims"):
        value = _by_label(key, value, labels)
    if labels and isinstance(value, Mapping | pd.Series):
        positions = {label: position for position, label in enumerate(labels[0])}
        for label, part in value.items():
            if (position := positions.get(text_of(label))) is None:
                raise OrdinalisError(
                    f"{key!r} has no element {label!r}. It has {listing(labels[0])}."
                )
            _assign(f"{key}[{label}]", part, labels[1:], present[position], out[position, ...])
        return
    wanted = " x ".join(str(len(each)) for each in labels) if present.all() else present.sum()
    if labels:
        wanted = f"{wanted} numbers, for {' by '.join(listing(each, 6) for each in labels)}"
    try:
        numbers = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise OrdinalisError(f"{key!r} must be {wanted or 'a number'}, not {value!r}.") from None
    if numbers.squeeze().shape == out.squeeze().shape:
        numbers = numbers.reshape(out.shape)[present]
    elif numbers.ndim > 1 or out.ndim != 1 or numbers.size != present.sum():
        raise OrdinalisError(
            f"{key!r} must be {wanted or 'a number'}, but it has the shape {numbers.shape}."
        )
    if not np.isfinite(numbers).all():
        raise OrdinalisError(f"{key!r} must be finite, but holds {listing(numbers.ravel())}.")
    out[present] = numbers


def _by_label(key: str, array: Any, labels: Sequence[Sequence[str]]) -> Any:
    """Return one draw of a DataArray: as numbers, or as a dict where its labels differ."""
    sampling = [dim for dim in ("chain", "draw") if dim in array.dims]
    if any(array.sizes[dim] > 1 for dim in sampling):
        raise OrdinalisError(
            f"{key!r} holds many draws. Choose one, as in .isel(chain=0, draw=0), or take their "
            'mean with .mean(["chain", "draw"]).'
        )
    array = array.squeeze(sampling)
    own = [tuple(map(text_of, array.indexes.get(dim, ()))) for dim in array.dims]
    if own == list(labels) or not (own and own[0]):
        return array.to_numpy()
    return dict(zip(own[0], array, strict=True))


def _require_complete(
    design: Design, variables: Mapping[str, Variable], values: Values, present: Mapping[str, Bools]
) -> None:
    needed = set(values)
    for name in (name for name in values if variables[name].domain == "correlation"):
        values[name] = np.where(np.isnan(values[name]), values[name].T, values[name])
    absent = {name: np.isnan(values[name]) & present[name] for name in values}
    for name in variables:
        if population := design.encoding.parameters[name].drawn_from:
            if not absent[name].any():
                needed -= set(population)
            absent[name] &= ~absent[name].all(axis=-1, keepdims=True)
    missing = [
        variable.name if absent[name].all() and variable.shape != (1,) else element
        for name, variable in variables.items()
        if name in needed and absent[name].any()
        for element in np.array(variable.element_names(), object)[absent[name].ravel()]
    ]
    if missing:
        raise OrdinalisError(
            f"parameters has no value for {listing(dict.fromkeys(missing))}. Only whole groups' "
            "effects may be left out, and are then drawn from their population."
        )


def _require_valid(design: Design, values: Values) -> None:
    encoding = design.encoding
    cuts = values["cut"].reshape(-1, len(encoding.boundaries))
    for groups in encoding.groups_by_scale() if encoding.cuts.family.ordered else ():
        own = cuts[np.ix_(groups, encoding.boundary_positions(groups[0]))]
        for row in np.flatnonzero((np.diff(own) < 0).any(axis=1))[:1]:
            whose = f" of {encoding.cut_groups[groups[row]]!r}" if encoding.cut_groups else ""
            raise OrdinalisError(f"The cuts{whose} must increase, but are {listing(own[row])}.")
    for name, array in values.items():
        domain = encoding.parameters[name].variable.domain
        if domain == "positive" and (array < 0).any():
            raise OrdinalisError(f"{name!r} is a spread, so it cannot be negative.")
        if np.isnan(array).any():
            continue
        if domain == "simplex":
            values[name] = checked_shares(repr(name), array)
        if domain == "correlation" and not _is_correlation(array):
            raise OrdinalisError(
                f"{name!r} must be a correlation matrix: symmetric, with 1 on its diagonal, and "
                "with correlations between -1 and 1 that can all hold at once."
            )


def checked_shares(name: str, shares: Floats) -> Floats:
    """Return shares that sum to 1, given ones that do so but for rounding."""
    if (shares < 0).any() or not abs(shares.sum() - 1) <= _ROUNDING:
        raise OrdinalisError(
            f"{name} must be shares that sum to 1, none negative, not {listing(shares)}."
        )
    return shares / shares.sum()


def _is_correlation(matrix: Floats) -> bool:
    shaped = np.allclose(matrix, matrix.T) and np.allclose(matrix.diagonal(), 1)
    return bool(shaped and np.linalg.eigvalsh(matrix)[0] > -1e-6)
