"""Near misses in Give-N, the verdict on fit, and titrated sessions."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose
from titration import scores
from truths.stages import STAGES, Children, fixed_session, long_session, scored, titrated_session

import ordinalis as od
from ordinalis.engine.program import Program
from ordinalis.model.density.target import split_variables
from ordinalis.tasks.stages.density import stage_target
from ordinalis.tasks.stages.near_misses import PARTS
from ordinalis.tasks.stages.posterior.chances import answer_chances
from ordinalis.tasks.stages.posterior.stage_simulation import stage_log_likelihood
from ordinalis.tasks.stages.rules import give_n_rule
from ordinalis.tasks.stages.spec import StageSpec
from ordinalis.tasks.stages.trials.counts import ChildTrials
from ordinalis.tasks.stages.trials.design import design_stages

BOWLS = {"bowl": range(1, 12), "cards": [1, 2, 3, 4, 5, 6, 10, 20]}
SLIPPING = od.simulate_give_n(400, toys=10, requests=range(1, 7), slips=0.3, seed=1)
QUICKLY = {"seed": 1, "threads": 1}


def random_design(seed, parts, stage="equal", tasks=2, five_knower=False, children=12, priors=None):
    rng = np.random.default_rng(seed)
    rules = {name: give_n_rule(BOWLS[name], five_knower) for name in list(BOWLS)[:tasks]}
    child = np.repeat(np.arange(children), 5)
    task = rng.integers(tasks, size=len(child))
    sizes = np.array([len(rule.answers) for rule in rules.values()])[task]
    question = rng.integers(sizes)
    answer = np.where(rng.random(len(child)) < 0.5, question, rng.integers(sizes))
    count, ages = rng.integers(1, 3, len(child)) * 1.0, pd.DataFrame({"age": rng.random(children)})
    names = tuple(map(str, range(children)))
    trials = ChildTrials(names, child, task, question, answer, count, ages, len(child), {})
    return design_stages(StageSpec(rules, stage, priors=priors or {}, near_misses=parts), trials)


def at_a_point(design, seed):
    """Return a target, a point, the log likelihood there, and the variables as one sample."""
    target = stage_target(design)
    point = target.start + 0.5 * np.random.default_rng(seed).normal(size=len(target.start))
    value = Program(replace(target.density, terms=())).evaluate(point[None])[0][0]
    values = split_variables(target.variables, Program(target.report).output(point[None]).T)
    return target, point, value, dict(values)


@settings(max_examples=15)
@given(
    st.integers(0, 1000),
    st.sampled_from([("slips",), ("growth",), PARTS]),
    st.sampled_from(["equal", "estimated", "age"]),
    st.integers(1, 2),
    st.booleans(),
)
def test_the_graph_agrees_with_numpy_and_with_differences(seed, parts, stage, tasks, five_knower):
    design = random_design(seed, parts, stage, tasks, five_knower)
    target, point, value, values = at_a_point(design, seed)
    assert_allclose(value, stage_log_likelihood(design, values)[0], rtol=1e-10)
    program, steps = Program(target.density), 1e-5 * np.eye(len(point))
    expected = (program.evaluate(point + steps)[0] - program.evaluate(point - steps)[0]) / 2e-5
    assert_allclose(program.evaluate(point[None])[1][0], expected, rtol=1e-5, atol=1e-5)


def test_shards_keep_the_likelihood():
    design = random_design(1, PARTS, "age", children=2200)
    target, _, value, values = at_a_point(design, 1)
    assert len(target.density.shards) > 1
    assert_allclose(value, stage_log_likelihood(design, values)[0], rtol=1e-10)


def test_chances_are_those_of_the_manual():
    design = random_design(1, PARTS, tasks=1)
    values = at_a_point(design, 1)[3]
    chances = answer_chances(design, values, 0, np.arange(11))[..., 0]
    assert_allclose(chances.sum(axis=2), 1)
    base, v, slip, far, _, spread, aim = (x[..., 0] for x in values.values())
    # A counter who is asked for 8 gives 7, or 5.
    rate, weights = (slip[3] + slip[4]) / 2, base * np.where(np.arange(1, 12) == 8, v, 1 / v)
    for answer, landing in ((7, (1 - far) / 2), (5, far / 8)):
        expected = (1 - rate) * weights[answer - 1] / weights.sum() + rate * landing
        assert chances[5, 7, answer - 1] == pytest.approx(expected, rel=1e-3)
    # A two-knower who follows is asked for 4.
    curve = {k: math.exp(-((math.log(k / 4) / spread) ** 2) / 2) / k for k in range(1, 12)}
    curve |= {4: curve[5] * 1.25**aim, 1: curve[1] / v, 2: curve[2] / v}
    assert_allclose(chances[6 + 2, 3], np.array([*curve.values()]) / sum(curve.values()))


def test_the_published_model_is_a_special_case():
    priors = {"slip": od.Fixed(0), "follower_share": od.Fixed(0)}
    _, _, value, values = at_a_point(random_design(2, PARTS, priors=priors), 2)
    own = {name: values[name] for name in ("base_rate", "evidence")}
    assert_allclose(value, stage_log_likelihood(random_design(2, ()), own)[0], rtol=1e-10)


@pytest.fixture(scope="module")
def slipping():
    return od.give_n(SLIPPING, toys=10, keep="true_stage", interval=0.8, **QUICKLY)


@pytest.fixture(scope="module")
def published():
    return od.give_n(SLIPPING, toys=10, keep="true_stage", near_misses=False, **QUICKLY)


def test_counters_who_slip_are_still_cardinal(slipping, published):
    placed, before = (
        fit.table.query("true_stage == 'cardinal'")["stage"].eq("cardinal").mean()
        for fit in (slipping, published)
    )
    assert placed > 0.85 and before < placed
    assert "slips" in slipping.near_misses and "the trials call for them" in str(slipping)
    found = slipping.summary("slip").loc["slip[count 6]"]
    assert abs(found["mean"] - 0.3) < 4 * found["sd"] < 0.3


def test_trials_of_the_published_model_keep_it():
    for seed in range(2):  # now and then they are used needlessly
        trials = od.simulate_give_n(400, seed=seed)
        if not (fit := od.give_n(trials, toys=15, **QUICKLY)).near_misses:
            break
    assert "the trials do not call for them" in str(fit)
    assert fit.table.equals(od.give_n(trials, toys=15, near_misses=False, **QUICKLY).table)


def test_answers_that_grow_with_the_request_are_noticed():
    world = Children(toys=15, estimators=0.5), long_session, 600
    fit = scored(np.random.default_rng(1), *world, **QUICKLY)[0]
    assert "growth" in fit.near_misses and "grow with the request" in str(fit)
    # The pre-knowers of this world never estimate.
    assert fit.summary("follower_share")["mean"].item() == pytest.approx(0.4, abs=0.2)
    without = scored(np.random.default_rng(1), *world, near_misses=False, **QUICKLY)[0]
    # Those children come close to the number, and some hit it. Either may be the clearer misfit.
    assert "children who do not know the number" in str(without.check_model())
    assert "near misses may mend" in str(without.check_model())


def test_the_verdict_names_the_misfit_and_its_remedy(published, tmp_path):
    check = published.check_model()
    assert not check.ok and published.diagnose().ok
    published.report(tmp_path / "page.html")
    for text in (
        str(published),
        published._repr_html_(),
        (tmp_path / "page.html").read_text("utf-8"),
    ):
        assert "does not fit" in text and "Allowing near misses" in text
        assert "know the number missed it by one" in text


@pytest.mark.parametrize("session", [fixed_session, titrated_session])
def test_the_verdict_passes_the_model_itself(session):
    for seed in range(2):  # the verdict has false alarms of its own
        fit, table, _ = scored(np.random.default_rng(seed), Children(), session, 600, **QUICKLY)
        if fit.check_model().ok:
            break
    assert "The model fits these trials." in str(fit)
    assert (table["model_fit"] != "good").mean() < 0.025


def test_a_study_of_counters_alone_is_told_to_learn_the_shares():
    world = Children(slips=0.3), fixed_session, 600, [0, 0, 0, 0, 0, 1]
    fit = scored(np.random.default_rng(1), *world, **QUICKLY)[0]
    assert 'stage="estimated"' in fit.check_model().remedy
    table = scored(np.random.default_rng(1), *world, stage="estimated", **QUICKLY)[1]
    assert table["stage"].eq("cardinal").mean() > 0.97


def test_favourite_answers_are_a_misfit():
    world = Children(own_habits=1), fixed_session, 100
    fit = scored(np.random.default_rng(1), *world, near_misses=False, **QUICKLY)[0]
    assert "favourite answers" in str(fit.check_model())


def test_a_child_whom_no_stage_explains_is_named(slipping):
    right = [(n, n) for n in range(1, 7)] * 3
    assert slipping.score(right)["model_fit"][0] == "good"
    erratic = [*right, *[(1, 7), (2, 9), (6, 1), (1, 10)] * 2]
    erratic += [*right, *[(1, 8), (3, 10), (5, 1), (2, 8)] * 2]
    assert slipping.score(erratic)["model_fit"][0].startswith("poor: asked ")
    zed = pd.DataFrame(erratic, columns=["asked", "given"]).assign(child="zed")
    fit = od.give_n(pd.concat([od.simulate_give_n(30, toys=10, seed=1), zed]), toys=10, **QUICKLY)
    assert "zed" in fit.check_model().sentences[-1] and "poor: asked" in str(fit)


def test_under_titration_it_is_the_label_that_runs_high():
    truth, found = scores(Children(), 1000, seed=1)
    label, model = found["label"], found["default"]
    assert (model < label).sum() > 10 * (model > label).sum()
    assert (model != truth).mean() < (label != truth).mean()
    assert (label - truth).mean() > (model - truth).mean() > -0.03


def test_everything_works_with_both_parts_two_tasks_and_age(tmp_path):
    trials = SLIPPING[SLIPPING["child"] < "child031"]
    trials = trials.assign(task=np.where(trials.index % 3, "a", "b"))
    options = {"task": "task", "stage": "age", "near_misses": True, "draws": 50}
    with pytest.warns(od.CheckWarning):
        fit = od.give_n(trials, toys={"a": 10, "b": 12}, **options, **QUICKLY)
    assert "used, as asked" in str(fit) and "which children are followers" in str(fit)
    assert fit.posterior["slip"].dims == ("chain", "draw", "task", "slip_kind")
    drawn = fit.posterior["stage_prob"].mean(["chain", "draw"])
    assert_allclose(drawn, fit.table[STAGES], atol=1e-10)
    assert_allclose(drawn.sum("stage"), 1)
    fit.save(tmp_path / "fit")
    loaded = od.load(tmp_path / "fit")
    assert str(loaded) == str(fit)
    with pytest.warns(od.CheckWarning):
        pd.testing.assert_frame_equal(loaded.score(trials), fit.table)
        assert loaded.score(asked=[9], given=[8], task="b", age=40)["trials"][0] == 1
    assert 0 < loaded.next_request(age=40)["information"][0] < np.log2(6)
    for axes in (fit.plot.answers().axes[0], fit.plot.answers("child001", task="b").axes[0]):
        assert_allclose(axes.images[0].get_array().sum(axis=0), 1)


def test_intervals_have_the_width_that_was_asked_for(slipping):
    assert (
        "10%" in str(slipping) and "80% intervals" in slipping.plot.base_rate().axes[0].get_title()
    )
    drawn = slipping.posterior
    for interval, ends in ((None, [0.1, 0.9]), (0.5, [0.25, 0.75])):
        table = slipping.summary(interval=interval)[["lower", "upper"]]
        assert_allclose(table.loc["evidence"], np.quantile(drawn["evidence"], ends))
        own = drawn["stage_prob"].sel(child="child001", stage="two")
        assert_allclose(table.loc["stage_prob[child001, two]"], np.quantile(own, ends))


@pytest.mark.parametrize(
    ("options", "culprit"),
    [
        ({"near_misses": "no"}, "True, False or None"),
        ({"interval": 95}, "between 0 and 1"),
        ({"priors": {"slip": od.Uniform(0, 1)}}, "from 0 to 0.5"),
        ({"priors": {"slip": od.Fixed(0)}, "near_misses": False}, "unknown key"),
    ],
)
def test_bad_arguments_are_explained(options, culprit):
    with pytest.raises(od.OrdinalisError, match=culprit):
        od.give_n(SLIPPING, toys=10, **options)
