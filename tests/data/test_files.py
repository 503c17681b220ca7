import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, strategies as st

import ordinalis as od
from ordinalis.io.reading.tables import select
from ordinalis.io.reading.text import read_text
from ordinalis.io.reduction.cells import read_cells

CLEAN = "g,x,y\ncafé,1.5,1\nNone,2,2\ncafé,1200.25,3\n"
EXPECTED = {"g": ["café", "None", "café"], "x": [1.5, 2, 1200.25], "y": [1, 2, 3]}


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        *(CLEAN.replace("\n", end).encode() for end in ("\r\n", "\r", "\n\n", "\n,,\n")),
        CLEAN.replace(",", "\t").encode(),
        CLEAN.replace(",", ", ").encode(),
        ("Results, spring\n\n" + CLEAN).encode(),
        "Title;;\ng;x;y\ncafé;1,5;1\nNone;2;2\ncafé;1.200,25;3".encode(),
    ],
)
def test_ways_of_saving(content, tmp_path):
    (path := tmp_path / "a.csv").write_bytes(content)
    assert od.read(path).to_dict("list") == select(path, [*"gxy"]).to_dict("list") == EXPECTED


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("my score\n1\n\n2\n", [1, 2]),
        ("my score\n1,5\n2\n2,5\n", [1.5, 2, 2.5]),
        ('Status,my score\nResponse Type,"A\nB"\n"{""ImportId"":""s""}",x\n1,5\n0,2\n', [2]),
        ('Status,my score\nResponse Type,A\n  \n"{""ImportId"":""s""}",x\n0,2\n', [2]),
        ("Respondent ID,Rate us,\n,speed,my score\n11,1,2\n12,3,4\n", [2, 4]),
    ],
)
def test_lone_columns_and_survey_exports(text, values, tmp_path):
    (path := tmp_path / "a.csv").write_text(text)
    assert select(path, ["my score"])["my score"].tolist() == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("dose,y\n", "empty"),
        ("dosse,y\n1,2\n", "Did you mean 'dosse'"),
        ("dose,y,y\n1,2,3\n", "2 columns are named"),
        ("dose,y\n1,2\n1,5,2\n3,1\n", "Row 3 has 3 cells"),
        ('y,dose\n1,a\n2,"b\n3,c\n', "never closed"),
        ("dose;y\n1.250;1\n2.500;2\n", "decimals or thousands"),
        ("Title\n\ndose,y\n1,1\n\n2,2\nlots,1\n", "row 7"),
    ],
)
def test_faults_are_named(text, message, tmp_path):
    (path := tmp_path / "a.csv").write_text(text)
    with pytest.raises(od.DataError, match=message):
        read_cells(path, answer="y", predictors=["dose"])


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "sav", "dta", "jsonl"])
def test_damaged_files(suffix, tmp_path):
    (path := tmp_path / f"a.{suffix}").write_text("not that")
    with pytest.raises(od.DataError, match=path.name):
        od.read(path)


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_keep_their_order_and_codes(suffix, tmp_path):
    path = tmp_path / f"a.{suffix}"
    labels = {"y": {1: "Worst", 2: "Unused", 3: "Best", 98: "Gone", 99: "Lost"}}
    write = getattr(pyreadstat, f"write_{suffix}")
    write(pd.DataFrame({"y": [3, 1, 99]}), str(path), variable_value_labels=labels)
    for data in (path, od.read(path)):
        with pytest.raises(od.DataError, match="99"):
            read_cells(data, answer="y", predictors=[])
        cells = read_cells(data, answer="y", predictors=[], missing=[99])
        assert (cells.scales[0].labels, list(cells.low)) == (("Worst", "Unused", "Best"), [0, 2])


def test_like_sheets_must_be_chosen_between(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        for wave in (1, 2):
            pd.DataFrame({"y": [wave]}).to_excel(book, sheet_name=f"wave {wave}", index=False)
    with pytest.raises(od.DataError, match="sheet="):
        od.read(path)
    assert od.read(path, sheet="wave 2")["y"].tolist() == [2]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in ("worded", "numbered_ends", "title_semicolon", "qualtrics")),
        ("code_99", {"missing": ["99"]}),
        ("none_label", {"levels": ["None", "Mild", "Moderate", "Severe", "Extreme"]}),
    ],
)
def test_sample_files_match_the_clean_one(name, options, shared):
    path = shared / "inputs" / f"{name}.csv"
    for data in (path, od.read(path)):
        cells = read_cells(data, answer="easy", predictors=["version"], **options)
        clean = pd.read_csv(path.with_stem("clean")).groupby(["easy", "version"]).size()
        assert cells.count.tolist() == clean.tolist()
        assert cells.dropped.get("survey preview", 0) == (name == "qualtrics")


@pytest.mark.parametrize(
    ("last", "answers"), [("Total,10", 4), ("Average,2.5", 4), ("Overall,3", 5), ("e,\uff13", 5)]
)
def test_a_last_row_is_dropped_only_if_it_sums_up(last, answers, tmp_path):
    (path := tmp_path / "a.csv").write_text(f"g,y\na,1\nb,2\nc,3\nd,4\n{last}\n,\n", "utf-8")
    cells = read_cells(path, answer="y", predictors=[])
    assert (cells.count.sum(), cells.rows_read) == (answers, 5)
    assert cells.scales[0].labels == ("1", "2", "3", "4")


@pytest.mark.parametrize("minus", ["\u2212", "\u2013"])
def test_typographic_minus_signs_in_utf8_are_numbers(minus, tmp_path):
    rows = "".join(f"Di Fox,{minus}{k}.5,{1 + k % 3}\n" for k in range(40))
    (path := tmp_path / "a.csv").write_text("g,x,y\n" + rows, "utf-8")
    cells = read_cells(path, answer="y", predictors=["x"])
    assert sorted(-cells.table["x"]) == [k + 0.5 for k in range(40)]


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")), st.integers(1, 99))
def test_valid_utf8_is_never_read_as_anything_else(tmp_path_factory, text, repeats):
    (path := tmp_path_factory.getbasetemp() / "text").write_bytes((text * repeats).encode())
    assert read_text(path, None) == (text * repeats, [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1251", "utf-16"])
@pytest.mark.parametrize(("name", "text"), [("a.csv", "g\nжёж\n"), ("a.jsonl", '{"g": "жёж"}\n')])
def test_a_named_encoding(name, text, encoding, tmp_path):
    (path := tmp_path / name).write_text(text, encoding)
    assert od.read(path, encoding=encoding).to_dict("list") == {"g": ["жёж"]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path": "~$book.xlsx"}, "no file"),
        ({"encoding": "western"}, "not an encoding"),
        ({"delimiter": "§"}, "one ASCII character"),
    ],
)
def test_bad_arguments_are_named(options, message, tmp_path):
    (path := tmp_path / "a.csv").write_text("y\n1\n")
    with pytest.raises(od.DataError, match=message):
        od.read(**{"path": path} | options)
