import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy.optimize import linprog
from scipy.sparse import csr_array

import ordinalis as od
from ordinalis.model.design import build_design
from ordinalis.model.identifiability import check_identifiability, recession
from ordinalis.model.spec import ModelSpec

FLAT = od.Flat()


def simulate(size, seed=3):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "x": rng.normal(size=size),
            "z": rng.normal(size=size),
            "a": rng.choice(list("pqr"), size),
            "item": rng.choice([f"i{i}" for i in range(8)], size),
            "rater": rng.choice([f"r{i}" for i in range(6)], size),
        }
    )
    return data.assign(y=1 + np.digitize(data.x + rng.logistic(size=size), [-1.5, -0.5, 0.5, 1.5]))


DATA = simulate(400)


def findings(formula, data=DATA, *, ml=False, levels=None, **options):
    design = build_design(ModelSpec(formula, **options), data, levels=levels)
    return check_identifiability(design, maximum_likelihood=ml)


def only(found, fatal):
    assert [finding.fatal for finding in found] == [fatal], found
    return found[0].text


@pytest.mark.parametrize("family", ["cumulative", "sequential", "adjacent"])
@pytest.mark.parametrize(
    "cuts",
    [
        None,
        od.EquidistantCuts(),
        od.SymmetricCuts(),
        od.SeparateCuts("rater"),
        od.SeparateCuts("rater", "symmetric"),
        od.PooledCuts("rater"),
        od.VaryingCuts("a"),
    ],
)
def test_sound_models_have_no_findings(family, cuts):
    options = {"family": family, "cuts": cuts, "scale": "z + a"}
    assert findings("y ~ x * a + (x | item)", **options) == ()
    assert findings("y ~ x * a + item", ml=True, **options) == ()


def test_shift():
    flat = {"cut": FLAT, "effect_item": FLAT}
    assert only(findings("y ~ (1 | item)", priors=flat), True).startswith("Shift")
    both = {"effect_item": FLAT, "effect_rater": FLAT}
    assert "'effect_rater'" in only(findings("y ~ (1 | item) + (1 | rater)", priors=both), True)
    pinned = {"coef": FLAT, "effect_item": FLAT}
    assert "Shift" in only(findings("y ~ (1 | item)", priors=pinned, cuts=od.PinnedCuts()), True)
    assert "cuts alone" in only(findings("y ~ (1 | item)", priors={"effect_item": FLAT}), False)
    assert findings("y ~ (1 | item)", priors=flat, cuts=od.PinnedCuts()) == ()
    assert findings("y ~ item", priors={"cut": FLAT, "coef": FLAT}) == ()


def test_stretch():
    options = {"scale": "(1 | item)", "priors": {"scale_effect_item": FLAT}}
    assert only(findings("y ~ x", **options), True).startswith("Stretch")
    assert findings("y ~ x", cuts=od.PinnedCuts(), **options) == ()


@pytest.mark.parametrize("family", ["cumulative", "sequential", "adjacent"])
@pytest.mark.parametrize("empty", [1, 5])
def test_an_empty_end_level(family, empty):
    options = {"data": DATA[DATA.y != empty], "levels": range(1, 6), "family": family}
    assert f"level {empty}," in only(findings("y ~ x", priors={"cut": FLAT}, **options), True)
    assert only(findings("y ~ x", ml=True, **options), True).startswith("Tail")
    assert findings("y ~ x", **options) == ()
    assert findings("y ~ x", priors={"coef": FLAT}, **options) == ()


def test_tied_cuts_need_not_see_every_level():
    def check(unseen, cuts):
        data = DATA[~DATA.y.isin(unseen)]
        return [f.fatal for f in findings("y ~ x", data, ml=True, levels=range(1, 6), cuts=cuts)]

    assert check([1], od.SymmetricCuts()) == check([2], od.SymmetricCuts()) == []
    assert check([1, 5], od.SymmetricCuts()) == check([3], od.SymmetricCuts()) == [True]
    assert check([1, 5], od.EquidistantCuts()) == []
    assert check([1, 2, 5], od.EquidistantCuts()) == [True]
    data = DATA[DATA.y < 5].assign(y=lambda d: d.y.where(d.a != "r", 4))
    assert findings("y ~ a", data, ml=True, levels=range(1, 6), cuts=od.EquidistantCuts()) == ()


def test_an_empty_level_in_one_group_with_separate_cuts():
    data = DATA[(DATA.y < 5) | (DATA.a != "q")]
    found = findings("y ~ x", data, cuts=od.SeparateCuts("a"), priors={"cut": FLAT})
    assert "level 5 where 'a' is 'q'" in only(found, True)


def test_an_empty_inner_level():
    options = {"data": DATA[DATA.y != 3], "levels": range(1, 6)}
    assert "level 3" in only(findings("y ~ x", ml=True, **options), True)
    assert findings("y ~ x", priors={"cut": FLAT}, **options) == ()
    assert "Gap" in only(
        findings("y ~ x", priors={"cut": FLAT}, family="adjacent", **options), True
    )


def test_a_range_does_not_bound_the_cut_inside_it():
    data = pd.DataFrame({"y": ["1 or 2", "2", "3", "3"]})
    assert "level 1" in only(findings("y ~ 1", data, ml=True, levels=[1, 2, 3]), True)


@pytest.mark.parametrize("cuts", [od.SeparateCuts("rater"), od.PooledCuts("rater")])
@pytest.mark.parametrize("shift", ["rater", "(1 | rater)", "(1 + x | rater)", "(1 | name)"])
def test_absorption(cuts, shift):
    data = DATA.assign(name="the " + DATA.rater)
    assert only(findings(f"y ~ x + {shift}", data, cuts=cuts), True).startswith("Absorption")


def test_a_suggested_term_can_be_pasted():
    data = DATA.rename(columns={"rater": "my rater"})
    found = findings("y ~ `my rater`", data, cuts=od.PooledCuts("my rater"))
    assert "(0 + x | `my rater`)" in only(found, True)


def test_what_own_cuts_leave_room_for():
    data = DATA.assign(senior=DATA.rater.isin(["r0", "r1"]) * 1)
    assert findings("y ~ senior + (0 + x | rater)", data, cuts=od.PooledCuts("rater")) == ()
    separate = {"data": data, "cuts": od.SeparateCuts("rater")}
    assert "constant within each 'rater'" in only(findings("y ~ senior", **separate), False)
    assert "'senior'" in only(findings("y ~ x + senior", ml=True, **separate), True)
    assert "Absorption" in only(findings("y ~ (1 | senior)", **separate), False)
    assert "scale formula" in only(findings("y ~ 1", scale="senior", ml=True, **separate), True)


def test_collinear_columns():
    data = DATA.assign(w=3 * DATA.x - DATA.z + 7)
    formula = "y ~ x + a + z + w"
    assert "'w' can be computed from 'x', 'z'" in only(findings(formula, data), False)
    assert "Drop 'w'" in only(findings(formula, data, priors={"coef": FLAT}), True)
    assert "Drop 'w'" in only(findings(formula, data, ml=True), True)
    only(findings(formula, data, priors={"coef": FLAT, "coef[z]": od.Normal()}), False)
    assert findings(formula, data, priors={"coef": FLAT, "coef[z]": od.Fixed(0)}) == ()
    assert "scale formula" in only(findings("y ~ x", data, scale="x + z + w", ml=True), True)


def test_a_property_of_items_is_collinear_with_their_flat_effects():
    data = DATA.assign(price=DATA.item.str[1].astype(float))
    found = findings("y ~ price + (1 | item)", data, priors={"coef": FLAT, "effect_item": FLAT})
    assert found[0].fatal
    assert "'price' is constant within each 'item'" in found[0].text


def test_a_combination_that_never_occurs():
    data = DATA[(DATA.a != "r") | (DATA.rater != "r5")]
    assert "'a[T.r]:rater[T.r5]' is constant" in only(
        findings("y ~ a * rater", data, ml=True), True
    )


@pytest.mark.parametrize("cuts", [None, od.PinnedCuts(), od.VaryingCuts("x")])
@pytest.mark.parametrize("right", ["x + z", "x * a", "0 + a + a:x", "x * z", "x + poly(z, 3)"])
def test_predictors_near_1e9_are_not_collinear(right, cuts):
    data = DATA.assign(x=DATA.x + 1e9, z=DATA.z - 1e9)
    assert findings(f"y ~ {right}", data, ml=True, scale=right, cuts=cuts) == ()


def test_collinearity_is_still_found_near_1e9():
    data = DATA.assign(x=DATA.x + 1e9, w=2 * DATA.x - 1e9)
    assert "Collinear" in only(findings("y ~ x + w", data, ml=True), True)


def test_separation():
    data = pd.DataFrame({"x": [0, 0, 1, 1], "y": [1, 1, 3, 3]})
    assert "the prior sets its size" in only(findings("y ~ x", data, levels=[1, 2, 3]), False)
    assert "Separation" in only(findings("y ~ x", data, priors={"coef": FLAT}), True)
    assert findings("y ~ x", data, ml=True)[0].text.startswith("Separation")


def test_a_level_that_gives_only_the_top_answer_is_named():
    data = DATA.assign(y=DATA.y.where(DATA.item != "i0", 5))
    assert "highest where 'item' is 'i0'" in only(findings("y ~ item", data), False)
    assert "'i0'" in findings("y ~ (1 | item)", data, priors={"effect_item": FLAT})[0].text
    assert findings("y ~ (1 | item)", data) == ()


@pytest.mark.parametrize("size", [200, 4000])
def test_quasi_separation_by_a_combination_of_columns(size):
    data = simulate(size).assign(x=lambda d: d.x.round(), z=lambda d: d.z.round())
    data["w"] = np.random.default_rng(0).normal(size=size)
    data["y"] = np.where(data.x == data.z, data.y, np.where(data.x > data.z, 5, 1))
    text = only(findings("y ~ w + x + a + z", data, ml=True), True)
    assert "'x'" in text and "'z'" in text and "'w'" not in text
    assert "Separation" in only(findings("y ~ w + x + a + z", data), False)


def has_separation(x, y, sets):
    """The definition, with every cut against every row, as one linear program."""
    rows, cuts = [], y.max()
    for values, level, own in zip(x, y, sets, strict=True):
        for k in range(cuts):
            cut = np.eye(cuts * (sets.max() + 1))[own * cuts + k]
            rows.append((1 if level > k else -1) * np.concatenate([values, -cut]))
    rows = np.array(rows)
    return -linprog(-rows.sum(0), -rows, np.zeros(len(rows)), bounds=(-1, 1)).fun > 1e-6


@settings(max_examples=80)
@given(st.integers(0, 10**6), st.integers(2, 4), st.integers(1, 2), st.booleans())
def test_separation_agrees_with_a_linear_program(seed, levels, groups, whole):
    rng = np.random.default_rng(seed)
    size = levels * groups * 4
    y, sets = np.arange(size) % levels, np.arange(size) // (levels * 4)
    x = rng.normal(size=(size, 3)) + y[:, None] * rng.uniform(0, 2, 3)
    x = x.round() if whole else x
    data = pd.DataFrame(x, columns=["u", "v", "w"]).assign(y=y, s=sets)
    found = findings("y ~ u + v + w", data, ml=True, cuts=od.SeparateCuts("s"))
    assert [f.text[:10] for f in found] == ["Separation"] * has_separation(x, y, sets)


def test_the_linear_program_decides_when_newton_cannot():
    twins = np.array([[1.0, 1, 0], [2, 2, 0], [0, 0, 1], [0, 0, -1]])
    assert recession.rising_direction(csr_array(twins), exhaustive=False) is None
    margin = twins @ recession.rising_direction(csr_array(twins), exhaustive=True)
    assert margin.min() >= 0 < margin.max()
    twins[1] *= -1
    assert recession.rising_direction(csr_array(twins), exhaustive=True) is None


def test_separation_among_many_columns():
    rng, size = np.random.default_rng(4), 3600
    data = pd.DataFrame({"item": np.arange(size) // 6, "y": np.arange(size) % 3})
    data["x"] = rng.normal(size=size)
    assert findings("y ~ C(item) + x", data, ml=True) == ()
    data["x"] = (data.y == 2) * (rng.random(size) < 0.01) * 2.5
    assert "'x' sorts" in only(findings("y ~ C(item) + x", data, ml=True), True)


def test_scales_that_run_away():
    def check(answers, **options):
        data = DATA.assign(y=np.where(DATA.a == "p", np.resize(answers, len(DATA)), DATA.y))
        return findings("y ~ a", data, scale="a", **options)

    flat = {"scale_coef": FLAT}
    assert "'a' is 'p' are all the same" in only(check([3], priors=flat), True)
    assert "two ends" in only(check([1, 5], priors=flat), True)
    assert "neighbouring" in only(check([2, 3], ml=True), True)
    assert check([3]) == check([2, 3], priors=flat) == check([2, 3, 4], ml=True) == ()
    assert "however large" in only(check([2, 3, 4], priors=flat, family="sequential"), True)


def test_two_levels_cannot_give_a_group_both_location_and_scale():
    data = DATA.assign(y=(DATA.y > 2) * 1)
    assert "3 free shares" in only(findings("y ~ a", data, scale="a", ml=True), True)
    assert "priors alone" in only(findings("y ~ a", data, scale="a"), False)
    assert findings("y ~ x + a", data, scale="a", ml=True) == ()


def test_varying_cuts_need_every_level_in_every_category():
    options = {"data": DATA[(DATA.y != 2) | (DATA.a != "r")], "cuts": od.VaryingCuts("a")}
    assert "level 2 where 'a' is 'r'" in only(findings("y ~ x", ml=True, **options), True)
    assert findings("y ~ x", **options) == ()


def test_flat_priors_on_populations():
    def check(groups, **priors):
        data = DATA.assign(g=np.arange(len(DATA)) % groups)
        return [f.fatal for f in findings("y ~ (1 | g)", data, priors=priors)]

    assert check(1, sd_g=FLAT) == check(2, sd_g=FLAT, cut=FLAT) == [True]
    assert check(3, sd_g=FLAT) == check(1) == check(len(DATA)) == [False]
    assert check(8, sd_g=FLAT) == check(2) == []
    pooled = findings("y ~ x", cuts=od.PooledCuts("rater"), priors={"cut_spread": FLAT})
    assert "cut_spread" in only(pooled, True)


@pytest.mark.parametrize(
    ("right", "cuts"),
    [
        ("(1 | item) + (1 | rater)", None),
        ("item + (1 | rater)", None),
        ("(1 | item)", od.PooledCuts("rater")),
    ],
)
def test_disconnected_sets_are_named(right, cuts):
    apart = (DATA.item < "i2") == (DATA.rater < "r2")
    text = only(findings(f"y ~ {right}", DATA[apart], cuts=cuts), False)
    assert "2 sets" in text
    assert "{item 'i0', 'i1'; rater 'r0', 'r1'}" in text
    linked = pd.concat([DATA[apart], DATA[~apart][:1]])
    assert findings(f"y ~ {right}", linked, cuts=cuts) == ()


def test_nested_groups_are_not_disconnected():
    assert findings("y ~ a + (1 | rater/item) + (1 | a:rater)") == ()
    assert findings("y ~ (1 | rater/item)") == ()


def test_a_slope_on_a_year_asks_for_centring_only_if_its_priors_hold_at_zero():
    data, given = DATA.assign(x=DATA.x + 2000), {"sd_item": od.HalfNormal(1)}
    assert "center(x)" in only(findings("y ~ x + (x | item)", data, priors=given), False)
    assert findings("y ~ x + (center(x) | item)", data, priors=given) == ()
    assert findings("y ~ x + (x | item)", data) == ()


DIAMONDS = "grade ~ carat + depth + table + log_price + color + clarity"


@pytest.mark.parametrize(
    ("name", "formula", "options"),
    [
        ("survey_empty_level", "y ~ 1", {"levels": range(1, 6)}),
        ("items", "y ~ (1 | item)", {"priors": {"sd_item": od.Fixed(2)}}),
        ("items", "y ~ item", {"priors": {"coef": FLAT, "cut": FLAT}}),
        ("contexts", "y ~ (1 | item)", {"cuts": od.PooledCuts("context")}),
        ("raters", "rating ~ (1 | movie)", {"cuts": od.PooledCuts("customer")}),
        ("wine", "rating ~ temp + contact + (1 | judge)", {}),
        ("wine", "rating ~ temp", {"cuts": od.VaryingCuts("contact"), "ml": True}),
        ("diamonds", DIAMONDS, {}),
        ("diamonds", DIAMONDS, {"ml": True}),
        ("lectures", "y ~ service + (1 | student) + (1 | lecturer)", {}),
    ],
)
def test_no_false_alarms_on_real_data(name, formula, options, shared):
    assert findings(formula, pd.read_csv(shared / "data" / f"{name}.csv"), **options) == ()


@pytest.mark.parametrize(
    ("formula", "options"), [("y ~ mo(id)", {}), ("y ~ 1", {"cuts": od.SeparateCuts("id")})]
)
def test_an_identifier_is_questioned(formula, options):
    table = {"y": np.arange(200) % 3, "id": np.arange(200) // 2}
    with pytest.raises(od.IdentifiabilityError, match="Is 'id' an identifier"):
        od.Model(formula, table, **options)
    od.Model(formula, table | {"id": np.arange(200) // 10}, **options)
