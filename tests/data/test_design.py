import pickle

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ordinalis as od
from ordinalis.formula import limits
from ordinalis.model.design import build_design, design_from_cells
from ordinalis.model.spec import ModelSpec
from ordinalis.model.terms.base import Term
from ordinalis.model.variables import Variable, require_memory


@pytest.fixture(scope="module")
def table():
    rng, size = np.random.default_rng(1), 120
    return pd.DataFrame(
        {
            "y": rng.integers(1, 6, size),
            "x": rng.gamma(3, 1, size).round(1) + 0.1,
            "z": rng.normal(size=size),
            "my z": rng.normal(size=size),
            "k": rng.integers(8, 12, size),
            "flag": rng.random(size) < 0.4,
            "a": rng.choice(["p", "q", "r"], size),
            "b": rng.choice(["north", "south"], size),
            "c": rng.choice(["s", "t", "u"], size),
            "g": rng.integers(1, 13, size),
            "e": rng.choice(["low", "medium", "high"], size),
            "n": rng.integers(1, 6, size),
        }
    )


def matrix(design, new=None, part=None):
    """Return the dense matrix of a part, by default the location's fixed term."""
    part = part or design.encoding.location.fixed
    rows = design.rows if new is None else design.encoding.encode(new)
    return part.matrix(rows[part]).toarray()


def design_of(formula, data, levels=None, **options):
    return build_design(ModelSpec(formula, **options), data, levels=levels)


def names(layout):
    return [column.name for column in layout.columns]


def assert_matches_formulaic(right, table, cuts):
    """formulaic sees each answer as a row, and the design sees only counts."""
    design = design_of(f"y ~ {right}", table, weights="n", cuts=cuts)
    repeated = table.loc[table.index.repeat(table.n)].reset_index(drop=True)
    expected = formulaic.model_matrix(right, repeated).astype(float)
    expected = expected if cuts else expected.drop(columns="Intercept")
    columns = design.encoding.location.columns
    assert [column.name for column in columns] == list(expected.columns)
    assert_allclose(matrix(design, repeated), expected, atol=1e-10)
    assert_allclose([column.mean for column in columns], expected.mean(), atol=1e-10)
    assert_allclose([column.sd for column in columns], expected.std(ddof=0), atol=1e-10)
    assert_array_equal(matrix(design), matrix(design, design.cells.table))


@pytest.mark.parametrize(
    "right",
    [
        "a * b * x",
        "a / x + b:c",
        "(a + b + z)**2",
        "`my z` + exp(`my z`) + np.log(x) + I(x**2/3) + {x - z} + flag + flag:a",
        "I(a == 'q') + I((x > 2) & (z < 0))",
        "center(x) + scale(z) + standardize(k) + scale(log(x), center=False)",
        "poly(x, 3) + poly(z, 2, raw=True) + poly(k, degree=2):b",
        "bs(x, df=6) + bs(z, knots=[-0.5, 0.5], degree=2)",
        "cr(x, df=4, constraints='center') + cc(z, df=3)",
        "C(k) + C(a, contr.treatment('q')) + C(c, levels=['u', 's', 't'])",
        "C(k, Treatment(reference=10)) + C(flag)",
        "C(a, contr.sum) * C(c, contr.helmert) + C(k, contr.poly) + C(g, Diff)",
    ],
)
def test_columns_match_formulaic_on_repeated_rows(right, table):
    assert_matches_formulaic(right, table, None)


_TERMS = st.lists(st.sampled_from("abcxz"), min_size=1, max_size=3, unique=True).map(":".join)


@given(terms=st.lists(_TERMS, min_size=1, max_size=4), start=st.sampled_from(["0", "1"]))
def test_any_interactions_are_anchored_as_in_formulaic(terms, start, table):
    assert_matches_formulaic(" + ".join([start, *terms]), table, od.PinnedCuts())


@pytest.mark.parametrize("right", ["a", "1 + a", "0 + a", "a - 1"])
def test_the_cuts_are_the_intercept(right, table):
    design = design_of(f"y ~ {right}", table, scale=right)
    assert names(design.encoding.location) == names(design.encoding.scale) == ["a[T.q]", "a[T.r]"]


def test_pinned_cuts_give_intercepts_or_a_column_for_each_level(table):
    encoding = design_of("y ~ 0 + a + b", table, cuts=od.PinnedCuts()).encoding
    assert [(c.name, c.carries_level) for c in encoding.location.columns] == [
        ("a[p]", True),
        ("a[q]", True),
        ("a[r]", True),
        ("b[T.south]", False),
    ]
    assert [(c.name, c.carries_level) for c in encoding.scale.columns] == [("Intercept", True)]


def test_scale_and_varying_cuts_do_not_depend_on_an_origin(table):
    options = {"scale": "x * a + (x | g)", "cuts": od.VaryingCuts("x * b"), "weights": "n"}
    near = design_of("y ~ z", table, **options)
    far = design_of("y ~ z", table.assign(x=table.x + 2000), **options)
    assert names(near.encoding.location) == ["z", "x", "b[T.south]", "x:b[T.south]"]
    for a, b in zip(
        *((*d.encoding.scale.terms, d.encoding.cuts) for d in (near, far)), strict=True
    ):
        assert_allclose(matrix(near, part=a), matrix(far, part=b), atol=1e-9)
    scale = matrix(near, part=near.encoding.scale.fixed)
    assert_allclose(*([p.sd for p in d.priors.of("scale_coef")] for d in (near, far)))
    numeric = [not column.indicator for column in near.encoding.scale.columns]
    assert_allclose((near.cells.count @ scale)[numeric], 0, atol=1e-9)
    assert set(scale[:, 1]) == {0, 1}


def test_a_predictor_near_1e9_keeps_its_spread(table):
    (column,) = design_of("y ~ z", table.assign(z=table.z + 1e9)).encoding.location.columns
    assert column.sd == pytest.approx(table.z.std(ddof=0), rel=1e-6)


def test_terms_of_one_factor_merge_into_blocks(table):
    design = design_of("y ~ (1 + x | g) + (0 + a || g) + (1 | b:c)", table)
    by_g, nested = design.encoding.location.groupings
    assert [term.name for term in by_g.terms] == ["Intercept", "x", "a[p]", "a[q]", "a[r]"]
    assert by_g.population.blocks == ((0, 1), (2,), (3,), (4,))
    assert by_g.levels == tuple(str(g) for g in range(1, 13))
    cells = design.cells.table
    assert_array_equal(design.rows[by_g].slopes[:, 1], cells.x)
    assert_array_equal(design.rows[by_g].slopes[:, 3], cells.a == "q")
    found = np.array(nested.levels)[design.rows[nested].level]
    assert list(found) == [f"{b}:{c}" for b, c in zip(cells.b, cells.c, strict=True)]


def test_colons_in_labels_do_not_merge_groups():
    data = pd.DataFrame({"y": [1, 2], "a": ["p:q", "p"], "b": ["r", "q:r"]})
    assert len(set(design_of("y ~ (1 | a:b)", data).encoding.location.groupings[0].levels)) == 2


def test_a_numeric_column_can_be_predictor_and_group(table):
    design = design_of("y ~ k + (1 | k)", table)
    assert names(design.encoding.location) == ["k"]
    assert design.encoding.location.groupings[0].levels == ("8", "9", "10", "11")
    assert list(design.encoding.encode({"k": [10, 12]})[design.encoding.groupings[0]].level) == [
        2,
        4,
    ]


def test_monotonic_levels_come_from_wording_numbers_or_the_formula(table):
    design = design_of("y ~ mo(e) + mo(k) + mo(a, levels=['r', 'w', 'p', 'q'])", table, weights="n")
    _, e, k, a = design.encoding.location.terms
    assert [level.lower() for level in e.levels] == ["low", "medium", "high"]
    assert k.levels == ("8", "9", "10", "11")
    shares = table.groupby("a").n.sum() / table.n.sum()
    assert a.shares == pytest.approx((shares["r"], 0, shares["p"], shares["q"]))
    new = design.encoding.encode({"e": ["High"], "k": [9], "a": ["w"]})
    assert [new[term][0] for term in (e, k, a)] == [2, 1, 1]
    with pytest.raises(od.DataError, match=r"mo\(a, levels="):
        design_of("y ~ mo(a)", table)


@pytest.fixture(scope="module")
def rich(table):
    return design_of(
        "y ~ poly(x, 2) * a + flag + mo(e) + (1 + z | g) + (1 | b:c)",
        table,
        scale="scale(z) + b + (1 | g)",
        cuts=od.PooledCuts("k"),
    )


def flattened(encoded):
    parts = [encoded.cut_group]
    for part, rows in encoded.by_part.items():
        if isinstance(part, Term):
            parts.append(part.matrix(rows).toarray())
    return np.column_stack(parts)


def test_one_row_encodes_as_it_does_in_a_batch(rich, table):
    batch = flattened(rich.encoding.encode(table))
    for row in range(5):
        assert_array_equal(flattened(rich.encoding.encode(table[row : row + 1]))[0], batch[row])
    assert flattened(rich.encoding.encode(table[:0])).shape == (0, batch.shape[1])


def test_a_design_is_rebuilt_exactly_from_spec_and_cells(rich, table):
    rebuilt = design_from_cells(ModelSpec.from_json(rich.spec.to_json()), rich.cells)
    for copy in (rebuilt, pickle.loads(pickle.dumps(rich))):
        assert copy.encoding.location.coefficients == rich.encoding.location.coefficients
        assert_array_equal(flattened(copy.rows), flattened(rich.rows))
        assert_array_equal(*(flattened(d.encoding.encode(table)) for d in (copy, rich)))


def test_unseen_groups_are_numbered_on_and_shared_by_their_rows(rich, table):
    new = rich.encoding.encode(table[:4].assign(g=[77, 3.0, 77, 50], k=[8, 99, 9, 99]))
    unseen = {term.name: new[term].groups.unseen for term in rich.encoding.groupings}
    assert unseen == {"g": ("50", "77"), "b:c": ()}
    for predictor in rich.encoding.predictors:
        assert list(new[predictor.groupings[0]].level) == [13, 2, 13, 12]
    assert list(new.cut_group) == [0, 4, 1, 4]
    assert new[rich.encoding.cuts].groups.unseen == ("99",)


def test_group_columns_may_be_absent_when_ignored(rich, table):
    new = table[:2].drop(columns=["g", "c", "k"])
    encoded = rich.encoding.encode(new, ignore_groups=True)
    assert list(encoded[rich.encoding.groupings[0]].level) == [12, 12]
    assert list(encoded.cut_group) == [4, 4]
    with pytest.raises(od.DataError, match="'g'"):
        rich.encoding.encode(new)


def test_a_spelling_that_the_fit_merged_is_still_known(rich, table):
    spelt, clean = (rich.encoding.encode(table[:1].assign(b=b)) for b in (" South", "south"))
    assert_array_equal(flattened(spelt), flattened(clean))


@pytest.mark.parametrize("formula", ["y ~ firm", "y ~ (1 | firm)"])
def test_the_fitted_rows_can_be_encoded_whatever_was_merged(formula):
    firms = ["Acme Inc.", "Acme Inc.", "Acme Inc", "Bolt's", "Bolt's", "Bolt\u2019s"]
    data = pd.DataFrame({"y": [1, 2] * 3, "firm": firms})
    encoding = design_of(formula, data).encoding
    clean = data.assign(firm=["Acme Inc."] * 3 + ["Bolt's"] * 3)
    assert_array_equal(flattened(encoding.encode(data)), flattened(encoding.encode(clean)))


def test_an_identifier_is_known_without_its_leading_zeros():
    encoding = design_of("y ~ (1 | id)", {"y": [1, 2, 1], "id": ["007", "010", "100"]}).encoding
    assert list(encoding.encode({"id": [10, 7, 1]})[encoding.groupings[0]].level) == [1, 0, 3]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"a": "w"}, "a has no level 'w'"),
        ({"e": "huge"}, r"mo\(e\) has no level 'huge'"),
        ({"x": [1.0, np.nan]}, r"'x' has a missing value \(row 2\)"),
        ({"g": None}, "'g' has a missing"),
        ({"z": np.inf}, "'z' holds an infinite"),
        ({"z": "many"}, "'z'.*'many'"),
        ({"flag": "maybe"}, "True or False"),
    ],
)
def test_unusable_new_rows_are_named(change, cause, rich, table):
    with pytest.raises(od.DataError, match=cause):
        rich.encoding.encode(table[:2].assign(**change))


@pytest.mark.parametrize(
    ("right", "cause"),
    [
        ("x + one", "'one' is constant"),
        ("same", "'same' is constant"),
        ("scale(one)", "constant"),
        ("mo(one)", "'one' is constant"),
        ("log(z)", r"log\(z\).*undefined where z is -"),
        ("I(x * 9**9**9)", "infinite"),
        ("I(x * 1e150)", "too extreme"),
        ("log(a)", "'a' is text"),
        ("I(a == 'w')", "'w' never occurs"),
        ("poly(k, 4)", "4 distinct values"),
        ("C(a, contr.treatment('w'))", "no level 'w'"),
        ("C(a, levels=['p', 'q'])", "no level 'r'"),
        ("bs(x, df=2)", "at least the degree"),
    ],
)
def test_unusable_predictors_are_named(right, cause, table):
    with pytest.raises(od.DataError, match=cause):
        design_of(f"y ~ {right}", table.assign(one=0.1, same="s"))


def test_a_spline_refuses_to_extrapolate_unless_asked(table):
    with pytest.raises(od.DataError, match="outside the range"):
        design_of("y ~ bs(x, 4)", table).encoding.encode({"x": [100]})
    clipped = design_of("y ~ bs(x, 4, extrapolation='clip')", table)
    assert_allclose(matrix(clipped, {"x": [100]}), [[0, 0, 0, 1]])


@pytest.mark.parametrize("cuts", [od.PinnedCuts(), od.VaryingCuts("x")])
def test_some_cuts_need_three_levels(cuts, table):
    with pytest.raises(od.FormulaError, match="at least 3"):
        design_of("y ~ x", table.assign(y=table.y % 2), cuts=cuts)


def test_an_identifier_is_refused_as_a_predictor_but_not_as_a_group():
    data = pd.DataFrame({"y": np.arange(6000) % 3, "id": [f"r{i}" for i in range(6000)]})
    with pytest.raises(od.DataError, match="'id' alone makes 5,999"):
        design_of("y ~ id", data)
    assert design_of("y ~ (1 | id)", data).variables[-1].shape == (6000, 1)
    assert design_of("y ~ id", data[:4000]).matrix.nnz == 3999


def test_too_many_values_are_refused(table, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ENTRIES", 500)
    assert design_of("y ~ x + C(g)", table).matrix.shape[1] == 12
    with pytest.raises(od.DataError, match=r"'poly\(x, 9\)' is the widest"):
        design_of("y ~ z + poly(x, 9)", table)


def test_draws_past_the_memory_limit_are_refused():
    effects = [Variable("effect_g", ("g_level",), (("",) * 200_000,))]
    require_memory(effects, 4, 1000)
    with pytest.raises(od.OrdinalisError, match=r"at most 10,000 draws.*'effect_g'"):
        require_memory(effects, 4, 10_000)


def test_variables_of_a_rich_model(rich):
    assert [(v.name, v.dims, v.shape, v.role) for v in rich.variables] == [
        ("cut", ("cut_group", "boundary"), (4, 4), "effect"),
        ("baseline", ("cut_group", "level"), (4, 5), "derived"),
        ("cut_base", ("level",), (5,), "structural"),
        ("cut_spread", (), (), "structural"),
        ("coef", ("column",), (10,), "structural"),
        ("steps_e", ("e_step",), (2,), "structural"),
        ("sd_g", ("g_term",), (2,), "structural"),
        ("cor_g", ("g_term", "g_term_2"), (2, 2), "structural"),
        ("effect_g", ("g_level", "g_term"), (12, 2), "effect"),
        ("sd_b:c", ("b:c_term",), (1,), "structural"),
        ("effect_b:c", ("b:c_level", "b:c_term"), (6, 1), "effect"),
        ("scale_coef", ("scale_column",), (2,), "structural"),
        ("scale_sd_g", ("scale_g_term",), (1,), "structural"),
        ("scale_effect_g", ("scale_g_level", "scale_g_term"), (12, 1), "effect"),
    ]


def test_constant_elements(table):
    design = design_of(
        "y ~ x + mo(b, levels=['north', 'south']) + (x | g) + (0 + z | g) + (1 | a)",
        table,
        cuts=od.PinnedCuts(),
        priors={"coef[x]": od.Fixed(1), "sd_g[z]": od.Fixed(2), "effect_a": od.Normal()},
    )
    constant = {
        v.name: v.constant if v.constant is None else v.constant.tolist() for v in design.variables
    }
    assert constant == {
        "cut": [True, False, False, True],
        "baseline": None,
        "coef": [False, True, False],
        "steps_b": [True],
        "sd_g": [False, False, True],
        "cor_g": [[True, False, True], [False, True, True], [True, True, True]],
        "effect_g": None,
        "effect_a": None,
        "scale_coef": None,
    }


def test_separate_cuts_on_different_scales():
    data = pd.DataFrame({"s": list("aabbb"), "y": ["no", "yes", "no", "maybe", "yes"]})
    levels = {"a": ["no", "yes"], "b": ["no", "maybe", "yes"]}
    design = design_of("y ~ 1", data, levels, cuts=od.SeparateCuts("s"))
    encoding, (cut, baseline) = design.encoding, design.variables
    assert encoding.levels == ("no", "maybe", "yes")
    assert encoding.boundaries == ("no|yes", "no|maybe", "maybe|yes")
    assert list(encoding.level_positions(0)) == [0, 2]
    assert list(encoding.boundary_positions(1)) == [1, 2]
    assert cut.constant.tolist() == [[False, True, True], [True, False, False]]
    assert baseline.constant.tolist() == [[False, True, False], [False, False, False]]
    with pytest.raises(od.DataError, match="s has no level 'c'"):
        encoding.encode({"s": ["c"]}, ignore_groups=True)


def test_names_that_would_collide_are_refused(table):
    with pytest.raises(od.FormulaError, match="scale_g_level"):
        design_of("y ~ (1 | scale_g)", table.assign(scale_g=table.a), scale="(1 | g)")
    with pytest.raises(od.FormulaError, match="would be called 'Intercept'"):
        design_of("y ~ Intercept", table.assign(Intercept=table.x), cuts=od.PinnedCuts())
