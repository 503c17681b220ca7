"""The statistics of latent stages, against enumeration, quadrature and simulated truths."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats
from workloads import REFERENCE

import ordinalis as od
from ordinalis.engine.program import Program
from ordinalis.model.density.target import split_variables
from ordinalis.tasks.stages.density import stage_target
from ordinalis.tasks.stages.spec import StageSpec
from ordinalis.tasks.stages.trials.counts import ChildTrials
from ordinalis.tasks.stages.trials.design import design_stages

COLUMNS = {"child": "child", "asked": "asked", "given": "given"}
STAGES = ["pre", "one", "two", "three", "four", "cardinal"]
CDF = {
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda x: -np.expm1(-np.exp(x)),
    "loglog": lambda x: np.exp(-np.exp(-x)),
    "cauchit": stats.cauchy.cdf,
}


def chance(table, base_rate, evidence):
    weights = base_rate * evidence ** table.astype(float)
    return weights / weights.sum(axis=-1, keepdims=True)


def random_design(seed, children, stages, tasks, stage="equal", link="logit", trials=4):
    rng = np.random.default_rng(seed)
    rules = {
        f"t{t}": od.StageRule(
            range(stages), range(3), range(3 + t), rng.integers(-1, 2, (stages, 3, 3 + t))
        )
        for t in range(tasks)
    }
    child = np.repeat(np.arange(children), trials)
    task, question = rng.integers(tasks, size=len(child)), rng.integers(3, size=len(child))
    covariates = pd.DataFrame(
        {
            "age": np.arange(children) % 700 / 10 % 3,
            "site": pd.Categorical.from_codes(np.arange(children) % 2, ["a", "b"]),
        }
    )
    names, count = tuple(map(str, range(children))), rng.integers(1, 3, len(child)).astype(float)
    responses = ChildTrials(
        names, child, task, question, rng.integers(3 + task), count, covariates, len(child), {}
    )
    return design_stages(StageSpec(rules, stage, link), responses)


def joint_by_child(design, values):
    """Return P(stage, trials) as (children, stages), one trial at a time."""
    spec, trials = design.spec, design.responses
    joint = np.full((len(trials.children), len(spec.stages)), 1 / len(spec.stages))
    if "stage_share" in values:
        joint[:] = values["stage_share"]
    if "cut" in values:
        location = trials.covariates["age"].to_numpy() * values["coef"][0]
        if "effect_site" in values:
            location = location + values["effect_site"][trials.covariates["site"].cat.codes, 0]
        joint = np.diff(CDF[spec.link](values["cut"] - location[:, None]), prepend=0, append=1)
    rates, evidence = np.atleast_2d(values["base_rate"]), np.atleast_1d(values["evidence"])
    by_task = [
        chance(rule.table, rate[~np.isnan(rate)], v)
        for rule, rate, v in zip(design.rules, rates, evidence, strict=True)
    ]
    rows = zip(trials.child, trials.task, trials.question, trials.answer, trials.count, strict=True)
    for child, task, question, answer, count in rows:
        joint[child] *= by_task[task][:, question, answer] ** count
    return joint


def enumerate_stages(joint):
    """Return the likelihood and each child's stage probabilities, over every joint assignment."""
    children, total, margins = np.arange(len(joint)), 0.0, np.zeros_like(joint)
    for assignment in itertools.product(range(joint.shape[1]), repeat=len(joint)):
        weight = joint[children, assignment].prod()
        total += weight
        margins[children, assignment] += weight
    return total, margins / total


def likelihood_and_values(design, seed):
    target = stage_target(design)
    point = target.start + 0.3 * np.random.default_rng(seed).normal(size=len(target.start))
    value = Program(replace(target.density, terms=())).evaluate(point[None])[0][0]
    drawn = split_variables(target.variables, Program(target.report).output(point[None]).T)
    return value, {name: values[..., 0] for name, values in drawn.items()}


@given(
    st.integers(0, 1000),
    st.integers(2, 4),
    st.integers(1, 2),
    st.sampled_from(["equal", "estimated", "age", "age + (1 | site)"]),
)
def test_likelihood_equals_enumeration(seed, stages, tasks, stage):
    design = random_design(seed, 4, stages, tasks, stage)
    value, values = likelihood_and_values(design, seed)
    assert_allclose(value, np.log(enumerate_stages(joint_by_child(design, values))[0]), rtol=1e-10)


@pytest.mark.parametrize(("stage", "trials"), [("estimated", 1), ("age", 4)])
def test_merged_children_and_shards_keep_the_likelihood(stage, trials):
    design = random_design(1, 4500, 3, 2, stage, trials=trials)
    assert (len(stage_target(design).density.shards) > 1) == (stage == "age")
    value, values = likelihood_and_values(design, 1)
    assert_allclose(value, np.log(joint_by_child(design, values).sum(axis=1)).sum(), rtol=1e-10)


@pytest.mark.parametrize(
    ("stage", "link", "children"),
    [("equal", "logit", 200), ("estimated", "logit", 200), ("age + (1 | site)", "logit", 4500)]
    + [("age", link, 30) for link in CDF],
)
def test_gradient_matches_differences(stage, link, children):
    target = stage_target(random_design(2, children, 4, 2, stage, link))
    program, steps = Program(target.density), 1e-5 * np.eye(len(target.start))
    point = target.start + 0.3 * np.random.default_rng(2).normal(size=len(target.start))
    expected = (program.evaluate(point + steps)[0] - program.evaluate(point - steps)[0]) / 2e-5
    assert_allclose(program.evaluate(point[None])[1][0], expected, rtol=1e-5, atol=1e-4)


@pytest.mark.filterwarnings("ignore::ordinalis.errors.CheckWarning")
@pytest.mark.parametrize(
    ("stage", "link"),
    [("equal", "logit"), ("estimated", "logit"), ("age + (1 | site)", "logit"), ("age", "probit")],
)
def test_stage_probabilities_equal_enumeration(stage, link):
    trials = od.simulate_give_n(4, toys=6, requests=[1, 2, 3], repeats=1, seed=3)
    trials["site"] = np.repeat(["a", "b"], 6)
    run = {"chains": 3, "draws": 7, "sampler": od.NUTS(warmup=50), "seed": 1}
    fit = od.give_n(trials, **COLUMNS, toys=6, stage=stage, link=link, near_misses=False, **run)
    expected = []
    for chain, draw in itertools.product(range(3), range(7)):
        values = {name: x.values for name, x in fit.posterior.isel(chain=chain, draw=draw).items()}
        expected.append(enumerate_stages(joint_by_child(fit.design, values))[1])
    drawn = fit.posterior["stage_prob"].values.reshape(21, 4, 6)
    assert_allclose(drawn, expected, atol=1e-10)
    assert_allclose(fit.table[STAGES], np.mean(expected, axis=0), atol=1e-10)


@pytest.mark.parametrize(
    ("prior", "density"),
    [(od.Uniform(1, 40), np.ones_like), (od.Normal(3, 5), stats.norm(3, 5).pdf)],
)
def test_posterior_matches_quadrature(prior, density):
    table = np.array([[[0, 0], [0, 0]], [[1, -1], [0, 1]]])
    asked, answers = [1, 1, 2, 1, 2, 2, 1, 2], [1, 1, 2, 2, 1, 1, 1, 1]
    trials = {"child": list("aaabbbcc"), "asked": asked, "given": answers}
    priors = {"evidence": prior, "base_rate": od.Dirichlet([2, 3])}
    fit = od.fit_stages(trials, table, **COLUMNS, priors=priors, draws=4000, seed=1)

    middles = (np.arange(400) + 0.5) / 400
    rate, evidence = np.meshgrid(middles, 1 + 39 * middles)
    rates = np.stack([rate, 1 - rate], axis=-1)[:, :, None, None]
    each = chance(table, rates, evidence[:, :, None, None, None])
    each = each[..., np.array(asked) - 1, np.array(answers) - 1]
    joint = np.multiply.reduceat(each, [0, 3, 6], axis=-1)
    weight = joint.sum(axis=2).prod(axis=-1) * stats.beta(2, 3).pdf(rate) * density(evidence)
    knows = joint[:, :, 1, 2] / joint[..., 2].sum(axis=2)
    exact = {"base_rate[1]": rate, "evidence": evidence, "stage_prob[c, 2]": knows}
    for name, grid in exact.items():
        found, mean = fit.summary().loc[name], np.average(grid, weights=weight)
        assert abs(found["mean"] - mean) < 4 * found["sd"] / np.sqrt(found["ess_bulk"])
        sd = np.sqrt(np.average((grid - mean) ** 2, weights=weight))
        assert found["sd"] == pytest.approx(sd, rel=0.05)


def test_matches_the_reference(shared):
    fit = od.give_n(shared / "data" / "give_n.csv", **COLUMNS, toys=15, near_misses=False, seed=1)
    reference = pd.read_csv(REFERENCE / "give_n.csv", index_col="parameter")
    found = fit.summary()
    assert fit.diagnose().ok
    assert list(found.index) == list(reference.index)
    stage = reference.index.str.startswith("stage_prob")
    assert_allclose(fit.table[STAGES].to_numpy().ravel(), reference["mean"][stage], atol=0.02)
    error = np.hypot(found["sd"] / np.sqrt(found["ess_bulk"]), reference["mcse_mean"])
    assert ((found["mean"] - reference["mean"]).abs() < 5 * error)[~stage].all()
    # The evidence has a kurtosis near 16, so its sd needs a longer run to be judged.
    longer = od.give_n(
        shared / "data" / "give_n.csv", **COLUMNS, toys=15, near_misses=False, draws=20_000, seed=1
    )
    spread = longer.summary(["base_rate", "evidence"])["sd"]
    assert_allclose(spread, reference["sd"][~stage], rtol=0.06)


def test_two_real_tasks_share_the_stages(shared):
    tasks = {
        name: pd.read_csv(shared / "data" / f"{name}.csv") for name in ("give_n", "fast_cards")
    }
    trials = pd.concat(tasks, names=["task"]).reset_index("task")
    toys = {"give_n": 15, "fast_cards": [*range(1, 11), 15, 20, 50]}
    both = od.give_n(trials, **COLUMNS, task="task", toys=toys, near_misses=False, seed=1)
    alone = od.give_n(tasks["give_n"], **COLUMNS, toys=15, near_misses=False, seed=1)
    assert both.diagnose().ok
    assert both.table["conventional"].equals(alone.table["conventional"])
    assert both.table[STAGES].max(axis=1).mean() > alone.table[STAGES].max(axis=1).mean()
    names = both.summary().index
    assert "base_rate[fast_cards, 50]" in names and "base_rate[give_n, 50]" not in names


@pytest.fixture(scope="module")
def titrated():
    trials = od.simulate_give_n(1500, repeats=2, titrated=True, age_effect=0.2, seed=5)
    return trials, od.give_n(trials, **COLUMNS, toys=15, stage="age", seed=1)


def test_age_effect_is_recovered(titrated):
    fit = titrated[1]
    assert fit.diagnose().ok
    for name, truth, most_sd in (("coef[age]", 0.2, 0.015), ("evidence", 30, 4.5)):
        found = fit.summary(["coef", "evidence"]).loc[name]
        assert abs(found["mean"] - truth) < 4 * found["sd"] < 4 * most_sd


def test_stage_probabilities_are_calibrated(titrated):
    trials, fit = titrated
    truth = trials.groupby("child")["true_stage"].first().to_numpy()[:, None] == np.array(STAGES)
    claimed = fit.table[STAGES].to_numpy()
    for low, high in itertools.pairwise([0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1.01]):
        within = (low <= claimed) & (claimed < high)
        p = claimed[within]
        assert len(p) > 30
        assert abs(truth[within].sum() - p.sum()) < 4.2 * np.sqrt((p * (1 - p)).sum())


def test_estimated_shares_are_recovered():
    trials = od.simulate_give_n(750, age_effect=0, seed=2)
    fit = od.give_n(trials, **COLUMNS, toys=15, stage="estimated", seed=1)
    truth = np.diff(special.expit([-2.2, -1.1, 0.0, 0.8, 1.4]), prepend=0, append=1)
    found = fit.summary("stage_share")
    assert (np.abs(found["mean"] - truth) < 4.2 * found["sd"]).all()
    assert found["sd"].max() < 0.025


def test_large_stage_prob_is_read_in_parts(titrated):
    fit = titrated[1]
    drawn, table = fit.posterior["stage_prob"], fit.table.set_index("child")
    assert drawn.dims == ("chain", "draw", "child", "stage") and drawn.dtype == np.float32
    part = drawn.sel(child=["child0700", "child0003"])
    assert_allclose(part.mean(["chain", "draw"]), table.loc[part.child.values, STAGES], atol=1e-4)
    single = drawn.isel(chain=2, draw=slice(5, 20, 3), child=699, stage=[3, 1]).values
    assert_allclose(single, part.values[2, 5:20:3, 0][:, [3, 1]])
    assert fit.to_datatree()["posterior"]["stage_prob"].shape == (4, 1000, 1500, 6)


def test_a_new_site_is_averaged_over_the_population():
    trials = od.simulate_give_n(120, seed=4)
    later = trials["true_stage"].map(STAGES.index) + trials["age"] % 3
    trials["site"] = "s" + later.astype(int).astype(str)
    fit = od.give_n(trials, **COLUMNS, toys=15, stage="age + (1 | site)", seed=1)
    assert fit.diagnose().ok
    found = fit.score(asked=[1, 2], given=[1, 2], age=30, site="elsewhere")

    drawn = fit.posterior.stack(sample=["chain", "draw"]).transpose("sample", ...)
    z = stats.norm.ppf((np.arange(300) + 0.5) / 300)[:, None, None]
    location = 30 * drawn["coef"].values + z * drawn["sd_site"].values
    below = special.expit(drawn["cut"].values - location).mean(axis=0)
    rates, evidence = drawn["base_rate"].values, drawn["evidence"].values
    table = fit.design.rules[0].table[:, :2]
    each = chance(table, rates[:, None, None], evidence[:, None, None, None])
    joint = np.diff(below, prepend=0, append=1) * each[..., 0, 0] * each[..., 1, 1]
    expected = (joint / joint.sum(axis=1, keepdims=True)).mean(axis=0)
    assert_allclose(found[STAGES].iloc[0].astype(float), expected, atol=2e-3)


def test_next_request_removes_the_most_entropy():
    fit = od.give_n(od.simulate_give_n(600, seed=6), **COLUMNS, toys=15, seed=1)
    so_far = [(1, 1), (2, 2), (3, 3), (4, 7)]
    now = fit.score(so_far)[STAGES].to_numpy()[0]
    mean = fit.posterior[["base_rate", "evidence"]].mean(["chain", "draw"])
    each = chance(fit.design.rules[0].table, mean["base_rate"].values, float(mean["evidence"]))
    gain = {}
    for request in (1, 2, 3, 4, 5, 8):
        joint = now[:, None] * each[:, request - 1]
        after = stats.entropy(joint, base=2) @ joint.sum(axis=0)
        gain[request] = stats.entropy(now, base=2) - after
        found = fit.next_request(so_far, among=[request])["information"][0]
        assert found == pytest.approx(gain[request], abs=0.005)
    assert fit.next_request(so_far)["request"][0] == max(gain, key=gain.get)
