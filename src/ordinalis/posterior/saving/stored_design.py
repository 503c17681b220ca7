"""A design in a saved file: its spec, priors and cells. The rest is rebuilt from them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import Any, get_args

import numpy as np
import pandas as pd

from ordinalis.io.levels.scales import Scale
from ordinalis.io.reduction.cells import Cells
from ordinalis.io.reduction.sample import Sample
from ordinalis.io.reduction.times import Time
from ordinalis.model.design import Design, design_from_cells
from ordinalis.model.spec import ModelSpec
from ordinalis.model.variables import Variable
from ordinalis.posterior.saving.archive import expect, require, texts


def pack_design(design: Design) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return JSON and arrays."""
    cells = design.cells
    arrays = {"low": cells.low, "high": cells.high, "count": cells.count}
    if (sample := cells.sample) is not None:
        own = {field.name: getattr(sample, field.name) for field in fields(sample)}
        arrays |= {f"sample/{name}": array for name, array in own.items() if array is not None}
    columns = []
    for number, (name, column) in enumerate(cells.table.items()):
        entry = {"name": name}
        if isinstance(column.dtype, pd.CategoricalDtype):
            entry |= {"categories": column.cat.categories.tolist(), "ordered": column.cat.ordered}
            column = column.cat.codes
        arrays[f"column/{number}"] = column.to_numpy()
        columns.append(entry)
    details = {
        "spec": design.spec.to_json(),
        "priors": design.priors.to_json(),
        "columns": columns,
        "scales": [asdict(scale) for scale in cells.scales],
        "questions": dict(cells.questions),
        "times": dict(cells.times),
        **pack_tally(cells.rows_read, cells.dropped),
    }
    return details, arrays


def unpack_design(
    details: Mapping[str, Any], arrays: Mapping[str, Any], variables: Sequence[Variable] | None
) -> Design:
    """Rebuild a design, and verify that it is the one that any `variables` were drawn from."""
    cells = _unpack_cells(details, arrays)
    design = design_from_cells(ModelSpec.from_json(details["spec"]), cells)
    require(bool(design.spec.survey) == (cells.sample is not None), "its survey design is lost")
    if details["priors"] is not None:
        design = replace(design, priors=design.priors.restored(details["priors"]))
    # Compiled code trusts these to be within their scale.
    levels = np.array([len(scale.labels) for scale in cells.scales])
    top = levels[design.cut_group] if len(levels) > 1 else levels[0]
    require((cells.high < top).all(), "an answer lies outside its scale")
    require(
        variables is None
        or list(map(_outline, design.variables)) == list(map(_outline, variables)),
        "its draws do not belong to its model and data",
    )
    return design


def pack_tally(rows_read: int, dropped: Mapping[str, int]) -> dict[str, Any]:
    """Return as JSON how many rows were read, and how many were dropped for each reason."""
    return {"rows_read": rows_read, "dropped": dict(dropped)}


def unpack_tally(details: Mapping[str, Any]) -> tuple[int, dict[str, int]]:
    """Invert `pack_tally`."""
    dropped = {reason: expect(rows, int) for reason, rows in details["dropped"].items()}
    return expect(details["rows_read"], int), dropped


def _outline(variable: Variable) -> tuple[Any, ...]:
    constant = np.flatnonzero(~variable.free).tolist()
    return variable.name, variable.dims, variable.labels, variable.role, constant


def _unpack_cells(details: Mapping[str, Any], arrays: Mapping[str, Any]) -> Cells:
    low, high, count = arrays["low"], arrays["high"], arrays["count"]
    require(
        low.shape == high.shape == count.shape == (len(count),)
        and (low.dtype.kind in "iu" and high.dtype.kind in "iu" and count.dtype.kind == "f")
        and ((low >= 0) & (low <= high) & (count > 0) & np.isfinite(count)).all(),
        "its answers or counts are impossible",
    )
    columns = {}
    for number, entry in enumerate(details["columns"]):
        name, values = expect(entry["name"], str), arrays[f"column/{number}"]
        if "categories" in entry:
            categories = list(texts(entry["categories"]))
            values = pd.Categorical.from_codes(values, categories, expect(entry["ordered"], bool))
            complete = not values.isna().any()
        else:
            complete = values.dtype == np.float64 and bool(np.isfinite(values).all())
        require(complete and values.shape == count.shape, f"the column {name!r} is incomplete")
        columns[name] = values
    table = pd.DataFrame(columns, index=pd.RangeIndex(len(count)))
    scales = tuple(map(unpack_scale, details["scales"]))
    questions = {name: expect(text, str) for name, text in details.get("questions", {}).items()}
    times = {name: expect(time, str) for name, time in details.get("times", {}).items()}
    require(set(times.values()) <= set(get_args(Time)), "a column counts an unknown kind of time")
    cells = Cells(table, low, high, count, scales, *unpack_tally(details), (), questions, times)
    return (
        replace(cells, sample=_unpack_sample(arrays, count)) if "sample/cell" in arrays else cells
    )


def _unpack_sample(arrays: Mapping[str, Any], count: Any) -> Sample:
    cell, stratum = arrays["sample/cell"], arrays["sample/stratum"]
    people, weight = arrays["sample/count"], arrays["sample/weight"]
    cluster = arrays.get("sample/cluster")
    places = [cell + 1, stratum, stratum if cluster is None else cluster]
    require(
        all(each.shape == (len(cell),) for each in (*places, people, weight))
        and all(p.dtype.kind == "i" and 0 <= p.min() <= p.max() <= len(cell) for p in places)
        and ((people > 0) & (weight >= 0)).all(),
        "its survey design is impossible",
    )
    sample = Sample(cell, people, weight, stratum, cluster)
    summed = sample.by_cell(1)
    is_sound = summed.shape == count.shape and np.allclose(summed, count)
    require(is_sound, "its survey weights do not match its counts")
    return sample


def unpack_scale(entry: Mapping[str, Any]) -> Scale:
    """Return an answer scale from its stored fields."""
    labels, scores = texts(entry["labels"]), tuple(map(float, entry["scores"]))
    require(len(set(labels)) == len(labels) == len(scores), "an answer scale is inconsistent")
    return Scale(labels, scores, expect(entry["source"], str))
