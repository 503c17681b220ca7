"""Models and results in other processes and threads."""

import copy
import multiprocessing
import pickle
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import methodcaller

import matplotlib
import pytest
from checked_fits import checked_kind
from model_kinds import KINDS, survey
from numpy.testing import assert_array_equal

import ordinalis as od

pytestmark = pytest.mark.filterwarnings("ignore::ordinalis.CheckWarning")
BRIEF = {"draws": 20, "seed": 1, "threads": 1}
COPIES = [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]


def model_of(kind):
    formula, options = KINDS[kind]
    return od.Model(formula, survey().assign(email="confidential"), **options)


@pytest.mark.parametrize("kind", ["fixed", "scales"])
def test_a_copied_model_gives_the_same_draws_after_the_first_is_gone(kind):
    model = model_of(kind)
    expected, copies = model.fit(**BRIEF).posterior, [make(model) for make in COPIES]
    assert b"confidential" not in pickle.dumps(model)
    del model
    assert all(each.fit(**BRIEF).posterior.identical(expected) for each in copies)


RESULTS = {
    "fit": lambda: model_of("fixed").fit(**BRIEF),
    "mle": lambda: od.mle("y ~ x", survey()),
    "rank": lambda: od.rank(survey(), item="judge", rating="y", **BRIEF),
    "survey": lambda: od.survey(survey(), items=["y"], by="arm", **BRIEF),
    "give_n": lambda: od.give_n(od.simulate_give_n(12, seed=1), toys=15, stage="age", **BRIEF),
    "power": lambda: od.power(control=[1, 2, 1], odds_ratio=2, n=[40], simulations=2, **BRIEF),
    "loo": lambda: checked_kind("fixed").loo(),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_a_result_that_has_been_used_can_be_copied(kind):
    result = RESULTS[kind]()
    uses = [str, *(methodcaller(n) for n in ("predict", "loo", "summary") if hasattr(result, n))]
    expected = [str(use(result)) for use in uses]
    for make in COPIES:
        twin = make(result)
        assert [str(use(twin)) for use in uses] == expected


def by_multiprocessing(work):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work)


def by_joblib(work):
    joblib = pytest.importorskip("joblib")
    # With no threshold, every array arrives as a read-only map of a file, as large ones do.
    return joblib.Parallel(2, max_nbytes=0)([joblib.delayed(work)()])[0]


@pytest.mark.recorded_seeds
@pytest.mark.parametrize("elsewhere", [by_multiprocessing, by_joblib])
def test_a_model_goes_to_another_process_and_its_fit_comes_back(elsewhere):
    work = partial(model_of("fixed").fit, **BRIEF)
    found, expected = elsewhere(work), work()
    assert found.posterior.identical(expected.posterior)
    assert found.predict().equals(expected.predict())


def test_one_model_can_be_fitted_by_several_threads():
    model = model_of("fixed")

    def draws(seed):
        return model.fit(**BRIEF | {"seed": seed}).draws["coef"]

    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(draws, [1, 2, 3])), list(map(draws, [1, 2, 3])))


def test_reports_from_several_threads_are_the_same_and_change_no_settings(tmp_path):
    fit = checked_kind("plain")

    def page(name):
        fit.report(tmp_path / name)
        return (tmp_path / name).read_bytes()

    expected = page("alone")
    settings, filters, interval = (
        dict(matplotlib.rcParams.copy()),
        [*warnings.filters],
        sys.getswitchinterval(),
    )
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(2) as pool:
            assert [found == expected for found in pool.map(page, "ab")] == [True] * 2
    finally:
        sys.setswitchinterval(interval)
    assert dict(matplotlib.rcParams.copy()) == settings
    assert warnings.filters == filters
