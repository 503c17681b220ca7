"""Sentences must be true of the predictions, and name values and levels, not design columns."""

import re

import numpy as np
import pytest
from checked_fits import checked
from model_kinds import design_of, fit_with, survey
from numpy.testing import assert_allclose

import ordinalis as od
from ordinalis.posterior import answering
from ordinalis.regression.answer_section import answer_section
from ordinalis.report.pages.report import notebook_html


@pytest.fixture(autouse=True)
def no_refits(monkeypatch):
    monkeypatch.setattr(answering, "DOUBT", 0)  # these draws are invented


def log_odds(fit, **row):
    share = fit.predict_draws(row, at_least=2).values.ravel()
    return np.log(share / (1 - share))


@pytest.mark.parametrize(
    "terms",
    [
        "arm * site",
        "arm / site",
        "arm:site",
        "arm:x + site",
        "poly(x, 2) * arm",
        "cr(x, df=3)",
        "x + I(x**2)",
        "C(site, contr.sum) + arm",
        "C(site, contr.treatment('west')) * x",
    ],
)
def test_each_sentence_is_true_of_the_predictions(terms):
    fit, checked_sentences = fit_with(design_of(f"y ~ {terms}", survey())), 0
    for ratio, *_, meaning in fit.odds_ratios().itertuples(index=False):
        assert not re.search(r"[\[\]]|poly\(|cr\(|I\(|C\(", meaning)
        row = {"arm": "control", "site": "east", "x": 0} | dict(
            re.findall(r"(arm|site|x) is ([-\w.]+)", meaning.partition(" multiplies")[0])
        )
        pairs = re.findall(r"(\w+)(?:: | \()([-\w.]+) (?:in place of|against) ([-\w.]+)", meaning)
        changes = pairs + [("x", 1, 0)] * ("one unit more of x" in meaning)

        def difference(changes, row):
            if not changes:
                return log_odds(fit, **row)
            (name, new, old), *rest = changes
            return difference(rest, row | {name: new}) - difference(rest, row | {name: old})

        assert_allclose(np.log(ratio), np.median(difference(changes, row)), atol=1e-9)
        checked_sentences += 1
    assert checked_sentences >= 3


def test_a_coefficient_at_an_impossible_zero_comes_with_a_comparison_inside_the_data():
    table = survey().assign(year=lambda t: 2000 + t.n)
    meaning = fit_with(design_of("y ~ arm * year", table)).odds_ratios().meaning
    assert "year is never 0 in the data" in meaning["arm[T.treated]"]
    assert any(key.startswith("arm: treated vs control, year is 200") for key in meaning.index)


@pytest.mark.parametrize("options", [{}, {"cuts": od.VaryingCuts("arm")}, {"family": "adjacent"}])
def test_a_scale_that_counts_down_is_never_called_higher(options):
    table = survey().assign(mrs=lambda t: np.arange(len(t)) % 7)
    fit = checked(design_of("mrs ~ arm", table, levels=[6, 5, 4, 3, 2, 1, 0], **options))
    page = notebook_html([answer_section(fit._answering)])
    direction = next(line for line in str(fit).splitlines() if "positive effect" in line)
    texts = [page, direction, *fit.odds_ratios().meaning, fit.plot.effects().axes[0].get_xlabel()]
    assert not any(re.search("higher|lower", text) for text in texts)
    assert "mrs nearer 0" in direction
    assert "mrs is 0 to 2" in page

    levels = fit.predict({"arm": "control"}).set_index("level")["mean"]
    for question, name, members in [
        ({"at_least": 2}, "scores 0 to 2", "012"),
        ({"at_most": 2}, "scores 2 to 6", "23456"),
        ({"at_least": 0}, "score 0", "0"),
    ]:
        found = fit.predict({"arm": "control"}, **question)
        assert found.quantity.item() == name
        assert found["mean"].item() == pytest.approx(levels[list(members)].sum())
        assert fit.contrast("arm", **question).index[0][1] == name


def test_the_question_is_shown_in_reports_and_plots():
    design = design_of("y ~ arm", survey())
    object.__setattr__(design.cells, "questions", {"y": "How was the food?"})
    fit = checked(design)
    assert "How was the food?" in notebook_html([answer_section(fit._answering)])
    for figure in (fit.plot.bars(), fit.plot.retrodictive(), fit.plot.effects()):
        assert "How was the food?" in figure.get_suptitle()
