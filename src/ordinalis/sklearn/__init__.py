"""Ordinal regression as a scikit-learn estimator. It needs `pip install "ordinalis[sklearn]"`."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ImportError('ordinalis.sklearn needs scikit-learn: pip install "ordinalis[sklearn]"')

from ordinalis.sklearn.classifier import OrdinalClassifier
from ordinalis.sklearn.scoring import log_scorer, ranked_probability_score, rps_scorer

__all__ = ["OrdinalClassifier", "log_scorer", "ranked_probability_score", "rps_scorer"]
