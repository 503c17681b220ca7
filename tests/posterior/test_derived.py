"""Contrasts of columns that were computed by hand, of unlike groups, and of models that misfit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ordinalis as od
from ordinalis.posterior.answers.derived import Derived
from ordinalis.posterior.criticism.freeing import free_columns, free_groups
from ordinalis.regression.answer_section import answer_section
from ordinalis.report.pages.report import notebook_html

QUICK = {"seed": 1, "threads": 1}


def said(table):
    return " ".join(table.attrs["notes"])


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    age, town = rng.integers(20, 81, 400), rng.integers(0, 3, 400)
    table = pd.DataFrame(
        {"age": age, "arm": rng.choice(["a", "b"], 400), "z": rng.normal(size=400)}
    )
    latent = -(((age - 50) / 15) ** 2) + 1 + rng.logistic(size=400)
    return table.assign(
        y=np.digitize(latent, [-1, 1]),
        square=(age - 30) ** 2 / 100,
        logged=np.log(age).round(4),
        both=(table.arm == "b") * age,
        north=1 * (town == 1),
        south=1 * (town == 2),
        north_b=1 * ((town == 1) & (table.arm == "b")),
        twice=2 * age + 1,
        noisy=age**2 * rng.lognormal(0, 0.05, 400),
        id=np.arange(400) % 20,
        half=np.arange(400) % 2,
    )


@pytest.mark.parametrize(
    ("terms", "found"),
    [
        ("age + z + square", {"square": ("age",)}),
        ("square + logged + age", {"square": ("age",), "logged": ("age",)}),
        ("arm + age + both", {"both": ("arm", "age")}),
        ("arm + north + south + north_b", {"north_b": ("arm", "north")}),
        ("age + twice + noisy + z + north + south", {}),
    ],
)
def test_only_computed_columns_are_found(people, terms, found):
    design = od.Model(f"y ~ {terms}", people, check=False).design
    derived = Derived(design)
    assert {c: derived.sources(c) for c in design.spec.predictors if derived.sources(c)} == found


def test_a_contrast_is_the_difference_between_rows_that_could_exist(people):
    fit = od.fit("y ~ arm + age + square + both + north + south", people, **QUICK)

    def mean(**changes):
        rows = people.assign(**changes)
        rows = rows.assign(square=(rows.age - 30) ** 2 / 100, both=(rows.arm == "b") * rows.age)
        return fit.predict(rows, of="mean")["mean"].mean()

    for asked, expected in [
        (("age", 60, 40), mean(age=60) - mean(age=40)),
        (("arm", "b", "a"), mean(arm="b") - mean(arm="a")),
        (("north", 1, 0), mean(north=1, south=0) - mean(north=0, south=0)),
    ]:
        found = fit.contrast(*asked[:2], versus=asked[2], of="mean", proportional=True)
        assert_allclose(found["mean"], expected, atol=1e-5)
    assert "cannot change alone" in said(fit.contrast("square", proportional=True))
    assert "square is computed from age" in said(fit.odds_ratios())


def test_a_report_and_a_curve_move_the_computed_column_too(people):
    fit = od.fit("y ~ age + square", people, **QUICK)
    text = notebook_html([answer_section(fit._answering)])
    assert "changes with it: square" in text and "when square is" not in text
    young, middle, old = fit.curve("age", at=[25, 50, 75])["mean"]
    assert middle > max(young, old) + 1


def test_a_contrast_says_where_its_model_misfits_and_what_it_cannot_show(people):
    fit = od.fit("y ~ age + arm", people, **QUICK)
    assert "misfits: where age is" in said(fit.contrast("age", proportional=True))
    assert "No term lets the effect of age depend on arm" in said(
        fit.contrast("age", by="arm", proportional=True)
    )
    joined = od.fit("y ~ age * arm", people, **QUICK)
    assert "No term" not in said(joined.contrast("age", by="arm", proportional=True))


def test_groups_that_misfit_are_compared_with_cuts_of_their_own():
    counts = [200, 500, 300, 450, 250, 300, 300, 400, 300]
    table = {"y": [1, 2, 3] * 3, "g": list("aaabbbccc"), "n": counts}
    fit = od.fit("y ~ (1 | g)", table, weights="n", **QUICK)
    assert fit.contrast("g", "b", at_least=3, proportional=True)["upper"].iloc[0] < -0.05
    freed = fit.contrast("g", "b", at_least=3)
    assert abs(freed["mean"].iloc[0]) < 0.01 and "the cuts of g freed" in said(freed)


def test_freeing_a_group_keeps_the_other_terms(people):
    design = od.Model("y ~ log(age) * arm + mo(half) + (z || north) + (1 | id)", people).design
    before, after = design.spec.location_terms, free_groups(design, "id").design.spec.location_terms
    assert (after.terms, after.calls, after.groups) == (
        before.terms,
        before.calls,
        before.groups[:1],
    )


def test_groups_get_a_spread_only_for_a_column_that_is_constant_within_them(people):
    design = od.Model("y ~ arm + half + (1 | id)", people).design
    assert free_columns(design, ["half"]).design.spec.scale_terms.groupings.keys() == {"id"}
    assert free_columns(design, ["arm"]).design.spec.scale is None


def test_printed_odds_ratios_show_their_intervals_and_whole_sentences(people):
    ratios = od.fit("y ~ arm", people, **QUICK).odds_ratios()
    assert all(text in repr(ratios) for text in ("lower", "upper", ratios["meaning"].iloc[0]))


@pytest.mark.parametrize("labels", [(0, 1), (True, False), ("working", "retired")])
def test_a_threshold_follows_its_number_and_can_still_be_compared(people, labels):
    def aged(rows):
        return rows.assign(old=np.where(rows.age >= 65, *labels[::-1]))

    fit = od.fit("y ~ age + old", aged(people), **QUICK)
    young, old = fit.predict(aged(pd.DataFrame({"age": [64, 65]})), of="mean")["mean"]
    found = fit.contrast("age", 65, versus=64, of="mean", proportional=True)
    assert_allclose(found["mean"], old - young, atol=1e-5)
    assert "cannot change" not in said(fit.contrast("old", proportional=True))


def test_a_contrast_names_rows_that_the_data_never_had(people):
    fit = od.fit("y ~ arm + dose", people.assign(dose=(people.arm == "b") * people.age), **QUICK)
    assert "dose is always 0 where arm is a" in said(fit.contrast("arm", proportional=True))
    most = people.age[people.arm == "b"].max()
    assert f"runs from 0 to {most}" in said(fit.contrast("dose", 200, proportional=True))
    assert "runs from" not in said(fit.contrast("dose", most, proportional=True))
