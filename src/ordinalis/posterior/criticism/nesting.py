"""Whether one model is a special case of another, on the same answers."""

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.sparse.linalg import LinearOperator, lsmr

from ordinalis.errors import OrdinalisError
from ordinalis.model.design import Design
from ordinalis.model.encoding import Encoding
from ordinalis.model.part import Encoded
from ordinalis.posterior.criticism.pairing import NamedCells, match_cells
from ordinalis.words import listed

_OUTSIDE = 1e-5  # the share of a column's length that rounding cannot explain


def not_nested(reason: str) -> OrdinalisError:
    """Return the error for two models that cannot be tested against each other."""
    return OrdinalisError(
        f"A likelihood-ratio test needs one model to be a special case of the other, but {reason}. "
        "Compare their .aic instead."
    )


def _parts(encoding: Encoding, rows: Encoded) -> dict[str, csr_array]:
    """Return the columns on which each part of the model can depend."""
    cuts = encoding.cuts.matrix(rows[encoding.cuts])
    # Cuts that differ between rows can also shift them.
    spans = {
        "location": [*encoding.location.span(rows), cuts],
        "scale": encoding.scale.span(rows),
        "cuts": [cuts],
    }
    return {name: csr_array(hstack(matrices)) for name, matrices in spans.items()}


def _distinct_gaps(design: Design) -> int:
    return len(set(design.encoding.cuts.gap_classes(len(design.encoding.levels))))


def _standardised(matrix: csr_array) -> LinearOperator:
    rows, width = matrix.shape
    mean = matrix.sum(axis=0) / rows
    squares = np.bincount(matrix.indices, (matrix.data - mean[matrix.indices]) ** 2, width)
    norm = np.sqrt(squares + (rows - np.bincount(matrix.indices, minlength=width)) * mean**2)
    unit = np.divide(1, norm, out=np.zeros(width), where=norm > 0)
    return LinearOperator(
        matrix.shape,
        lambda x: matrix @ (x * unit) - mean @ (x * unit),
        lambda y: (y @ matrix - mean * y.sum()) * unit,
        dtype=float,
    )


def _spans(outer: csr_array, inner: csr_array) -> bool:
    """Return whether a constant and `outer` can form a random mixture of `inner`, and so all."""
    mixture = _standardised(inner) @ np.random.default_rng(0).uniform(1, 2, inner.shape[1])
    left = np.linalg.norm(mixture)
    if left and outer.shape[1]:
        limits = {"atol": 1e-12, "btol": 1e-9, "conlim": 0, "maxiter": 20 * outer.shape[1] + 100}
        left = lsmr(_standardised(outer), mixture, **limits)[3]
    return bool(left <= _OUTSIDE * np.linalg.norm(mixture))


def require_nested(smaller: Design, larger: Design, extra: int) -> None:
    """Raise if the data differ, or if `smaller` is plainly no special case of `larger`.

    `larger` has `extra` more parameters.
    """
    match_cells(
        NamedCells.of_design("The smaller fit", smaller), NamedCells.of_design("the larger", larger)
    )
    small, large = smaller.spec, larger.spec
    for name in ("link", "family"):
        if getattr(small, name) != getattr(large, name):
            raise not_nested(f"each has its own {name}")
    if not extra:
        raise not_nested("they have the same number of parameters")
    if absent := [repr(c) for c in smaller.cells.table.columns if c not in larger.cells.table]:
        raise not_nested(f"only the smaller model uses {listed(absent)}")
    if _distinct_gaps(smaller) > _distinct_gaps(larger):
        raise not_nested("the smaller model's cuts are spaced more freely")
    rows = smaller.encoding.encode(larger.cells.table)
    inner, outer = _parts(smaller.encoding, rows), _parts(larger.encoding, larger.rows)
    for own, other in zip(smaller.encoding.predictors, larger.encoding.predictors, strict=True):
        # The larger model must also make up any difference in what each takes as known.
        difference = own.known_part(rows) - other.known_part(larger.rows)
        inner[own.role.name] = hstack([inner[own.role.name], difference[:, None]], format="csr")
    for part in inner:
        if not _spans(outer[part], inner[part]):
            raise not_nested(f"the larger model's terms cannot form the smaller one's {part}")
