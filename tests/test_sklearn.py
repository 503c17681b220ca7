import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import ordinalis as od
from ordinalis.sklearn import OrdinalClassifier, log_scorer, ranked_probability_score, rps_scorer

WORDS = np.array(["Never", "Rarely", "Sometimes", "Often", "Always"])
pytestmark = pytest.mark.filterwarnings("ignore::ordinalis.CheckWarning")


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    X = pd.DataFrame(
        {
            "my x": rng.normal(size=300),
            "arm": rng.choice(["a", "b"], 300),
            "site": rng.integers(8, size=300),
        }
    )
    location = 1.5 * X["my x"] + (X.arm == "b") + X.site / 4
    return X, np.digitize(location + rng.logistic(size=300), [-1, 0.5, 2, 3.5])


def classifier(*formula, **options):
    return OrdinalClassifier(*formula, **{"draws": 100, "random_state": 0} | options)


@pytest.mark.recorded_seeds
def test_it_passes_scikit_learns_checks():
    results = check_estimator(classifier(draws=20), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


def test_it_gives_the_probabilities_of_a_fit(data):
    X, y = data
    formula = "`my x` + arm + (1 | site)"
    found = classifier(formula, draws=1000).fit(X, y).predict_proba(X[:9])
    fit = od.fit(f"y ~ {formula}", X.assign(y=y), seed=1)
    assert_allclose(found.ravel(), fit.predict(X[:9])["mean"], atol=0.01)


@pytest.mark.parametrize(
    "worded",
    [lambda y: WORDS[y], lambda y: pd.Series(pd.Categorical.from_codes(y, list("zaybx"), True))],
)
def test_words_keep_their_order_and_columns_follow_the_sorted_classes(data, worded):
    X, y = data
    numbers, words = classifier().fit(X, y), classifier().fit(X, worded(y))
    assert list(words.levels_) == list(worded(np.arange(5))) != list(words.classes_)
    assert list(words.predict(X)) == list(worded(numbers.predict(X)))
    assert log_loss(worded(y), words.predict_proba(X)) == pytest.approx(-log_scorer(numbers, X, y))
    assert rps_scorer(make_pipeline(words), X, worded(y)) == pytest.approx(
        rps_scorer(numbers, X, y)
    )


def test_words_of_no_known_order_are_refused(data):
    with pytest.raises(od.DataError, match="levels"):
        classifier().fit(data[0], np.array(["red", "green", "blue", "cyan", "pink"])[data[1]])


def test_arrays_and_tables_agree_and_survive_pickling(data):
    X, y = data[0][["my x", "site"]], data[1]
    expected = classifier().fit(X, y).predict_proba(X)
    for other in (X.to_numpy(), pl.from_pandas(X)):
        again = pickle.loads(pickle.dumps(classifier().fit(other, y)))
        assert_allclose(again.predict_proba(other), expected, atol=1e-9)


def test_the_median_rule_gives_the_middle_level(data):
    fitted = classifier(rule="median").fit(*data)
    below = fitted.predict_proba(data[0]).cumsum(axis=1)
    assert (fitted.predict(data[0]) == (below >= 0.5).argmax(axis=1)).all()


@pytest.mark.recorded_seeds
def test_a_search_on_two_jobs_finds_the_better_formula(data):
    grid = {"formula": ["arm", "y ~ `my x` + arm + (1 | site)"]}
    search = GridSearchCV(classifier(), grid, scoring=rps_scorer, cv=3, n_jobs=2).fit(*data)
    alone = cross_val_score(search.best_estimator_, *data, scoring=rps_scorer, cv=3)
    assert search.best_index_ == 1 and search.best_score_ == pytest.approx(alone.mean())


def test_a_pipeline_beats_the_shares_alone(data):
    columns = make_column_transformer((OneHotEncoder(), ["arm"]), remainder=StandardScaler())
    models = make_pipeline(columns, classifier()), DummyClassifier()
    ours, plain = (cross_val_score(m, *data, scoring=log_scorer, cv=2).mean() for m in models)
    assert ours > plain + 0.1


@pytest.mark.parametrize(
    "formula", [None, "`my x` * rare + s(dose) + (1 + rare | site) + I(`my x` > 4) + C(arm)"]
)
def test_a_fold_may_lack_a_class_and_a_level_and_have_constant_columns(data, formula):
    X, y = data[0].assign(rare=0.0, dose=1.0), data[1].clip(max=3)
    X.loc[:4, ["rare", "dose", "my x"]], X.loc[:4, "arm"], y[:5] = (
        np.arange(5, 20).reshape(5, 3),
        "c",
        4,
    )
    options = {"cv": KFold(2), "error_score": "raise"}
    assert np.isfinite(
        cross_val_score(classifier(formula), X, y, scoring=rps_scorer, **options)
    ).all()
    declared = classifier(formula, levels=range(5)).fit(X[150:], y[150:])
    assert np.isfinite(log_loss(y, declared.predict_proba(X)))
    assert (declared.predict_proba(X)[:, 4] > 0).all()


def test_an_unseen_level_is_averaged_over_those_seen(data):
    X, y = data
    fitted, row = classifier().fit(X, y), X.iloc[[0, 0, 0]].assign(arm=["a", "b", "new"])
    a, b, new = fitted.predict_proba(row)
    assert_allclose(new, a + (b - a) * (X.arm == "b").mean())


def test_missing_values_are_refused_by_name(data):
    X = data[0].copy()
    X.loc[3, "arm"] = None
    with pytest.raises(od.DataError, match="arm is missing"):
        classifier().fit(X, data[1])
    with pytest.raises(od.DataError, match="'arm' has a missing value"):
        classifier().fit(*data).predict(X)


def test_the_ranked_probability_score_by_hand():
    chances = [[0.2, 0.5, 0.3], [0.6, 0.3, 0.1]]
    expected = (0.2**2 + 0.3**2 + 0.6**2 + 0.9**2) / 4
    assert ranked_probability_score([2, 3], chances, labels=[1, 2, 3]) == pytest.approx(expected)
    by_name = np.array(chances)[:, [2, 0, 1]]  # high, low, mid
    found = ranked_probability_score(["mid", "high"], by_name, levels=["low", "mid", "high"])
    assert found == pytest.approx(expected)


@given(st.integers(0, 10_000), st.integers(2, 8))
def test_the_truth_has_the_best_expected_score(seed, levels):
    truth, other = np.random.default_rng(seed).dirichlet(np.ones(levels), 2)
    honest, wrong = (
        ranked_probability_score(range(levels), np.tile(p, (levels, 1)), sample_weight=truth)
        for p in (truth, other)
    )
    assert honest < wrong


def test_sparse_columns_give_what_dense_ones_do(data):
    X, y = data[0][["site"]], data[1]
    sparse, dense = (
        make_pipeline(OneHotEncoder(sparse_output=kind), classifier()).fit(X, y).predict_proba(X)
        for kind in (True, False)
    )
    assert_allclose(sparse, dense)
    with pytest.raises(od.DataError, match="too many to fill in"):
        classifier().fit(csr_array((300, 10**6)), y)


def test_fractional_weights_are_refused_in_the_estimators_terms(data):
    with pytest.raises(od.DataError, match="must hold whole counts"):
        classifier().fit(*data, sample_weight=np.full(300, 0.5))
