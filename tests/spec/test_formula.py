from functools import partial

import pytest
from hypothesis import given, strategies as st

from ordinalis.errors import FormulaError
from ordinalis.formula import parser
from ordinalis.formula.parser import Syntax, term_name
from ordinalis.model.terms.base import specials
from ordinalis.words import quote

parse_formula = partial(parser.parse_formula, syntax=Syntax(specials()))
parse_predictor = partial(parser.parse_right_hand_side, syntax=Syntax(specials()))


def groups_of(formula):
    return [
        (group.name, [term_name(term) for term in group.terms], group.correlated)
        for group in parse_formula(formula)[1].groups
    ]


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("(1 | g)", [("g", ["Intercept"], True)]),
        ("x + (x|g)", [("g", ["Intercept", "x"], True)]),
        ("(1 + x || g)", [("g", ["Intercept", "x"], False)]),
        ("(0 + x | g)", [("g", ["x"], True)]),
        ("(x - 1 | g)", [("g", ["x"], True)]),
        ("(1 | a/b)", [("a", ["Intercept"], True), ("a:b", ["Intercept"], True)]),
        ("(1 | a/b) + (1 | a)", [("a", ["Intercept"], True), ("a:b", ["Intercept"], True)]),
        ("(1 | a:b) + (0 + x | b:a)", [("a:b", ["Intercept"], True), ("a:b", ["x"], True)]),
        ("(1 | `a | b`)", [("a | b", ["Intercept"], True)]),
    ],
)
def test_group_terms(right, expected):
    assert groups_of(f"y ~ {right}") == expected


def test_terms_are_multiplied_out_and_groups_split_off():
    answer, predictor = parse_formula("y ~ 0 + a*b - b + (1 | g) + mo(e, levels=['lo', 'hi']) + c")
    assert answer == "y"
    assert [term_name(term) for term in predictor.terms] == ["a", "c", "a:b"]
    assert not predictor.intercept
    assert [(m.column, m.options) for m in predictor.calls] == [("e", {"levels": ("lo", "hi")})]
    assert predictor.columns == ("a", "c", "b", "e")


@given(st.lists(st.text(min_size=1), min_size=4, max_size=4, unique=True))
def test_any_name_can_be_quoted_anywhere(names):
    y, x, z, g = map(quote, names)
    answer, predictor = parse_formula(f"{y} ~ {x} + log({z}) + (1 | {g})")
    assert [answer, *predictor.columns, *predictor.groups[0].columns] == names


@pytest.mark.parametrize(
    "name", ["log", "C", "mo", "np", "class", "lambda", "a.b", "1st", "f0", "n1", "आयु"]
)
def test_columns_may_be_named_like_transforms_and_keywords(name):
    assert parse_formula(f"y ~ {name} + center({name})")[1].columns == (name,)


@pytest.mark.parametrize(
    "right",
    [
        "open('notes.txt')",
        "np.load('a')",
        "x.mean()",
        "log(x).real",
        "I(x[0])",
        "{[v for v in x]}",
        "I(lambda: x)",
        "I(x if z else 0)",
        "poly(x, len(z))",
        "log(*x)",
        "log(x, **z)",
        "log(x, out=z)",
        "C(g, print('a'))",
        "C(g, contr.treatment(str(1)))",
        "I(f'{x}')",
    ],
)
def test_only_listed_transforms_are_accepted(right):
    with pytest.raises(FormulaError):
        parse_formula(f"y ~ {right}")


def test_a_quoted_name_is_never_code():
    assert parse_formula("y ~ log(`print('a')`)")[1].columns == ("print('a')",)


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("y", "answer ~ predictors"),
        ("~ x", "answer ~ predictors"),
        ("y ~", "answer ~ predictors"),
        ("y ~ a ~ b", "answer ~ predictors"),
        ("my answer ~ x", "back quotes"),
        ("y ~ my column", "back quotes"),
        ("y ~ Age (months)", "back quotes"),
        ("y ~ as.factor(dose)", r"write C\(dose\)"),
        ("y ~ x + cs(z)", "VaryingCuts"),
        ("y ~ x +", "out of place"),
        ("y ~ (1 | g", "never closed"),
        ("y ~ x)", "closes nothing"),
        ("y ~ `x", "never closed"),
        ("y ~ 1 | g", "brackets of its own"),
        ("y ~ x (1 | g)", r"\+ is missing"),
        ("y ~ (1 | )", "has the form"),
        ("y ~ (0 | g)", "intercept or a slope"),
        ("y ~ (1 | log(g))", "must name columns"),
        ("y ~ (1 | g) + (x | g)", "Intercept varies by g twice"),
        ("y ~ x:(1 | g)", "interaction"),
        ("y ~ x * mo(e)", "interaction"),
        ("y ~ (mo(e) | g)", "cannot be part of a group term"),
        ("y ~ I(x^2)", r"\*\*"),
        ("y ~ x + x^2", r"I\(x\*\*2\)"),
        ("y ~ I(x > 0 & flag)", "brackets around each comparison"),
        ("y ~ I(x > 0 | z < 1)", "brackets around each comparison"),
        ("y ~ 2020", "`2020`"),
        ("y ~ .", "dot"),
        ("y ~ I(2)", "no column"),
        ("y ~ poly(x, 1000000)", "from 1 to 100"),
        ("y ~ " + "*".join(f"x{i}" for i in range(40)), "more than 20,000"),
        ("y ~ (a + b + c)**500", "more than 20,000"),
        (None, "must be text"),
    ],
)
def test_malformed_formulas_name_their_cause(formula, cause):
    with pytest.raises(FormulaError, match=cause):
        parse_formula(formula)


_PIECES = [*"+-*:/^()|{},~`=.[]", "**", "||", "%in%", "0", "1", "2", "x", "g", "log", "C", "'a'"]


@given(st.lists(st.lists(st.sampled_from(_PIECES), max_size=7), min_size=20, max_size=20))
def test_any_text_is_read_or_refused_with_a_formula_error(attempts):
    for pieces in attempts:
        try:
            answer, _ = parse_formula("y ~ " + " ".join(pieces))
        except FormulaError as error:
            assert str(error).startswith("Cannot read the formula")
        else:
            assert answer == "y"


def test_a_long_sum_is_read():
    assert len(parse_predictor(" + ".join(f"x{i}" for i in range(1200)), "formula").terms) == 1200


def test_a_right_hand_side_may_start_with_a_tilde():
    assert parse_predictor("~ x", "scale") == parse_predictor("x", "scale")
    with pytest.raises(FormulaError, match="right-hand side alone"):
        parse_predictor("y ~ x", "scale")


@given(st.sampled_from(["0", "1", "c"]), st.lists(st.sampled_from("abc"), max_size=4))
def test_a_plain_sum_reads_as_it_does_through_formulaic(first, rest):
    plain = " + ".join([first, *rest])
    assert parse_predictor(plain, "formula") == parse_predictor(f"{plain} + d - d", "formula")


@pytest.mark.parametrize(
    "right", ["(1 | a) - (1 | b)", "before - after", "a * b - c", "-x", "a - mo(e)", "(x - z | g)"]
)
def test_only_a_term_that_is_there_can_be_taken_away(right):
    with pytest.raises(FormulaError, match="takes away a term that is not there"):
        parse_formula(f"y ~ {right}")


@pytest.mark.parametrize(
    ("right", "meaning"),
    [("x %in% g", "x:g"), ("g + (a + b) %in% g", "g + a:g + b:g"), ("a * b %in% c", "a * b:c")],
)
def test_in_means_what_it_does_in_r(right, meaning):
    assert parse_formula(f"y ~ {right}") == parse_formula(f"y ~ {meaning}")
