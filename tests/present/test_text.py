import re

import numpy as np
import pandas as pd
import pytest
from fake_draws import invented_fit, ratings
from hypothesis import given, strategies as st

import ordinalis as od
from ordinalis.report.typesetting import format_number, format_table


def test_the_printed_fit_tells_what_was_read_assumed_and_found():
    table = ratings()
    table.loc[:2, "y"], table.loc[10, "x"] = 99, np.nan
    fit = invented_fit("y ~ x + arm + (1 | judge)", table, missing=[99], notes=("A note.",))
    text = str(fit)
    assert text == repr(fit)
    for part in (
        "y ~ x + arm + (1 | judge)",
        "cumulative family, logit link, free cuts",
        "y: 1 < 2 < 3 < 4 (",
        "116 rows used of 120",
        "3 dropped: ",
        "1 dropped: ",
        "6 of judge",
        "sd_judge ~ StudentT(3, 0, 2.5)",
        "4 chains of 1,000 draws",
        "A note.",
        'A positive effect means higher y (towards "4").',
    ):
        assert part in text
    row = next(line for line in text.splitlines() if line.startswith("coef[arm[T.treated]]  "))
    expected = fit.summary().loc["coef[arm[T.treated]]"]
    assert row.split()[1:5] == [f"{value:z.2f}" for value in expected[:4]]
    assert "effect_judge[" not in text
    assert text.splitlines()[-1].startswith("Checks passed")


def test_a_failed_fit_ends_with_its_problems():
    assert "Remedy: Ask for more draws" in str(invented_fit("y ~ x", ratings(), draws=3))


def test_a_model_without_predictors_shows_its_shares_and_counts():
    table = ratings()
    text = str(invented_fit("y ~ 1", table, weights="n"))
    assert "baseline[4]" in text
    assert f"120 rows used, none dropped; {table.n.sum()} answers" in text
    assert "positive" not in text


def test_constants_are_marked_and_each_correlation_shows_once():
    fit = invented_fit("y ~ x + (1 + x | judge)", ratings(), cuts=od.PinnedCuts(), scale="arm")
    text = str(fit)
    assert re.search(r"^cut\[1\|2\] +1 +fixed$", text, re.MULTILINE)
    assert re.findall(r"^cor_judge\[.*\]", text, re.MULTILINE) == ["cor_judge[Intercept, x]"]
    assert "scale effect means more varied" in text


def test_separate_scales_are_each_shown_without_absent_cuts():
    table = pd.DataFrame({"y": [1, 2, 3, 1, 2], "form": list("aaabb")})
    levels = {"a": [1, 2, 3], "b": [1, 2]}
    text = str(invented_fit("y ~ 1", table, levels=levels, cuts=od.SeparateCuts("form")))
    assert "y in b: 1 < 2 (" in text
    assert "cut[a, 2|3]" in text
    assert "cut[b, 2|3]" not in text


def test_long_scales_and_tables_are_abridged():
    text = str(invented_fit("y ~ 1", pd.DataFrame({"y": range(1, 201)}), draws=50))
    assert "1 < 2 < 3 < 4 < ... < 198 < 199 < 200 (200 levels" in text
    assert "... 187 more of cut" in text
    assert len(text.splitlines()) < 50


def test_labels_cannot_drive_the_terminal():
    levels = ["lo\x1b[2J", "hi\x9b0m\u202e"]
    table = pd.DataFrame({"y": levels * 4, "g": ["a", "b\x07c\rd"] * 2 + ["b\x07c\rd", "a"] * 2})
    text = str(invented_fit("y ~ g", table, levels=levels, notes=("\x1b]0;title",), draws=20))
    assert text.replace("\n", "").isprintable()
    assert r"lo\x1b[2J" in text


@pytest.mark.parametrize(
    ("value", "sd", "text"),
    [
        (1.23456, 0.5, "1.23"),
        (1.23456, 0.004, "1.2346"),
        (-0.0001, 1.0, "0.00"),
        (1234.56, 80, "1235"),
        (2.3456e-9, 4e-10, "2.35e-09"),
        (np.nan, np.nan, "nan"),
    ],
)
def test_digits_follow_the_uncertainty(value, sd, text):
    assert format_number(value, sd) == text


@given(st.floats(-1e6, 1e6), st.integers(-14, 14))
def test_rounding_is_small_beside_the_sd(z, exponent):
    sd = 3 * 10.0**exponent
    assert abs(float(format_number(z * sd, sd)) - z * sd) < sd / 20


def test_columns_line_up_under_wide_characters():
    table = format_table(["", "mean"], [["良い", "1.25"], ["..."], ["good", "-10.5"]])
    assert table.splitlines() == ["        mean", "良い    1.25", "...", "good  -10.5"]
