"""The parts of a ranking's model, each against an independent calculation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from differences import assert_gradient_matches
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.special import expit

import ordinalis as od
from ordinalis.engine.program import Program
from ordinalis.model.density.target import split_variables
from ordinalis.tasks.rank.model import ranking_design, ranking_target
from ordinalis.tasks.rank.quadrature import Rule
from ordinalis.tasks.rank.reading import read_counts, read_rows
from ordinalis.tasks.rank.repeats import copied_columns, paired_columns
from ordinalis.tasks.rank.roles import Roles

CUTS = np.array([-1.5, -0.5, 0.5, 1.5])
COUNTS = ["n1", "n2", "n3", "n4", "n5"]
HISTOGRAMS = np.array([[3, 0, 1, 40, 900], [0, 0, 0, 0, 1], [7e5, 1e5, 2e5, 9e5, 3e6], [2] * 5])
TABLE = pd.DataFrame(HISTOGRAMS, columns=COUNTS).assign(item=list("abcd"))
CDFS = {"logit": expit, "probit": stats.norm.cdf, "cloglog": stats.gumbel_l.cdf}


def rated(rng, location):
    return 1 + np.digitize(location + rng.logistic(size=len(location)), CUTS)


def judged(rng, luck, items=3, prompts=40, judges=3):
    item, prompt, judge = np.indices((items, prompts, judges)).reshape(3, -1)
    fortune = rng.normal(size=prompts)[prompt] + rng.normal(0, luck, (items, prompts))[item, prompt]
    y = rated(rng, 0.5 * item + fortune)
    return pd.DataFrame({"item": item, "prompt": prompt, "judge": judge, "y": y})


@pytest.mark.parametrize("link", CDFS)
def test_counts_have_a_dirichlet_multinomial_likelihood(link):
    roles = Roles("item")
    design = ranking_design(read_counts(TABLE, roles, COUNTS, None, None), link, False, {})
    target = ranking_target(design, roles)
    points = target.start + np.random.default_rng(0).normal(0, 0.3, (3, len(target.start)))
    likelihood = Program(replace(target.density, terms=()))
    values = split_variables(target.variables, Program(target.report).output(points).T)
    z = (values["cut"] - values["effect_item"]) / np.exp(values["scale_effect_item"])
    shares = np.diff(CDFS[link](z), axis=1, prepend=0, append=1)
    alpha = (values["concentration"] * shares).transpose(2, 0, 1)
    counts = HISTOGRAMS.astype(int)
    exact = stats.dirichlet_multinomial.logpmf(counts, alpha, counts.sum(axis=1)).sum(axis=1)
    assert_allclose(np.diff(likelihood.evaluate(points)[0]), np.diff(exact), atol=1e-5)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_every_departure_has_the_right_gradient(link):
    rng = np.random.default_rng(0)
    item, rater = rng.integers(0, 4, 1000), rng.integers(0, 400, 1000)
    table = {"item": item, "rater": rater, "y": rated(rng, 0.3 * item)}
    roles = Roles("item", "rater")
    design = ranking_design(read_rows(table, roles, "y", None, None, None), link, False, {})
    target = ranking_target(design, roles)
    names = {variable.name for variable in target.variables}
    assert names >= {"concentration", "own_cut", "pull_sd_rater", "sd_item:rater"}
    point = target.start + rng.normal(0, 0.2, len(target.start))
    assert_gradient_matches(Program(target.density), point)


@given(st.integers(0, 1000), st.integers(2, 5))
def test_a_reduced_rule_keeps_the_moments(seed, size):
    points = np.random.default_rng(seed).gamma(2, 0.5, (30, 2, 3))
    rule = Rule.equal(points).reduced(size)
    for power in range(2 * size):
        assert_allclose((rule.weights * rule.points**power).sum(0), (points**power).mean(0))


@pytest.mark.parametrize("rater_cuts", [False, True])
def test_scores_are_the_plain_sum_over_raters_and_prompts(rater_cuts):
    rng = np.random.default_rng(1)
    item, rater = np.indices((4, 24)).reshape(2, -1)
    prompt = (rater + 5 * item) % 24
    y = rated(rng, 0.4 * item + rng.normal(0, 1.5, 24)[rater] + rng.normal(size=24)[prompt])
    table, roles = {"item": item, "r": rater, "p": prompt, "y": y}, {"rater": "r", "prompt": "p"}
    ranking = od.rank(table, rating="y", **roles, rater_cuts=rater_cuts, seed=1)
    draws, total = ranking.fit.draws, np.zeros(4)
    scale = np.exp(draws["scale_effect_item"])[:, None]
    location = draws["effect_item"][:, None] + draws["effect_p"]
    for r in range(24):
        cuts = draws["cut"][r] if rater_cuts else draws["cut"] - draws["effect_r"][r]
        total += 1 + expit((location - cuts) / scale).sum(axis=2).mean(axis=(1, 2))
    assert_allclose(ranking.table.sort_values("item")["expected"], total / 24, atol=0.003)


def test_a_well_rated_item_has_the_interval_of_its_plain_average():
    row = od.rank(TABLE, counts=COUNTS, seed=1).table.set_index("item").loc["c"]
    counts, stars = HISTOGRAMS[2], np.arange(1, 6)
    error = np.sqrt(np.cov(stars, fweights=counts.astype(int)) / counts.sum())
    assert row["expected"] == pytest.approx(row["raw_mean"], abs=0.3 * error)
    assert row["upper"] - row["lower"] == pytest.approx(2 * 1.96 * error, rel=0.1)


def test_identical_judges_change_nothing(tmp_path):
    once = TABLE.iloc[[0, 2]]
    twice = pd.concat([once.assign(judge="x"), once.assign(judge="y")])
    ranking = od.rank(twice, counts=COUNTS, rater="judge", seed=1)
    assert_allclose(ranking.table["expected"], ranking.table["raw_mean"], atol=0.02)
    assert (ranking.table["upper"] - ranking.table["lower"]).max() < 0.08
    ranking.save(tmp_path / "ranking")
    assert str(od.load(tmp_path / "ranking")) == str(ranking)
    assert_frame_equal(od.load(tmp_path / "ranking").table, ranking.table)


@pytest.mark.parametrize("raters", [3, 40])
def test_scores_are_the_plain_sum_over_noisy_raters(raters):
    rng = np.random.default_rng(1)
    item, rater = np.indices((8, raters)).reshape(2, -1)
    y = rated(rng, 0.4 * item - 1 + rng.normal(size=raters)[rater])
    ranking = od.rank({"item": item, "r": rater, "y": y}, rating="y", rater="r", seed=1)
    draws = ranking.fit.draws
    location = draws["effect_item"][:, None] + draws["effect_r"]
    scale = np.exp(draws["scale_effect_item"][:, None] + draws["scale_effect_r"])
    plain = expit((location - draws["cut"]) / scale).sum(axis=2).mean(axis=(1, 2))
    lowest = ranking.fit.design.cells.scales[0].scores[0]
    assert_allclose(ranking.table.sort_values("item")["expected"], lowest + plain, atol=0.003)


def test_repeats_get_effects_and_copies_count_once():
    roles, table = Roles("item", "judge", "prompt"), judged(np.random.default_rng(2), luck=1)

    def treatment(rows):
        cells = read_rows(rows, roles, "y", None, None, None).cells
        return paired_columns(cells, roles), copied_columns(cells, roles)

    assert treatment(table) == (["prompt"], [])
    assert treatment(table.query("item + judge > 0")) == (["judge", "prompt"], [])
    assert treatment(table.query("judge == 0")) == ([], [])
    copies = table.assign(y=table.groupby(["item", "prompt"])["y"].transform("first"))
    assert treatment(copies) == ([], ["prompt"])
    assert treatment(copies.assign(y=copies["y"] + copies["judge"])) == ([], ["prompt"])

    columns = ["expected", "lower", "upper"]
    thrice = od.rank(copies, rating="y", prompt="prompt", seed=1)
    once = od.rank(copies.query("judge == 0"), rating="y", prompt="prompt", seed=1)
    assert_allclose(
        *(each.table.sort_values("item")[columns] for each in (thrice, once)), atol=0.06
    )
    assert "count as one" in str(thrice)
