import base64
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose

import ordinalis as od
from ordinalis.tasks.survey.group_order import natural_order
from ordinalis.tasks.survey.text import _signed_intervals

FORMULA = '=HYPERLINK("x")'


@pytest.fixture(scope="module")
def table():
    return pd.DataFrame(
        {
            FORMULA: np.resize([1, 2, 3, 3, 4, 5, 5, 5, None, 99], 200),
            "liked": np.resize([1, 2, 3, 4, 5, 5, 5, 5], 200),
            "recommend": np.resize([0, 6, 7, 8, 9, 10, 10, 10], 200),
            "age": np.repeat(["65+", "Under 30", "30-64", None], 50),
            "member": np.resize(["#N/A!", "=1+1"], 200),
        }
    )


@pytest.fixture(scope="module")
def result(table):
    options = {"levels": {"recommend": range(11)}, "missing": [99], "title": "=Spring <b>poll"}
    return od.survey(table, items=list(table)[:3], by=["age", "member"], seed=1, **options)


def test_each_measure_is_what_its_name_says(result):
    total = result.table[result.table["by"].isna()].set_index(["item", "measure"]).sort_index()
    expected = {"top_box": 4 / 8, "bottom_box": 2 / 8, "net": 2 / 8, "no_answer": 2 / 10}
    assert_allclose(total.loc[FORMULA].loc[list(expected), "observed"], list(expected.values()))
    assert total.loc[FORMULA].loc[["top_box", "no_answer"], "n"].tolist() == [160, 200]
    assert total.xs("nps", level="measure")["observed"].to_dict() == {"recommend": 25}


def test_a_banner_has_a_total_and_each_column_as_if_alone(table, result):
    rows = result.top_box.query("item == 'liked'")
    assert rows["group"].tolist() == ["all", "Under 30", "30-64", "65+", "#N/A!", "=1+1"]
    assert rows["n"].tolist() == [200, 50, 50, 50, 100, 100]
    alone = od.survey(table, items="liked", by="age", seed=1).top_box
    assert_allclose(rows[1:4][["mean", "upper"]], alone[["mean", "upper"]], atol=0.03)
    assert set(result.compare("65+", "30-64")["by"]) == {"age"}
    with pytest.raises(od.DataError, match="in 'member'"):
        result.compare("65+", "30-64", by="member")


def test_bars_are_sorted_and_give_their_n(result):
    axes = result.plot.bars().axes[0]
    assert [name.get_text() for name in axes.get_yticklabels()] == ["liked", FORMULA]
    assert [n.get_text() for n in axes.child_axes[0].get_yticklabels()] == ["n = 200", "n = 160"]


def test_no_two_charts_share_a_title(result, tmp_path):
    result.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    titles = re.findall(r'<img[^>]* alt="([^"]*)"', page)
    assert len(set(titles)) == len(titles) == 7
    assert "<h1>=Spring &lt;b&gt;poll</h1>" in page
    assert b"n = 160" in base64.b64decode(re.search('base64,([^"]*)', page)[1])


def test_the_workbook_keeps_text_as_text(result, tmp_path):
    result.to_excel(tmp_path / "banner.xlsx")
    book = openpyxl.load_workbook(tmp_path / "banner.xlsx")
    assert book.sheetnames == ["Banner", "Estimates", "Differences", "Methods"]
    assert {cell.data_type for sheet in book for row in sheet for cell in row} == {"s", "n"}
    rows = list(book["Banner"].values)
    assert rows[3] == (None, "all", "Under 30", "30-64", "65+", "#N/A!", "=1+1")
    assert rows[5][0] == FORMULA
    boxes = next(row for row in rows if row[0] == "top-box share (4 and 5)")
    assert_allclose(boxes[1:], result.top_box["observed"][:6])


@pytest.mark.parametrize(
    "order",
    [
        "before|after",
        "Pre|Post|Follow-up",
        "Baseline|Week 2|Week 10|6 months|Exit",
        "wave 2|wave 10",
        "January|February|March|April",
        "Nov|Dec|Jan",
        "Nov 2023|Dec 2023|Feb 2024",
        "Q4 2023|Q1 2024",
        "2023Q4|2024Q1",
        "15/12/2023|02/01/2024|01/02/2024",
        "2023-12|2024-01",
        "Mon|Tue|Fri",
        "first|second|third|fourth",
        "Under 18|18-24|25-64|65+|Prefer not to say",
        "Less than $25,000|$25,000 to $99,999|$100,000 or more",
        "0-6 months|1-2 years|5+ years|Other",
        "Never|Sometimes|Always",
    ],
)
@given(st.randoms())
def test_groups_come_in_their_natural_order(order, random):
    labels = order.split("|")
    assert natural_order(random.sample(labels, len(labels))) == labels


@pytest.mark.parametrize("labels", ["north|south", "May|Smith", "control|post office", "A1|B2"])
def test_other_groups_have_no_order(labels):
    assert natural_order(labels.split("|")) is None


def test_a_tracker_leads_with_the_promoter_score_and_draws_its_trend(table):
    waves = table.assign(month=np.repeat(["May", "June"], 100))
    levels = {"recommend": range(11)}
    tracker = od.survey(waves, items=["liked", "recommend"], wave="month", levels=levels, seed=1)
    answers, trends, *_ = tracker.sections()
    topline = next(part.frame for part in answers.parts if hasattr(part, "frame"))
    june = waves.recommend[100:]
    expected = 100 * ((june >= 9).mean() - (june <= 6).mean())
    assert topline.at["liked", "NPS"] == ""
    assert abs(float(topline.at["recommend", "NPS"].split()[0]) - expected) <= 1
    titles = [part.title for part in trends.parts]
    assert titles == ["Top-box share by month", "Net Promoter Score by month"]


def test_an_end_near_zero_keeps_its_side():
    change = pd.DataFrame({"mean": [-0.036], "lower": [-0.07], "upper": [-0.002]})
    assert _signed_intervals(change, 0, 100) == ["-4 (-7 to -0.2)"]
