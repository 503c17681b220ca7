"""Predictors are what their source declares, when fitted, predicted and loaded."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import ordinalis as od
from ordinalis.io.reading.tables import tally
from ordinalis.io.reduction.columns import as_predictor
from ordinalis.tasks.survey.expansion import refuse_expansion_weights

Y = [1, 2, 3, 2, 3, 1, 3, 1, 2, 1, 3, 3]


def design_of(formula, data, **options):
    return od.Model(formula, data, **options).design


def columns_of(formula, data, **options):
    return [column.name for column in design_of(formula, data, **options).encoding.location.columns]


def encoded(design, data):
    """Return what the model's last term makes of some rows."""
    rows = design.encoding.encode(data)[design.encoding.location.terms[-1]]
    return rows.toarray() if hasattr(rows, "toarray") else rows


@pytest.fixture
def spss(tmp_path):
    four, three = [1, 2, 3, 4] * 3, [1, 1, 2, 2, 3, 3] * 2
    table = {"y": Y, "party": four, "age": [20, 35, 50, 89] * 3}
    table |= dict.fromkeys(["site", "often", "gender", "keen"], three)
    labels = {
        "party": {1: "Red", 2: "Blue", 3: "Green"},
        "age": {89: "89 or older"},
        "often": {1: "Never", 2: "Sometimes", 3: "Always"},
        "gender": {1: "Man", 2: "Woman", 3: "Another"},
        "keen": {1: "High", 2: "Medium", 3: "Low"},
    }
    measures = dict.fromkeys(["party", "site"], "nominal")
    measures |= dict.fromkeys(["age", "often", "gender"], "scale")
    pyreadstat.write_sav(
        pd.DataFrame(table),
        str(path := tmp_path / "a.sav"),
        column_labels={"y": "How was <it>?"},
        variable_value_labels=labels,
        variable_measure=measures,
    )
    return path


@pytest.mark.parametrize(
    ("term", "columns"),
    [
        ("party", ["party[T.Blue]", "party[T.Green]", "party[T.4]"]),
        ("site", ["site[T.2]", "site[T.3]"]),
        ("center(site)", ["center(site)"]),
        ("age", ["age"]),
        ("log(age)", ["log(age)"]),
        ("often", ["often"]),
        ("C(often)", ["C(often)[T.Sometimes]", "C(often)[T.Always]"]),
        ("gender", ["gender[T.Woman]", "gender[T.Another]"]),
    ],
)
def test_nominal_is_a_factor_and_scale_a_slope(spss, term, columns):
    assert columns_of(f"y ~ {term}", spss) == columns
    design = design_of(f"y ~ {term}", od.read(spss))
    assert encoded(design, spss).shape == (len(Y), len(columns))


def test_counts_may_have_value_labels(spss):
    assert design_of("y ~ 1", spss, weights="often").cells.count.sum() == 24


def test_a_monotonic_predictor_follows_its_wording(spss):
    _, term = design_of("y ~ mo(keen)", spss).encoding.location.terms
    assert term.levels == ("Low", "Medium", "High")


def test_an_ordered_predictor_keeps_its_unused_levels():
    data = {"y": Y, "x": pd.Categorical([*"zzaacc"] * 2, [*"zbac"], ordered=True)}
    design = design_of("y ~ mo(x)", data)
    assert design.encoding.location.terms[1].levels == tuple("zbac")
    assert encoded(design, {"x": ["b"]}).tolist() == [1]
    assert columns_of("y ~ x", data) == ["x[T.a]", "x[T.c]"]


def test_a_trend_runs_from_low_to_high():
    data = {"y": Y, "dose": ["high", "low", "medium"] * 4}
    design = design_of("y ~ C(dose, contr.poly)", data)
    coded = encoded(design, {"dose": ["low", "medium", "high"]})
    assert coded[:, 0] == pytest.approx(np.array([-1, 0, 1]) / np.sqrt(2))
    with pytest.raises(od.DataError, match="order of 'dose' is not clear"):
        design_of("y ~ C(dose, contr.poly)", data | {"dose": ["egg", "larva", "imago"] * 4})


def test_a_trend_leaves_room_for_unused_levels():
    data = {"y": Y, "x": pd.Categorical([*"zac"] * 4, [*"zbac"], ordered=True)}
    design = design_of("y ~ C(x, contr.poly)", data)
    first, second = np.diff(encoded(design, {"x": [*"zac"]})[:, 0])
    assert first == pytest.approx(2 * second)


def test_rounding_noise_makes_no_categories():
    data = {"y": Y, "x": [0.3, 0.1 + 0.2, 0.1, 0.3 - 0.2] * 3}
    assert columns_of("y ~ C(x)", data) == ["C(x)[T.0.3]"]
    assert encoded(design_of("y ~ C(x)", data), data).sum() == 6
    assert encoded(design_of("y ~ mo(x)", data), data).sum() == 6


@pytest.mark.parametrize(
    "texts",
    [
        ["2024-01-15", "2024-02-03"],
        ["2024/1/15", "2024-02-03T01:00:00+01:00"],
        ["15.01.2024", "03.02.2024"],
        ["15/01/2024", "03/02/2024"],
        ["1/15/24", "2/3/24"],
        ["15-Jan-24", "February 3, 2024"],
    ],
)
def test_dates_as_people_write_them(texts):
    assert as_predictor(pd.Series(texts)).tolist() == [19737, 19756]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["01/02/2024", "03/02/2024"], "day or the month"),
        (["13/02/2024", "02/14/2024"], "day or the month"),
        (["2024-01-15", "2024-02-30", "2024-03-01", "soon"], "'2024-02-30', 'soon'"),
    ],
)
def test_doubtful_dates_are_refused_unless_they_are_labels(texts, message):
    data = {"y": Y, "day": (texts * 6)[: len(Y)]}
    with pytest.raises(od.DataError, match=message):
        design_of("y ~ day", data)
    assert len(columns_of("y ~ C(day)", data)) == len(texts) - 1


def test_dates_and_questions_survive_saving(spss, tmp_path):
    table = od.read(spss).assign(day=pd.date_range("2024-01-01", periods=len(Y), freq="7D"))
    fit = od.fit("y ~ day", table, seed=1, draws=400)
    fit.save(tmp_path / "fit")
    loaded = od.load(tmp_path / "fit")
    assert loaded.design.cells.times == {"day": "date"}
    assert "How was <it>?" in str(loaded)
    expected = fit.predict({"day": [19737.0]}).to_numpy()
    for day in ("2024-01-15", pd.Timestamp("2024-01-15")):
        assert np.array_equal(loaded.predict({"day": [day]}).to_numpy(), expected)


def test_expansion_weights_do_not_pass_for_counts():
    people = {"q": Y, "w": range(4000, 4000 + len(Y))}
    with pytest.raises(od.DataError, match="counts, or survey weights"):
        refuse_expansion_weights(tally(people, ["q", "w"]), ["q"], None, "w")
    assert "survey weights" in design_of("q ~ 1", people, weights="w").cells.notes[0]
    for copies in (1, 2):  # a table may have a further column, such as the region
        table = {"q": [1, 2, 3] * copies, "w": [400, 1500, 900, 300, 800, 700][: 3 * copies]}
        assert not design_of("q ~ 1", table, weights="w").cells.notes


@pytest.mark.parametrize("code", [999, -9, -99, 9998])
@pytest.mark.parametrize("term", ["age", "poly(age, 2)"])
def test_a_code_among_a_predictors_numbers_is_never_a_value_unasked(code, term):
    data = {"y": Y, "age": [*range(20, 100, 9), 99, code, code]}
    with pytest.raises(od.DataError, match=rf"run from 20 to 99.*missing=\[{code}\]"):
        design_of(f"y ~ {term}", data)
    assert design_of(f"y ~ {term}", data, missing=[code]).cells.count.sum() == 10
    assert design_of(f"y ~ {term}", data, missing={"age": []}).cells.count.sum() == 12


def test_a_lone_code_is_noted_and_ordinary_extremes_are_not():
    def notes(*last):
        return " ".join(design_of("y ~ x", {"y": Y, "x": [*range(10), *last]}).cells.notes)

    assert "'x' holds 999, which may mean no answer" in notes(5, 999)
    assert notes(950, 950) == notes(-9, -4) == notes(999, 400) == ""


def test_an_ordered_predictor_names_its_way_of_not_answering():
    data = {"y": Y, "x": ["Low", "Medium", "High", "Don't know"] * 3}
    with pytest.raises(od.DataError, match=r"missing=\[\"Don't know\"\]"):
        design_of("y ~ mo(x)", data)


def test_a_transform_takes_categories_of_numbers_as_numbers(tmp_path):
    plain = pd.DataFrame({"y": Y, "site": [10, 20, 40] * 4})
    plain.astype({"site": "category"}).to_parquet(tmp_path / "a.parquet")
    declared, expected = (design_of("y ~ log(site)", d) for d in (tmp_path / "a.parquet", plain))
    assert np.array_equal(encoded(declared, tmp_path / "a.parquet"), encoded(expected, plain))
