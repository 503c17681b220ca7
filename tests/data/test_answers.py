import numpy as np
import pandas as pd
import pytest

from ordinalis import DataError
from ordinalis.io.levels.answers import read_answers, read_scale


def read(values, **options):
    return read_answers(pd.Series(values, name="y"), **options)


@pytest.mark.parametrize(
    "labels",
    [
        ["-3", "-2", "-1", "0", "1", "2", "3"],
        [str(k) for k in range(1, 11)],
        ["0.5", "1", "1.5"],
        ["1", "2", "4", "8"],
        ["1 - Not at all", "2", "(3) Somewhat", "VERY (4)"],
        ["1 star", "2 stars", "3 stars"],
        ["Under 18", "18-24", "25-34", "35+"],
        ["0", "1-2 times", "3-5 times", "6 or more times"],
        ["0", "1", "2", "3", "4", "5+"],
        ["Never", "Rarely", "Sometimes", "Often", "Always"],
        ["Strongly disagree", "Disagree", "Agree", "Strongly agree"],
        ["Low", "Medium", "High"],
    ],
)
def test_plain_scales_are_put_in_order(labels):
    answers = read(labels[::-1])
    assert list(answers.scale.labels) == labels
    assert answers.low.tolist() == answers.high.tolist() == list(range(len(labels)))[::-1]


def test_unseen_inner_levels_are_kept():
    assert read([1, 2, 4, 5]).low.tolist() == [0, 1, 3, 4]
    assert read(["STRONGLY  disagree", "neutral", "Agree "]).low.tolist() == [0, 2, 3]
    assert read([0] * 200, levels=range(11)).scale.scores == tuple(range(11))


@pytest.mark.parametrize(
    ("scale", "codes"),
    [(range(1, 6), c) for c in ([99], [-99], [-1], [9], [55], [97, 98, 99], [-9, 99], ["Refused"])]
    + [(range(31), [88]), (range(61), [99]), (range(0, 101, 5), [997])]
    + [(range(101), [999]), (range(11), [-1]), (["Agree", "Disagree"], ["Don't know"])],
)
def test_codes_never_become_levels(scale, codes):
    with pytest.raises(DataError, match=rf"{codes[-1]}.*missing"):
        read([*scale, *codes])
    assert len(read([*scale, *codes], missing=codes).scale.labels) == len(scale)


@pytest.mark.parametrize("scale", [[1, 2], [0, 1], [2, 3, 4, 5], [1, 2, 4, 5], range(1, 8)])
def test_nine_beyond_a_short_scale_is_not_taken_for_its_top(scale):
    with pytest.raises(DataError, match=r"holds 9.*missing"):
        read([*scale, 9])


@pytest.mark.parametrize(
    "values",
    [
        [0, 8, 9, 10],
        [0, 80, 85, 90],
        [0, 5, 10, 15, 20, 90],
        [0, 2, 5, 10, 12, 15, 20, 22, 25, 30, 35, 40, 42, 50, 77],
        [0, 1, 2, 3, 5, 8, 10, 12, 15, 20, 25, 31, 93],
    ],
)
def test_lopsided_answers_are_not_taken_for_codes(values):
    answers = read(values)
    assert [answers.scale.scores[level] for level in answers.low] == values


@pytest.mark.parametrize("empty", ["", None, np.nan])
def test_an_empty_value_in_missing_drops_no_number(empty):
    answers = read(["1 - Never", "2", "3", "99", None], missing=[empty, 99])
    assert answers.low[:3].tolist() == [0, 1, 2]
    assert (answers.low[3:] < 0).all()


@pytest.mark.parametrize("values", [range(101), np.random.default_rng(1).lognormal(size=3000)])
def test_measurements_have_a_level_for_each_value(values):
    assert np.array_equal(read(values).low, np.argsort(np.argsort(values)))


@pytest.mark.parametrize(
    ("value", "low", "high"),
    [
        *((text, 1, 2) for text in ("2 or 3", "2-3", "2 to 3", (2, 3), (3, 2))),
        *((text, 3, 4) for text in ("at least 4", "4+", ">=4", "more than 3", (4, None))),
        ("At most 2", 0, 1),
    ],
)
def test_ranges(value, low, high):
    answers = read([1, 2, 3, 4, 5, value])
    assert (answers.low[-1], answers.high[-1]) == (low, high)
    backwards = read([value], levels=[5, 4, 3, 2, 1])
    assert (backwards.low[0], backwards.high[0]) == (4 - high, 4 - low)


def test_a_range_of_words():
    answers = read(["Disagree", "Neither agree or disagree", "Agree or Strongly agree"])
    assert (answers.low.tolist(), answers.high.tolist()) == ([1, 2, 3], [1, 2, 4])


@pytest.mark.parametrize(
    ("values", "levels", "message"),
    [
        (["Larva", "Egg"], None, "'Egg', 'Larva'.*levels"),
        (["2 days", "1 week"], None, "levels"),
        (["Often", "Usually", "Never"], None, "levels"),
        ([3, 3], None, "only one level"),
        ([1, 2, np.inf], None, "infinite"),
        ([1, 2, 6], [1, 2, 3], "holds 6"),
        ([1, 2, 3, "1 or 3"], None, "neighbours"),
        ([1, 2], [1, 2, 2], "more than once"),
        (range(30_000), None, "identifier"),
    ],
)
def test_refusals(values, levels, message):
    with pytest.raises(DataError, match=message):
        read(values, levels=levels)


def test_columns_share_a_scale_and_users_add_wordings(tmp_path, monkeypatch):
    (tmp_path / "own.toml").write_text('[insect]\nrungs = ["Egg", "Larva", "Imago"]')
    monkeypatch.setenv("ORDINALIS_WORDINGS", str(tmp_path / "own.toml"))
    scale = read_scale([pd.Series(["imago", "egg"]), pd.Series(["larva"])])
    assert scale.labels == ("Egg", "Larva", "Imago")


def test_not_sure_is_no_top_level_unless_the_scale_is_of_certainty():
    with pytest.raises(DataError, match=r"4 - Not sure.*missing"):
        read(["1 - Agree", "2 - Neutral", "3 - Disagree", "4 - Not sure"])
    for labels in (["1 - No", "2 - Not sure", "3 - Yes"], ["1 - Certain", "2", "3 - Not sure"]):
        assert list(read(labels).scale.labels) == labels
