"""Scales are read as their owners mean them."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, strategies as st

import ordinalis as od
from ordinalis.io.levels.answers import read_answers
from ordinalis.io.reduction.cells import read_cells
from ordinalis.tasks.survey.item_scales import item_scales

AGREE = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
QUALITY = ["Very poor", "Poor", "Good", "Very good"]


def read(values, **options):
    return read_answers(pd.Series(values, name="y"), **options)


def labelled(folder, suffix, values, labels, **declared):
    path = folder / f"a.{suffix}"
    write = getattr(pyreadstat, f"write_{suffix}")
    write(pd.DataFrame(values), str(path), variable_value_labels=labels, **declared)
    return path


def two_sided(low, high, degrees, middle):
    return [*(d.format(low) for d in degrees), middle, *(d.format(high) for d in degrees[::-1])]


SEVEN = ["Extremely {}", "Moderately {}", "Slightly {}"]


@pytest.mark.parametrize(
    "labels",
    [
        two_sided("difficult", "easy", SEVEN, "Neither easy nor difficult"),
        two_sided("unclear", "clear", SEVEN, "Neither clear nor unclear"),
        two_sided("inappropriate", "appropriate", SEVEN, "Neutral"),
        two_sided("bad", "good", SEVEN, "Neither good nor bad"),
        two_sided("worse", "better", ["Much {}", "Somewhat {}"], "About the same"),
        two_sided("less likely", "more likely", ["Much {}", "Somewhat {}"], "No difference"),
        two_sided("worse", "improved", ["Very much {}", "Much {}", "Minimally {}"], "No change"),
        two_sided(
            "Dislike", "Like", ["{} a great deal", "{} a little"], "Neither like nor dislike"
        ),
        ["Much worse", "Worse", "Same", "Better", "Much better"],
        [f"{d} useful" for d in ("Not at all", "Slightly", "Moderately", "Very", "Extremely")],
        [f"{d} satisfied" for d in ("Not at all", "Not very", "Somewhat", "Very")],
        ["Loss", "Tie", "Win"],
        ["1_Death", "2_Considerable_deterioration", "3_No_change", "4_Improvement"],
        ["$0 - $9,999", "$10,000 - $19,999", "$20,000+"],
        ["$0", "$1 to $4,999", "$5,000 to less than $10,000", "$10,000 or more"],
        ["Under £10k", "£10-20k", "£20k-£100k", "Over £100k"],
        ["Less than 1.000 €", "1.000 € - 1.999 €", "2.000 € or more"],
        QUALITY,
        ["Poor", "Fair", "Good", "Excellent"],
        ["Never", "Sometimes", "Usually", "Always"],
        ["Disagree", "Neutral", "Agree"],
        ["Low", "High"],
    ],
)
def test_whole_scales_are_recognised_as_they_are(labels):
    answers = read(sorted(labels))
    assert (list(answers.scale.labels), answers.scale.notes) == (labels, ())
    assert [labels[level] for level in answers.low] == sorted(labels)


@pytest.mark.parametrize(
    "labels",
    [
        ["Very liberal", "Slightly liberal", "Slightly conservative", "Very conservative"],
        ["Very hot", "Neither hot nor cold", "Very cold"],
        ["Fiction", "Nonfiction"],
        ["Very unhappy", "Slightly unhappy"],
        ["Fairly useful", "Moderately useful", "Very useful"],
    ],
)
def test_an_order_in_doubt_is_asked_for(labels):
    with pytest.raises(od.DataError, match="levels"):
        read(labels)


@pytest.mark.parametrize(
    "labels",
    [
        AGREE,
        ["Never", "Rarely", "Sometimes", "Often", "Always"],
        ["Much worse", "Somewhat worse", "About the same", "Somewhat better", "Much better"],
        [f"{d} likely" for d in ("Not at all", "Slightly", "Moderately", "Very", "Extremely")],
        ["Not at all", "Several days", "More than half the days", "Nearly every day"],
        ["Loss", "Tie", "Win"],
    ],
)
@pytest.mark.parametrize("end", [0, -1])
def test_a_wording_has_both_its_ends(labels, end):
    scale = read([label for label in labels if label != labels[end]]).scale
    assert list(scale.labels) == labels
    assert repr(labels[end]) in scale.notes[0]


def test_maximum_likelihood_has_no_cut_for_an_end_that_nobody_chose():
    assert len(od.mle("y ~ 1", {"y": AGREE[:-1] * 3}).design.cells.scales[0].labels) == 4


def test_one_side_of_the_seven_point_pattern_implies_the_other():
    labels = read([degree.format("easy") for degree in SEVEN]).scale.labels
    assert (labels[0], labels[-2]) == ("Extremely difficult", "Moderately easy")


def test_numbered_labels_have_both_ends_too():
    scale = read([f"{k + 1} - {label}" for k, label in enumerate(AGREE[:-1])]).scale
    assert (scale.labels[-1], scale.scores) == ("Strongly agree", (1, 2, 3, 4, 5))
    assert len(read(["1 - Low", "2 - High", "3 - Very high"]).scale.labels) == 3


@pytest.mark.parametrize("suffix", ["sav", "dta"])
@pytest.mark.parametrize(
    ("codes", "word"), [([5, 4, 3, 2, 1], "reversed"), ([1, 2, 5, 3, 4], "reord")]
)
def test_a_wording_outranks_its_codes(suffix, codes, word, tmp_path):
    labels = dict(zip(codes, AGREE, strict=True))
    path = labelled(tmp_path, suffix, {"y": codes[3:]}, {"y": labels}, column_labels=["Hot tea?"])
    cells = read_cells(path, answer="y", predictors=[])
    assert (list(cells.scales[0].labels), cells.low.tolist()) == (AGREE, [3, 4])
    assert cells.scales[0].scores == (1, 2, 3, 4, 5)
    assert word in cells.notes[0]
    assert cells.questions == {"y": "Hot tea?"}
    assert read([f"{code} - {label}" for code, label in labels.items()]).low.tolist() == [*range(5)]


def test_labelled_ends_give_the_direction_and_the_length(tmp_path):
    assert read(["1 - Strongly agree", "2", "3 - Strongly disagree"]).low.tolist() == [2, 1, 0]
    labels = {"y": {1: "Not at all", 7: "Very much", 99: "Refused"}}
    path = labelled(tmp_path, "sav", {"y": [2, 3, 5, 6]}, labels)
    assert read_cells(path, answer="y", predictors=[]).scales[0].scores == tuple(range(1, 8))


def test_the_ends_show_the_direction_whatever_lies_between():
    labels = ["1 - Strongly agree", "2 - So-so (volunteered)", "3 - Strongly disagree"]
    assert read(labels).low.tolist() == [2, 1, 0]


def test_a_strange_label_stays_only_where_it_may_be_an_end():
    often = ["Never", "Rarely", "Sometimes", "Often", "Every day"]
    assert list(read(pd.Categorical(often[:4], often, ordered=True)).scale.labels) == often
    for labels in (["Out of sample", *AGREE], [*AGREE, "6"]):
        with pytest.raises(od.DataError, match="may mean no answer"):
            read(pd.Categorical(labels, labels, ordered=True))


def test_categories_may_run_backwards_but_not_alphabetically():
    backwards = read(pd.Categorical(AGREE, AGREE[::-1], ordered=True)).scale
    assert list(backwards.labels) == AGREE[::-1]
    assert list(read(pd.Categorical(AGREE, ordered=True)).scale.labels) == AGREE


NO_ANSWERS = ["DK/NA", "DK (SPONT.)", "Refusal (SPONTANEOUS)", "Inap.", "IAP", "Unfamiliar (N/A)"]
NO_ANSWERS += ["Never heard of", "It depends", "Weiß nicht", "Ne sait pas", "NS/NC", "Não sei"]


@pytest.mark.parametrize(
    ("scale", "last"),
    [*((["Egg", "Larva", "Imago"], last) for last in NO_ANSWERS), (QUALITY, "Ei tietoa")],
)
def test_a_way_of_not_answering_is_no_level(scale, last, tmp_path):
    labels = [*scale, last]
    codes = dict(enumerate(labels, 1))
    for data in (
        labelled(tmp_path, "sav", {"y": list(codes)}, {"y": codes}),
        {"y": pd.Categorical(labels, labels, ordered=True)},
        {"y": [f"{code} - {label}" for code, label in codes.items()]},
    ):
        with pytest.raises(od.DataError, match="may mean no answer") as stop:
            read_cells(data, answer="y", predictors=[])
        assert last in str(stop.value)
        cells = read_cells(data, answer="y", predictors=[], missing=stop.value.labels)
        assert len(cells.scales[0].labels) == len(scale)
    assert list(read(pd.Categorical(scale, labels, ordered=True)).scale.labels) == scale
    assert len(read(labels, levels=labels).scale.labels) == len(labels)


def test_it_depends_may_be_a_midpoint():
    labels = ["Cannot be trusted", "It depends", "Can be trusted"]
    assert list(read(pd.Categorical(labels, labels, ordered=True)).scale.labels) == labels


@given(
    st.lists(st.tuples(st.integers(0, 200), st.integers(-3, 3)), min_size=2),
    st.sampled_from([np.float64, np.float32]),
)
def test_rounding_noise_makes_no_levels(pairs, kind):
    before, change = np.array([*pairs, (5, 3), (5, -3)]).T
    noisy = (kind((before + change) / 10) - kind(before / 10)).astype(float)
    clean = read(change / 10)
    assert (read(noisy).scale, read(noisy).low.tolist()) == (clean.scale, clean.low.tolist())
    cells = read_cells({"y": change, "g": noisy}, answer="y", predictors=[], groups=["g"])
    assert len(cells.table["g"].cat.categories) == len(set(change))


def test_means_that_differ_in_their_last_digit_are_one_level():
    assert read([7 / 3, 2 + 1 / 3 - 4e-16, 8 / 3]).low.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    "values",
    [[0, 0.00001, 1], [1e-20, 3.123456789e-18, 0.5], [1, 1.00001, 2], 1e9 + np.arange(9) / 7e3],
)
def test_small_real_differences_stay(values):
    assert len(set(read(values).low)) == len(values)


def test_one_message_names_every_fault():
    data = {"y": [1, 2, 3, 99, "Refused"], "x": [1, 2, 3, 4, "five"], "n": [1, -1, 0.5, 1, -2]}
    with pytest.raises(od.DataError) as stop:
        read_cells(data, answer="y", predictors=["x"], weights="n")
    assert all(word in str(stop.value) for word in ("99", "Refused", "five", "-1", "-2", "0.5"))


def test_one_message_names_every_item():
    five = [1, 2, 3, 4, 5]
    table = pd.DataFrame({"a": [*five, 99], "b": [*five, -9], "c": [*"uvwxyz"], "d": [*five, 1]})
    with pytest.raises(od.DataError, match=r"(?s)'a', 'b' hold.*missing=\[99, -9\].*in 'c'"):
        item_scales(table, list(table), None, None)


def test_a_code_in_one_item_may_be_an_answer_in_another():
    table = pd.DataFrame({"a": [1, 2, 3, 4, 5, 9], "b": [5, 6, 7, 8, 9, 10]})
    with pytest.raises(od.DataError, match="real answers to 'b'"):
        item_scales(table, list(table), None, None)


def test_numbered_items_reach_their_ends():
    table = pd.DataFrame({"nps": range(10), "full": range(1, 11), "sided": [-2, -1, 0, 1, 1] * 2})
    with pytest.raises(od.DataError, match="run to 10"):
        item_scales(table, ["nps"], None, None)
    scales = item_scales(table, ["nps", "full"], None, None)[0]
    assert scales["nps"].scores == tuple(range(11))
    assert item_scales(table, ["sided"], None, None)[0]["sided"].scores == (-2, -1, 0, 1, 2)


@pytest.mark.parametrize(
    "labels",
    [
        ["Very unsafe", "A bit unsafe", "Fairly safe", "Very safe"],
        ["Definitely would not", "Probably would not", "Probably would", "Definitely would"],
        ["Never", "Once a month", "Once a week", "Every day"],
        ["Below expectations", "Meets expectations", "Exceeds expectations"],
        ["Disapprove", "Approve"],
    ],
)
def test_text_and_codes_that_start_with_the_best_give_one_scale(tmp_path, labels):
    codes = dict(enumerate(labels[::-1], start=1))
    path = labelled(tmp_path, "sav", {"y": list(codes)}, {"y": codes})
    assert read_answers(od.read(path)["y"]).scale.labels == tuple(labels)
    assert read(labels).scale.labels == tuple(labels)


@pytest.mark.parametrize(
    "labels",
    [
        ["Very liberal", "Liberal", "Moderate", "Conservative", "Very conservative", "No politics"],
        ["Sehr gut", "Eher gut", "Eher schlecht", "Sehr schlecht", "Nie benutzt"],
        ["Left", "Centre", "Right", "Haven't thought much about this"],
    ],
)
def test_a_label_past_the_end_of_an_unknown_wording_is_questioned(labels):
    values = pd.Categorical(labels, labels, ordered=True)
    with pytest.raises(od.DataError, match=f"{labels[-1]}.*may mean no answer"):
        read(values)
    assert read(values, missing=labels[-1]).scale.labels == tuple(labels[:-1])


@pytest.mark.parametrize(
    "labels",
    [
        ["poor", "fair", "good", "great"],
        ["Fair", "Good", "Very Good", "Premium", "Ideal"],
        ["Low", "Medium", "High", "Critical"],
        ["Never", "Sometimes", "Often", "Daily"],
        ["Very small", "Small", "Large", "Very large", "Huge"],
        ["Awful", "Very poor", "Poor", "Good", "Very good"],
        ["Low", "Medium", "High", "Extremely high"],
    ],
)
def test_a_declared_order_may_go_on_past_a_wording(labels):
    assert read(pd.Categorical(labels, labels, ordered=True)).scale.labels == tuple(labels)
