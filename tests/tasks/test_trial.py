import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose
from truths.trials import stroke_trial

import ordinalis as od
from ordinalis.tasks.trial.imputation import completed_tables
from ordinalis.tasks.trial.measures import number_needed
from ordinalis.tasks.trial.protocol import Protocol
from ordinalis.tasks.trial.reading import read_patients

QUICK = {"seed": 1, "threads": 1}
ROLES = {"outcome": "score", "arm": "arm"}
# Scores 0 (best) to 3. The drug cures more patients and kills more; the tonic does nothing.
COUNTS = {
    "placebo": [2000, 3000, 4000, 1000],
    "$drug$": [4000, 3000, 1500, 1500],
    "tonic": [2000, 3000, 4000, 1000],
}
UTILITIES = [1, 0.8, 0.3, 0]
TALLY = pd.DataFrame(
    [(arm, score, n) for arm, counts in COUNTS.items() for score, n in enumerate(counts)],
    columns=["arm", "score", "n"],
)


def rows(result, measure, arm="$drug$"):
    return result.table.query("measure == @measure and arm == @arm")


@pytest.fixture(scope="module")
def large():
    options = {"better": "lower", "utilities": UTILITIES, "odds_ratio_above": 1.2, "interval": 0.9}
    return od.trial(TALLY, **ROLES, weights="n", **options, **QUICK)


def test_every_measure_of_a_large_trial_is_that_of_its_counts(large):
    control, drug = np.array([COUNTS["placebo"], COUNTS["$drug$"]]) / 10_000
    risks = control.cumsum()[:3], drug.cumsum()[:3]
    pairs = np.outer(drug, control)
    wins = np.triu(pairs, 1).sum() + pairs.trace() / 2
    expected = {
        "risk": risks[1],
        "risk_difference": risks[1] - risks[0],
        "risk_ratio": risks[1] / risks[0],
        "nnt": 1 / (risks[1] - risks[0]),
        "win_odds": wins / (1 - wins),
        "utility_difference": (drug - control) @ UTILITIES,
    }
    for measure, values in expected.items():
        assert_allclose(rows(large, measure)["mean"], values, rtol=0.03, err_msg=measure)
    assert rows(large, "risk")["level"].tolist() == ["0", "1", "2"]
    assert rows(large, "risk_difference")["p_benefit"].tolist() == [1, 1, 0]
    assert rows(large, "risk", "placebo")["p_benefit"].isna().all()
    assert large.diagnose().ok


def test_the_odds_ratio_is_the_classical_one_with_an_interval_of_the_width_asked(large):
    found = od.mle("score ~ C(arm, contr.treatment('placebo'))", TALLY, weights="n").estimates
    estimate, error = found[found.index.str.contains("drug")].iloc[0, :2]
    ratio = np.log(rows(large, "odds_ratio")[["mean", "lower", "upper"]].iloc[0])
    assert_allclose(ratio, -estimate + error * np.array([0, -1.645, 1.645]), atol=0.25 * error)
    assert large.p_odds_ratio_above(np.exp(ratio["lower"]))["$drug$"] == pytest.approx(0.95, 0.01)
    assert large.table["p_above"].dropna().tolist() == [1, 0]


def test_the_words_respect_the_better_end_and_tell_of_the_harm(large):
    words = " ".join(str(large).split())
    assert "score nearer 0" in words and "90% interval" in words and "0 to 2" in words
    assert words.count("HARM") == 1 and "more patients in 100 had score 3." in words
    assert "to inf to" in words  # the tonic's number needed to treat


def test_a_saved_trial_prints_plots_and_reports_the_same(large, tmp_path):
    large.save(tmp_path / "trial.fit")
    loaded = od.load(tmp_path / "trial.fit")
    assert str(loaded) == str(large) and loaded.diagnose() == large.diagnose()
    pd.testing.assert_frame_equal(loaded.table, large.table)
    assert loaded.p_odds_ratio_above(2).equals(large.p_odds_ratio_above(2))
    loaded.report(tmp_path / "trial.html")
    page = (tmp_path / "trial.html").read_text(encoding="utf-8")
    assert page.count("<img") == 2 and "central 90% intervals" in page and "HARM" in page
    key = loaded.plot().legends[0]
    red, _, blue, _ = key.get_patches()[-1].get_facecolor()
    assert key.get_texts()[-1].get_text() == "0" and blue > red
    with pytest.raises(od.OrdinalisError, match="repeated visits"):
        loaded.plot.occupancy()


@given(st.floats(-0.5, 0.5), st.floats(0.001, 0.4), st.floats(0.001, 0.4))
@settings(derandomize=True, max_examples=50, deadline=None)
def test_a_number_needed_is_unbounded_just_when_the_difference_may_be_zero(mean, below, above):
    needed, least, most = number_needed(mean + 0.0, mean - below, mean + above)
    assert least <= needed <= most
    assert np.isinf([least, most]).any() == (mean - below <= 0 <= mean + above)


@pytest.fixture(scope="module")
def patients():
    table, _ = stroke_trial(np.random.default_rng(1), 240, -0.8)
    return table.assign(sex=np.tile(["f", "m"], 120))


def test_reversing_the_scale_or_adding_subgroups_changes_no_answer(patients):
    lower = od.trial(patients, **ROLES, better="lower", by="sex", **QUICK)
    listed = od.trial(patients, **ROLES, levels=range(7, 0, -1), **QUICK)
    higher = od.trial(patients.assign(score=-patients["score"]), **ROLES, **QUICK)
    overall = lower.table.query("by == ''")
    pd.testing.assert_frame_equal(overall[listed.table.columns], listed.table)
    assert_allclose(higher.table["mean"], listed.table["mean"])
    assert rows(lower, "odds_ratio", "1")["subgroup"].tolist() == ["", "f", "m"]


def test_a_sceptical_prior_gives_the_normal_compromise(patients):
    def log_odds(**prior):
        result = od.trial(patients, **ROLES, better="lower", **prior, **QUICK)
        ratio = np.log(rows(result, "odds_ratio", "1")[["mean", "lower", "upper"]].iloc[0])
        return ratio["mean"], (ratio["upper"] - ratio["lower"]) / 3.92, result

    mean, sd, flat = log_odds(priors={"coef": od.Normal(0, 20)})
    shrunk, _, sceptical = log_odds(sceptical=1.5)
    prior = np.log(1.5) / 1.96
    assert shrunk == pytest.approx(mean * prior**2 / (prior**2 + sd**2), abs=0.06)
    gains = [abs(rows(each, "risk_difference", "1")["mean"].sum()) for each in (sceptical, flat)]
    assert gains[0] < 0.8 * gains[1]


def test_no_randomised_patient_is_dropped(patients, tmp_path):
    holed = patients.astype({"score": object, "arm": object})
    holed.loc[:9, "age"], holed.loc[8:11, "sex"], holed.loc[20:24, "score"] = np.nan, "", -99
    holed.loc[30, "arm"] = None
    holed.to_csv(tmp_path / "trial.csv", index=False)
    options = {"adjust": ["age", "sex"], "missing": [-99], "draws": 500}
    result = od.trial(tmp_path / "trial.csv", **ROLES, **options, **QUICK)
    lost = np.bincount(patients["arm"][20:25], minlength=2)
    assert result.arms["missing_outcome"].tolist() == lost.tolist()
    assert result.arms[["patients", "missing_covariate"]].sum().tolist() == [239, 12]
    assert result.fit.design.cells.count.sum() == 239
    assert "1 row: arm is missing" in str(result)


def test_imputation_restores_the_balance_that_missing_by_outcome_upsets():
    rng = np.random.default_rng(2)
    table, _ = stroke_trial(rng, 20_000, -0.5, slope=1.5)
    is_lost = (table["score"] > 4) & (table["arm"] == 1) & (rng.random(len(table)) < 0.7)
    holed = table.assign(age=table["age"].mask(is_lost))
    unset = dict.fromkeys(["control", "better", "levels", "missing", "absorbing", "schedule"])
    read, _ = read_patients(holed, Protocol("score", "arm", "age"), **unset)
    filled = next(completed_tables(read, seed=1))
    truth, seen, imputed = (
        each["age"][table["arm"] == 1].mean() for each in (table, holed, filled)
    )
    assert abs(imputed - truth) < 0.04 < 0.1 < abs(seen - truth)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"outcome": None}, "Give `outcome`"),
        ({"control": "sham"}, "arms in 'arm' are 0, 1"),
        ({"arm": "sex"}, "Pass `control`"),
        ({"arm": "age"}, "2 to 30 arms"),
        ({"better": "up"}, "better must be"),
        ({"better": "higher", "levels": range(7, 0, -1)}, "either end"),
        ({"adjust": "arm * age"}, "baseline covariates only"),
        ({"by": "age"}, "few bands"),
        ({"by": "arm"}, "cannot be both"),
        ({"utilities": [0, 1]}, "each of the 7 levels"),
        ({"utilities": range(7), "better": "lower"}, "check `better`"),
        ({"sceptical": 1}, "no effect at all"),
        ({"odds_ratio_above": -1}, "above 0"),
        ({"interval": 95}, "interval must"),
        ({"time": "age"}, "both `time` and `patient`"),
        ({"absorbing": 7}, "need repeated visits"),
        ({"priors": {"coeff": od.Normal()}}, "Did you mean 'coef'"),
    ],
)
def test_wrong_requests_are_refused(patients, change, message):
    with pytest.raises(od.OrdinalisError, match=message):
        od.trial(patients, **ROLES | change)


@pytest.mark.parametrize("adjust", ["Age (years), sex", "Age (years) + sex"])
def test_columns_are_adjusted_for_as_they_are_spelt(patients, adjust):
    table = patients.rename(columns={"age": "Age (years)"})
    result = od.trial(table, **ROLES, adjust=adjust, **QUICK)
    assert result.fit.design.spec.predictors == ("arm", "Age (years)", "sex")


def test_a_covariate_that_stands_for_the_arm_is_refused(patients):
    clinic = patients["arm"].astype(str) + np.resize(["north", "south", "west"], len(patients))
    table = patients.assign(dose=10 * patients["arm"], clinic=clinic)
    for name in "dose", "clinic":
        with pytest.raises(od.DataError, match=f"{name!r} cannot be told from that of 'arm'"):
            od.trial(table, **ROLES, adjust=name)
    assert od.trial(table, **ROLES, adjust="(1 | clinic)", **QUICK).fit.design.spec.groups


def test_the_bars_run_from_nobody_to_everybody(large):
    assert large.plot.bars().axes[0].get_xlim() == pytest.approx((0, 1), abs=0.03)
