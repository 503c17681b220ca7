"""Give-N as its users meet it: files, messages, conventional scores, new children and plots."""

import io
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose

import ordinalis as od
from ordinalis.posterior.saving.archive import read_archive
from ordinalis.posterior.saving.storage import unpack_saved, write_saved

COLUMNS = {"child": "child", "asked": "asked", "given": "given"}
STAGES = ["pre", "one", "two", "three", "four", "cardinal"]
TRIALS = od.simulate_give_n(24, seed=1)


def give_n(trials=TRIALS, **options):
    return od.give_n(trials, **{**COLUMNS, "toys": 15, "seed": 1, **options})


def sessions(**pairs):
    rows = [(child, *pair) for child, trials in pairs.items() for pair in trials]
    return pd.DataFrame(rows, columns=list(COLUMNS))


def right(*numbers):
    return [(number, number) for number in numbers for _ in range(3)]


@pytest.fixture(scope="module")
def fit():
    return give_n()


@pytest.fixture(scope="module")
def by_age():
    spoken = np.where(TRIALS["child"].str[-1] < "5", "English", "$Welsh^$")
    return give_n(TRIALS.assign(language=spoken), stage="age + language")


def test_the_result_has_the_public_names(fit):
    assert list(fit.table) == [
        *("child", "trials", *STAGES),
        *("stage", "conventional", "disagree", "model_fit"),
    ]
    assert list(give_n(near_misses=False).posterior) == ["base_rate", "evidence", "stage_prob"]
    assert {"base_rate[15]", "evidence", "stage_prob[child08, three]"} <= set(fit.summary().index)
    assert fit.table["trials"].eq(18).all()
    assert fit.table["disagree"].equals(fit.table["stage"] != fit.table["conventional"])
    assert fit.notes == ()
    for text in ('rule "ratio"', "cardinal from 5", "432 trials of 24 children", "Checks passed"):
        assert text in str(fit)


@settings(max_examples=4)
@given(st.integers(0, 1000))
def test_row_order_names_and_threads_change_nothing(fit, seed):
    shuffled = TRIALS.sample(frac=1, random_state=seed).rename(columns={"asked": "how many?"})
    assert give_n(shuffled, asked="how many?", threads=1 + seed % 3).table.equals(fit.table)


def test_a_wide_sheet(shared):
    fit = od.give_n(shared / "inputs" / "give_n_wide.csv", child="child", toys=10, seed=1)
    assert fit.table["conventional"].tolist() == ["two", "cardinal", "one"]
    assert fit.table["trials"].tolist() == [15, 15, 9]
    assert fit.diagnose().ok


def test_conventional_rules():
    trials = sessions(
        a=[*right(1, 2), (3, 2), (3, 7), (3, 3)],  # one false give of 2
        b=[*right(1, 2), (3, 2), (3, 2), (3, 3)],  # two, against three right
        c=[*right(1, 2, 2), (3, 2), (3, 2), (3, 3)],  # two, against six right
        d=[(1, 1), (1, 9), (1, 9), *right(2, 3)],  # a lower number fails
        e=[*right(1, 2, 3, 4, 5), (6, 9)],
        f=right(1, 3),  # 2 was never tested
        g=[(1, 1), (1, 1), (1, 4), (2, 1), (2, 5)],  # exactly 2/3 on both counts
    )
    scores = {
        ("ratio", 5): ["two", "one", "two", "pre", "cardinal", "three", "one"],
        ("once", 6): ["two", "one", "one", "pre", "five", "three", "one"],
    }
    for (rule, cardinal), expected in scores.items():
        fit = give_n(trials, rule=rule, cardinal=cardinal)
        assert fit.table["conventional"].tolist() == expected
        assert f'rule "{rule}"' in str(fit) and f"cardinal from {cardinal}" in str(fit)


def test_notes_name_the_stages_that_requests_confuse():
    without_five = give_n(TRIALS[TRIALS["asked"] != 5], five_knower=True)
    assert list(without_five.table)[6:9] == ["four", "five", "cardinal"]
    (note,) = without_five.notes
    assert "cannot tell four from five" in note and "Ask for 5" in note
    assert note in str(without_five)
    assert without_five.next_request(right(1, 2, 3, 4) + [(8, 12)] * 3)["request"][0] == 5

    (note,) = give_n(od.simulate_give_n(toys=4, requests=[1, 2, 3, 4], seed=1), toys=4).notes
    assert "four from cardinal" in note and "prior alone" in note
    notes = give_n(pd.concat([TRIALS, sessions(zoe=right(1, 2, 3, 4))])).notes
    assert notes == ("No request that tells four from cardinal was made of zoe.",)


def test_sessions_and_bowls():
    small = od.simulate_give_n(24, toys=8, seed=2)
    trials = pd.concat([TRIALS.assign(bowl="large"), small.assign(bowl="small")])
    trials["given"] = trials["given"].astype(str).mask(trials["given"] == 15, "all")
    toys = {"large": 15, "small": 8}
    priors = {"evidence[small]": od.Fixed(30)}
    fit = give_n(trials, child=["child", "bowl"], task="bowl", toys=toys, priors=priors)
    assert len(fit.table) == 48 and fit.diagnose().ok
    rates = fit.posterior["base_rate"]
    assert rates.dims == ("chain", "draw", "task", "answer")
    assert rates.sel(task="small", answer="9").isnull().all()
    assert_allclose(rates.sum("answer"), 1)
    assert (fit.posterior["evidence"].sel(task="small") == 30).all()
    assert_allclose(fit.score(trials)[STAGES], fit.table[STAGES])
    assert list(fit.next_request(right(1), task="small")) == [
        *("child", "task", "request", "information")
    ]
    with pytest.raises(od.DataError, match="small"):
        give_n(trials, task="bowl", toys={"large": 15})


@pytest.mark.parametrize(
    ("column", "value"),
    [("given", 16), ("given", 0), ("given", "DNF"), ("given", "9->5"), ("asked", 0), ("asked", 16)],
)
def test_an_impossible_trial_is_named(column, value):
    trials = TRIALS.astype({column: object})
    trials.loc[6, column] = value
    with pytest.raises(od.DataError, match=r"[Rr]ow 7\b"):
        give_n(trials)


def test_listed_codes_are_dropped_and_reported():
    trials = TRIALS.astype({"given": object})
    trials.loc[6, "given"] = "DNF"
    fit = give_n(trials, missing=["DNF"])
    assert fit.table["trials"][0] == 17 and "1 dropped" in str(fit)
    assert fit.score(trials)["trials"][0] == 17


@pytest.mark.parametrize(
    ("change", "options", "culprit"),
    [
        ({"age": TRIALS["age"].mask(TRIALS["child"] == "child04")}, {"stage": "age"}, "child04"),
        ({"age": TRIALS["age"].mask(TRIALS.index == 0, 99)}, {"stage": "age"}, "child01"),
        ({}, {"toys": None}, "toys"),
        ({}, {"toys": 2.5}, "toys"),
        ({}, {"toys": 10**9}, "toys"),
        ({}, {"toys": {"a": 15}}, "task"),
        ({}, {"stage": "agee"}, "Did you mean 'age'"),
        ({}, {"rule": "strict"}, "ratio, once"),
        ({}, {"bowl": 15}, "give_n takes no argument 'bowl'"),
        ({}, {"cardinal": 1}, "cardinal"),
        ({}, {"sampler": od.Gibbs()}, "NUTS"),
        ({}, {"priors": {"evidenc": od.Fixed(3)}}, "Did you mean 'evidence'"),
        ({}, {"priors": {"stage_share": od.Dirichlet(2)}}, "unknown key"),
        ({}, {"priors": {"evidence": od.Uniform(0, 9)}}, "at least 1"),
        ({}, {"priors": {"base_rate": od.Dirichlet([1, 2])}}, "15 answers"),
        ({}, {"priors": {"coef": od.Flat()}, "stage": "age"}, "flat prior"),
    ],
)
def test_bad_input_is_explained(change, options, culprit):
    with pytest.raises(od.OrdinalisError, match=culprit):
        give_n(TRIALS.assign(**change), **options)


@pytest.mark.parametrize("wrong", [{"seed": -1}, {"requests": 16}, {"age_effect": "large"}])
def test_a_wrong_argument_of_the_simulation_is_named(wrong):
    with pytest.raises(od.OrdinalisError, match=f"{next(iter(wrong))} must"):
        od.simulate_give_n(**wrong)


def test_simulated_requests_may_be_any_whole_numbers():
    floats, whole = (od.simulate_give_n(3, requests=each, seed=1) for each in ([2.0], 2))
    assert floats.equals(whole)


def test_a_predictor_may_be_written_once_for_each_child():
    once = TRIALS.assign(age=TRIALS["age"].mask(TRIALS["child"].duplicated()))
    assert give_n(once, stage="age").table.equals(give_n(stage="age").table)


def test_groups_are_labels_and_ordered_predictors_have_no_values_between():
    digit = TRIALS["child"].str[-1]
    trials = TRIALS.assign(site=digit.replace("0", "home"), year=digit.astype(int) % 3)
    fit = give_n(trials, stage="mo(year) + (1 | site)")
    assert "effect_site[home, Intercept]" in fit.summary("effect_site").index
    assert fit.plot.stage_by("year").axes[0].lines[0].get_xdata().tolist() == [0, 1, 2]


def test_a_failed_calibration_warns_whenever_it_scores():
    with pytest.warns(od.CheckWarning):
        fit = give_n(draws=10)
    with pytest.warns(od.CheckWarning):
        fit.score(right(1))


def test_priors_reach_the_regression():
    fit = give_n(stage="age", priors={"coef": od.Normal(-1, 0.001)})
    assert fit.summary("coef")["mean"].item() == pytest.approx(-1, abs=0.002)


def test_every_form_of_new_trials_scores_alike(fit, tmp_path):
    one = TRIALS[TRIALS["child"] == "child05"]
    asked, answers = one["asked"].tolist(), one["given"].tolist()
    one.to_csv(tmp_path / "long.csv", index=False)
    wide = [["child", *asked], ["x", *answers]]
    (tmp_path / "wide.csv").write_text("\n".join(",".join(map(str, row)) for row in wide))
    for scored in (
        fit.score(one),
        fit.score(one[["asked", "given"]]),
        fit.score(tmp_path / "long.csv"),
        fit.score(tmp_path / "wide.csv"),
        fit.score(list(zip(asked, answers, strict=True))),
        fit.score(asked=asked, given=answers),
    ):
        assert_allclose(scored[STAGES], fit.table[STAGES].iloc[[4]])
        assert scored["conventional"][0] == fit.table["conventional"][4]


def test_new_children(fit, by_age):
    assert fit.score(right(11, 13))["stage"][0] == "cardinal"  # requests that were never fitted
    # Nearly every child knows "one", so that request tells the least.
    first, one = fit.next_request(), fit.next_request(among=[1])
    assert first["information"][0] > one["information"][0]
    young, old = (
        by_age.score([(1, 1)], age=age, language="English")["cardinal"][0] for age in (25, 53)
    )
    assert young < 0.1 < 0.4 < old
    first = [by_age.next_request(age=age, language="English")["request"][0] for age in (25, 53)]
    assert first[0] < first[1]
    for call, culprit in [
        (lambda: by_age.score([(1, 1)]), "age"),
        (lambda: by_age.score([(1, 1)], age=30, language="Cornish"), "Cornish"),
        (lambda: fit.score([(1, 1), (2, 16)]), r"[Rr]ow 2\b"),
        (lambda: fit.score(asked=[1, 2], given=[1]), "given"),
        (lambda: fit.score([(1, 1)], age=30), "age"),
        (lambda: fit.score([1, 2, 3]), "pairs"),
        (lambda: fit.score(), "trials"),
        (lambda: fit.score(TRIALS.rename(columns={"child": "id"})), "no column 'child'"),
        (lambda: fit.next_request(among=[16]), "16"),
    ]:
        with pytest.raises(od.OrdinalisError, match=culprit):
            call()


def test_a_saved_fit_is_the_same_fit(fit, by_age, tmp_path):
    for original, known in ((fit, {}), (by_age, {"age": 40, "language": "English"})):
        original.save(tmp_path / "lab.fit")
        loaded = od.load(tmp_path / "lab.fit")
        assert str(loaded) == str(original)
        assert loaded.summary().equals(original.summary())
        assert loaded.score(right(1, 7), **known).equals(original.score(right(1, 7), **known))
    saved = unpack_saved(tmp_path / "lab.fit", *read_archive(tmp_path / "lab.fit"))
    saved.arrays["trials/answer"] = saved.arrays["trials/answer"] + 15
    write_saved(tmp_path / "lab.fit", saved)
    with pytest.raises(od.DataError, match="damaged"):
        od.load(tmp_path / "lab.fit")


def test_labels_as_questions_and_answers():
    rule = od.StageRule(
        ["naive", "expert"], ["Sink", "float"], ["Yes", "no"], [[[0, 0]] * 2, [[1, -1], [-1, 1]]]
    )
    trials = sessions(a=[("sink", "YES "), ("Float", "No")] * 4, b=[("Sink", "no")] * 4)
    fit = od.fit_stages(trials, rule, **COLUMNS, seed=1)
    assert list(fit.table) == ["child", "trials", "naive", "expert", "stage", "model_fit"]
    assert fit.table["stage"].tolist() == ["expert", "naive"]
    assert fit.next_request()["request"][0] in rule.questions
    with pytest.raises(od.DataError, match=r"(?is)(?=.*maybe)(?=.*row 1\b)"):
        fit.score([("Sink", "maybe")])


@pytest.mark.parametrize(
    ("arguments", "culprit"),
    [
        ((["a", "b"], [1], [1, 2], np.zeros((2, 2, 2))), "shape"),
        ((["a", "b"], [1], [1, 2], lambda z, q, k: k), "gives 2 for stage 'a'"),
        ((["a", "b"], [1], [1, 2], lambda z, q, k: None), "gives nan"),
        ((["a", "a"], [1], [1, 2], lambda z, q, k: 0), "distinct"),
        ((["a"], [1], [1, 2], lambda z, q, k: 0), "at least 2"),
        ((["a", "trials"], [1], [1, 2], lambda z, q, k: 0), "Rename"),
        ((["a", "b"], range(9999), range(9999), lambda z, q, k: 0), "limit"),
    ],
)
def test_a_malformed_rule_is_explained(arguments, culprit):
    with pytest.raises(od.FormulaError, match=culprit):
        od.StageRule(*arguments)


def test_plots_show_the_fit_and_keep_text_as_typed(by_age):
    figure = by_age.plot.stages()
    names = [tick.get_text() for tick in figure.axes[0].get_yticklabels()]
    widths = np.reshape([bar.get_width() for bar in figure.axes[0].patches], (6, -1)).T
    assert_allclose(widths, by_age.table.set_index("child").loc[names, STAGES], atol=1e-12)
    assert figure._repr_png_().startswith(b"\x89PNG")

    heights = [bar.get_height() for bar in by_age.plot.base_rate().axes[0].patches]
    assert_allclose(heights, by_age.summary("base_rate")["mean"])
    shading = by_age.plot.answers("child02").axes[0].images[0].get_array()
    assert_allclose(shading.sum(axis=0), np.ones(6))
    assert sum(len(axes.images) for axes in by_age.plot.answers().axes) == 6
    curves = np.array([line.get_ydata() for line in by_age.plot.stage_by().axes[0].lines])
    assert_allclose(curves.sum(axis=0), 1)
    assert (np.diff(curves[0]) < 0).all() and (np.diff(curves[-1]) > 0).all()

    figure = by_age.plot.stage_by("language")
    figure.savefig(io.BytesIO(), format="png")  # as mathematics, the label would not parse
    assert r"\$Welsh^\$" in [tick.get_text() for tick in figure.axes[0].get_yticklabels()]


def test_plots_explain_what_they_lack(fit):
    with pytest.raises(od.OrdinalisError, match='stage="age"'):
        fit.plot.stage_by("age")
    with pytest.raises(od.OrdinalisError, match="no child 'nobody'"):
        fit.plot.answers("nobody")


def test_kept_columns_and_dropped_children_are_shown_saved_and_scored(tmp_path):
    trials = TRIALS.assign(stage="=lab", exclude=TRIALS["child"] == "child02")
    trials = trials.assign(given=trials["given"].mask(trials["child"] == "child01"))
    fit = give_n(trials, keep=["age", "stage"], exclude="exclude")
    ages = TRIALS.groupby("child")["age"].first()[2:]
    assert fit.table["age"].tolist() == ages.tolist()
    assert set(fit.table["stage (kept)"]) == {"=lab"}
    for text in (str(fit), fit._repr_html_()):
        assert "1 child dropped, no valid trial: child01" in text
        assert "1 child dropped, excluded: child02" in text
        assert str(ages.iloc[0]) in text
    fit.save(tmp_path / "fit")
    loaded = od.load(tmp_path / "fit")
    assert str(loaded) == str(fit)
    with pytest.warns(UserWarning, match="no valid trial: child01"):
        pd.testing.assert_frame_equal(loaded.score(trials), fit.table, atol=1e-5)
    assert "age" not in loaded.score(asked=[1], given=[1])


def test_an_unknown_conventional_score_is_no_disagreement(fit):
    scored = fit.score(asked=[5, 5, 6], given=[7, 9, 4])
    assert (scored["conventional"][0], scored["disagree"][0]) == ("unknown", False)


def test_names_in_the_age_plot_never_overprint():
    # Among the older children, the curves of the early stages all peak at the left edge.
    older = TRIALS[TRIALS["age"] > TRIALS["age"].median()]
    figure = give_n(older, stage="age", five_knower=True).plot.stage_by()
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) >= 3
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
