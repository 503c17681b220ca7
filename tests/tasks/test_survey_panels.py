import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import ordinalis as od


def long(answers, present, waves=None):
    wave, person = np.nonzero(present)
    labels = wave if waves is None else np.array(waves)[wave]
    return pd.DataFrame({"y": np.asarray(answers)[wave, person], "wave": labels, "id": person})


def survey(table, **options):
    return od.survey(table, **{"items": "y", "by": "wave", "respondent": "id", "seed": 1} | options)


def scores(result, differences=True):
    rows = result.table.query("measure == 'expected'")
    return rows[rows["versus"].notna() == differences]


@pytest.fixture(scope="module")
def steady():
    """Nobody changes, yet the second wave looks better."""
    first = np.tile([1, 2, 3, 4, 5], 80)
    return [first, first], np.array([first > 0, (np.arange(400) < 100) | (first > 2)])


def test_two_waves_are_the_first_answers_times_the_transitions():
    rng = np.random.default_rng(1)
    first = rng.integers(0, 4, 20_000)
    second = np.where(rng.random(20_000) < 0.6, (first * 3 + 1) % 4, rng.integers(0, 4, 20_000))
    stays = rng.random(20_000) < np.array([0.9, 0.2, 0.7, 0.3])[first]
    found = survey(long([first, second], [first >= 0, stays]), levels=range(4)).shares[4:]
    moves = pd.crosstab(first[stays], second[stays], normalize="index").to_numpy()
    start, staying = np.bincount(first) / 20_000, np.bincount(first[stays])
    assert_allclose(found["mean"], start @ moves, atol=0.001)
    assert_allclose(found["observed"], np.bincount(second[stays]) / stays.sum())
    # The variance of the first answers, and then that of each row of transitions.
    variance = (start @ moves**2 - (start @ moves) ** 2) / 20_000
    variance += start**2 / staying @ (moves * (1 - moves))
    assert_allclose(found["upper"] - found["lower"], 3.92 * np.sqrt(variance), rtol=0.12)


@pytest.mark.parametrize("waves", [None, ["before", "after"], ["zeta", "alpha"], ["Dec", "Jan"]])
def test_dropout_is_allowed_for_whatever_the_waves_are_called(steady, waves):
    result = survey(long(*steady, waves))
    change = scores(result).iloc[0]
    assert abs(change["observed"]) > 0.6
    assert abs(change["mean"]) < 0.01
    assert "did not answer in every wave" in str(result)


def test_dropout_can_be_left_alone(steady):
    change = scores(survey(long(*steady), dropout=False))
    assert_allclose(change["mean"], change["observed"], atol=0.01)


def test_weights_that_change_are_taken_to_allow_for_dropout(steady):
    table = long(*steady).assign(w=lambda t: np.where((t["wave"] == 1) & (t["y"] < 3), 4, 1))
    result = survey(table, survey_weights="w")
    assert_allclose(scores(result)[["observed", "mean"]], 0, atol=0.01)
    assert "weights change" in str(result)


def test_newcomers_move_the_level_but_not_the_change(steady):
    answers, present = steady
    result = survey(long(answers, present[::-1]))
    assert_allclose(scores(result, differences=False)["mean"], 3, atol=0.01)


def test_separate_panels_do_not_fill_in_for_each_other():
    low, high = np.tile([1, 2, 3], 40), np.tile([3, 4, 5], 40)
    present = np.repeat(np.eye(2, dtype=bool), 2, axis=0).repeat(120, axis=1)
    table = long([np.r_[low, high]] * 4, present, ["a1", "a2", "b1", "b2"])
    assert_allclose(scores(survey(table), differences=False)["mean"], [2, 2, 4, 4], atol=0.01)


def test_each_segment_is_followed_from_wave_to_wave(tmp_path):
    first = np.tile([1, 2, 3], 40)
    north = np.arange(120) < 60
    table = long(
        [first, first + north, first + 2 * north], np.ones((3, 120)), ["Nov", "Dec", "Jan"]
    )
    table["region"] = np.where(north[table["id"]], "north", "south")
    result = survey(table, by="region", wave="wave")
    changes = scores(result)
    assert changes["group"].tolist() == ["all", "all", "north", "north", "south", "south"]
    assert changes[["wave", "versus"]].to_numpy().tolist() == [["Dec", "Nov"], ["Jan", "Dec"]] * 3
    assert_allclose(changes["observed"], [0.5, 0.5, 1, 1, 0, 0], atol=1e-12)
    since = survey(table, by="region", wave="wave", reference="Nov").differences
    since = since[since["wave"] == "Jan"].reset_index(drop=True)
    result.save(tmp_path / "panel")
    compared = od.load(tmp_path / "panel").compare("Jan", "Nov")
    # A probability counts draws, and rounding decides the sign of one that lies at 0.
    assert_allclose(compared.pop("p_positive"), since.pop("p_positive"), atol=2.5 / 4000)
    assert_frame_equal(compared, since, atol=1e-5)
    lines = result.plot.trend("expected", by="region").axes[0].lines
    assert_allclose([line.get_ydata() for line in lines], [[2, 3, 4], [2, 2, 2]], atol=0.01)


def test_waves_may_be_columns(steady):
    (first, second), present = steady
    wide = pd.DataFrame({"pre": first, "post": np.where(present[1], second, np.nan)})
    found = od.survey(wide, items={"y": ["pre", "post"]}, seed=1)
    stacked = survey(long(*steady, ["before", "after"]), by=None, wave="wave")
    assert_frame_equal(found.top_box, stacked.top_box)
    counted = wide.value_counts(dropna=False).reset_index()
    named = od.survey(counted, items={"y": {"May": "pre", "June": "post"}}, weights="count", seed=1)
    assert named.top_box["wave"].tolist() == ["May", "June"]
    assert_allclose(named.top_box[["n", "mean"]], found.top_box[["n", "mean"]], rtol=1e-4)
    with pytest.raises(od.FormulaError, match="two or more waves"):
        od.survey(wide, items={"y": ["pre"]})
