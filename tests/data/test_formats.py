"""Every format and container gives what its source holds and declares."""

import bz2
import datetime
import gzip
import json
import lzma
import zipfile
from decimal import Decimal

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ordinalis as od
from ordinalis.io.reading import parquet
from ordinalis.io.reduction.cells import read_cells
from ordinalis.io.reduction.count_tables import melt_counts

CSV = "g,y\na,1\nb,2\nb,3\n"
COLUMNS = {"g": ["a", "b", "b"], "y": [1, 2, 3]}


def written(folder, name, content):
    (path := folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def workbook(folder, rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for span in merged:
        book.active.merge_cells(span)
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda content: pa.compress(content, "zstd", asbytes=True)),
    ],
)
def test_compressed_text(suffix, pack, tmp_path):
    for name, text in (("a.csv", CSV), ("a.json", json.dumps(COLUMNS))):
        path = written(tmp_path, f"{name}.{suffix}", pack(text.encode()))
        assert od.read(path).to_dict("list") == COLUMNS
    with pytest.raises(od.DataError, match=r"cut\.csv"):
        od.read(written(tmp_path, f"cut.csv.{suffix}", pack(CSV.encode() * 99)[:-9]))


def test_a_zip_must_hold_one_file(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.json", json.dumps(COLUMNS))
    assert od.read(path).to_dict("list") == COLUMNS
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.csv", CSV)
    with pytest.raises(od.DataError, match=r"'a\.json', 'b\.csv'"):
        od.read(path)


@pytest.mark.parametrize("orient", ["records", "columns", "split", "table", "index"])
def test_layouts_of_json(orient, tmp_path):
    path = written(tmp_path, "a.json", pd.DataFrame(COLUMNS).to_json(orient=orient))
    assert od.read(path, columns=["g", "y"]).to_dict("list") == COLUMNS


RECORDS = [
    {"model": "a", "judge": {"scores": [1, 3]}},
    {"model": "b", "judge": {"scores": [2, 2, 3]}},
    {"model": "b", "judge": {"scores": []}},
]


def as_parquet(folder, table):
    pl.DataFrame(table).write_parquet(folder / "a.parquet")
    return folder / "a.parquet"


@pytest.mark.parametrize(
    "source",
    [
        lambda folder: written(folder, "a.json", json.dumps({"run": 7, "results": RECORDS})),
        lambda folder: written(folder, "a.json", "\n".join(map(json.dumps, RECORDS))),
        lambda folder: written(folder, "a.jsonl", "\n".join(map(json.dumps, RECORDS))),
        lambda folder: as_parquet(folder, RECORDS),
        lambda _: pd.json_normalize(RECORDS),
        lambda _: pa.Table.from_pylist(RECORDS),
        lambda _: pl.DataFrame(RECORDS),
        lambda _: pl.LazyFrame(RECORDS),
        lambda _: duckdb.from_arrow(pa.Table.from_pylist(RECORDS)),
    ],
)
def test_a_list_is_scores_and_never_a_range(source, tmp_path):
    cells = read_cells(source(tmp_path), answer="judge.scores", predictors=["model"])
    assert cells.low.tolist() == cells.high.tolist() == [0, 1, 2, 2]
    assert (cells.count.tolist(), cells.dropped) == ([1, 2, 1, 1], {"judge.scores is empty": 1})
    assert "separate scores" in cells.notes[0]


def test_a_list_of_records_keeps_each_score_with_its_judge(tmp_path):
    votes = [{"by": "x", "score": 1}, {"by": "z", "score": 2}]
    path = written(tmp_path, "a.json", json.dumps([{"votes": votes}, {"votes": votes[1:]}]))
    cells = read_cells(path, answer="votes.score", predictors=["votes.by"])
    assert (cells.table["votes.by"].tolist(), cells.count.tolist()) == (["x", "z"], [1, 2])
    with pytest.raises(od.DataError, match="differ in length"):
        read_cells({"y": [[1, 2], [3]], "g": [["a"], ["b"]]}, answer="y", predictors=["g"])


def test_a_fit_counts_its_ranges():
    fit = od.fit("y ~ 1", {"y": [1, 2, 3, 3, (1, 2), "2 or 3"]}, seed=1, draws=300)
    assert "2 answers read as a range" in str(fit)


IDS = [10**18 + 1, 10**18 + 2, None]
HUGE = [Decimal(10**25 + 1), Decimal(10**25 + 2), None]


@pytest.mark.parametrize(
    "source",
    [
        lambda f: written(f, "a.csv", f"y,id\n1,{IDS[0]}\n2,{IDS[1]}\n1,\n"),
        lambda f: written(f, "a.csv", f"y,id\n1,-{IDS[0]}\n2,-{IDS[1]}\n1,\n"),
        lambda f: written(f, "a.json", json.dumps({"y": [1, 2, 1], "id": IDS})),
        lambda f: as_parquet(f, {"y": [1, 2, 1], "id": IDS}),
        lambda _: {"y": [1, 2, 1], "id": IDS},
        lambda _: pa.table({"y": [1, 2, 1], "id": HUGE}),
        lambda _: duckdb.from_arrow(pa.table({"y": [1, 2, 1], "id": HUGE})),
        lambda _: pl.DataFrame({"y": [1, 2, 1], "id": pl.Series(IDS, dtype=pl.Int128)}),
    ],
)
def test_identifiers_keep_every_digit(source, tmp_path):
    cells = read_cells(source(tmp_path), answer="y", predictors=[], groups=["id"])
    assert sorted(label[-2:] for label in cells.table["id"]) == ["01", "02"]


def test_identifiers_that_were_already_rounded_are_refused():
    with pytest.raises(od.DataError, match="lose their last digits"):
        read_cells(
            pd.DataFrame({"y": [1, 2, 1], "id": IDS}), answer="y", predictors=[], groups=["id"]
        )


DECLARED = pd.DataFrame(
    {
        "y": pd.Categorical([*"1525"], [*"54321"], ordered=True),
        "arm": pd.Categorical(["drug", "placebo"] * 2, ["placebo", "drug"]),
        "site": pd.Categorical([10, 20, 30, 10]),
    }
)


@pytest.mark.parametrize("how", ["parquet", "large", "arrow", "dict"])
def test_declared_categories_are_kept(how, tmp_path, monkeypatch):
    data = tmp_path / "a.parquet"
    if how == "large":
        monkeypatch.setattr(parquet, "_ROWS_READ_WHOLE", 2)
        monkeypatch.setattr(parquet, "_BATCH_ROWS", 2)
        DECLARED.to_parquet(data, row_group_size=2)
    elif how in ("arrow", "dict"):
        data = pa.table(DECLARED) if how == "arrow" else dict(DECLARED.items())
    else:
        DECLARED.to_parquet(data)
    cells = read_cells(data, answer="y", predictors=["arm", "site"])
    assert cells.scales[0].labels == tuple("54321")
    assert list(cells.table["arm"].cat.categories) == ["placebo", "drug"]
    assert list(cells.table["site"].cat.categories) == ["10", "20", "30"]


def test_an_order_that_parquet_loses_is_said_to_be_lost(tmp_path):
    table = pd.DataFrame({"y": pd.Categorical([2, 3, 1], [3, 2, 1], ordered=True)})
    table.to_parquet(tmp_path / "a.parquet")
    cells = read_cells(tmp_path / "a.parquet", answer="y", predictors=[])
    assert cells.scales[0].labels == ("1", "2", "3")
    assert "Parquet does not store" in cells.notes[0]


def test_enums_are_kept(tmp_path):
    order = ["z;é", "unused", "a"]
    column = pl.Series(["a", "z;é"], dtype=pl.Enum(order))
    backed = column.to_frame("y").to_pandas(use_pyarrow_extension_array=True)
    for data in (as_parquet(tmp_path, {"y": column}), {"y": column}, backed):
        assert list(read_cells(data, answer="y", predictors=[]).scales[0].labels) == order


@pytest.mark.parametrize("name", ["Sepal.Length", 'a."b"', "^x$", "*", "Y.1"])
@pytest.mark.parametrize("engine", [duckdb.from_arrow, pl.from_arrow, pa.table, None])
def test_any_name_works_in_any_engine(name, engine, tmp_path, monkeypatch):
    table = pa.table({"y": [1, 2, 2], name: [1, 2, 2], "other": [1, 2, 3]})
    if engine is None:
        monkeypatch.setattr(parquet, "_ROWS_READ_WHOLE", 2)
        table.to_pandas().to_parquet(data := tmp_path / "a.parquet")
    else:
        data = engine(table)
    assert read_cells(data, answer=name, predictors=["y"]).count.tolist() == [1, 2]


def test_series_in_a_dict_align_by_index():
    table = pd.DataFrame(COLUMNS)
    cells = read_cells({"y": table.y, "g": table.g[::-1]}, answer="y", predictors=["g"])
    assert cells.table["g"].tolist() == COLUMNS["g"]
    for data in (
        {"y": table.y[:2], "g": table.g[1:], "x": 1},
        {"y": table.y, "g": table.g[::-1], "x": [1, 2, 3]},
    ):
        with pytest.raises(od.DataError, match="different indexes"):
            read_cells(data, answer="y", predictors=["g", "x"])


DAYS = [datetime.date(2024, 1, 15), datetime.date(2024, 2, 3)]
SPANS = [datetime.timedelta(hours=12), datetime.timedelta(days=19, hours=12)]


@pytest.mark.parametrize("values", [DAYS, SPANS])
@pytest.mark.parametrize("source", ["dict", "csv", "xlsx", "parquet", "pandas", "polars", "duckdb"])
def test_dates_and_durations_are_days(values, source, tmp_path):
    columns = {"y": [1, 2, 1], "t": [*values, None]}
    data = {
        "dict": lambda: columns,
        "csv": lambda: written(tmp_path, "a.csv", pd.DataFrame(columns).to_csv(index=False)),
        "xlsx": lambda: workbook(tmp_path, [["y", "t"], *zip(*columns.values(), strict=True)]),
        "parquet": lambda: as_parquet(tmp_path, columns),
        "pandas": lambda: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
        "polars": lambda: pl.LazyFrame(columns),
        "duckdb": lambda: duckdb.from_arrow(pa.table(columns)),
    }[source]()
    cells = read_cells(data, answer="y", predictors=["t"])
    assert cells.table["t"].tolist() == ([19737, 19756] if values is DAYS else [0.5, 19.5])
    assert cells.label("t", cells.table["t"][0]) == ("2024-01-15" if values is DAYS else "0.5 days")


def test_failed_formulas_are_missing_and_merged_cells_fill_their_rows(tmp_path):
    rows = [["Title"], ["g", "x", "y"], ["a", 1, 1], [None, 2, 2], [None, "#DIV/0!", 3]]
    path = workbook(tmp_path, [*rows, ["b", 3, "#REF!"], ["#VALUE!", 3, 1]], ["A1:C1", "A3:A5"])
    cells = read_cells(path, answer="y", predictors=["g", "x"])
    assert cells.table.to_dict("list") == {"g": ["a", "a"], "x": [1, 2]}
    assert cells.dropped == {"y is empty": 1, "g is missing": 1, "x is missing": 1}


def test_a_failed_count_is_not_zero(tmp_path):
    table = pd.DataFrame({"t": ["a", "b"], "n1": [1, "#REF!"], "n2": [None, 2]})
    for data in (table, written(tmp_path, "a.csv", table.to_csv(index=False))):
        with pytest.raises(od.DataError, match=r"'n1' \(row \d\) is a spreadsheet's error"):
            melt_counts(data, counts=["n1", "n2"], keep=["t"])


def test_a_header_may_be_merged_over_two_rows(tmp_path):
    rows = [["g", "Ratings"], [None, "y"], ["a", 1], ["b", 2], ["b", 3]]
    path = workbook(tmp_path, rows, ["A1:A2"])
    assert od.read(path, columns=["g", "y"]).to_dict("list") == COLUMNS


def test_numeric_cells_are_not_guessed_at(tmp_path):
    path = workbook(tmp_path, [["x"], [1.234], ["2,5"], [3]])
    assert od.read(path)["x"].tolist() == [1.234, 2.5, 3]


def test_formulas_without_values_are_named(tmp_path):
    path = workbook(tmp_path, [["a", "y"], [1, "=A2"], [2, "=A3"]])
    with pytest.raises(od.DataError, match=r"'y' holds formulas with no stored values \(row 2\)"):
        read_cells(path, answer="y", predictors=[])
    assert read_cells(path, answer="a", predictors=[]).count.sum() == 2


@pytest.mark.parametrize("closing", ['a 27" screen', 'a 27"', "never"])
def test_a_stray_quote_loses_no_rows(closing, tmp_path):
    rows = [("g", "y", "text"), ("a", "1", '"Best'), ("b", "2", "ok"), ("b", "3", closing)]
    text = "".join("\t".join(row) + "\n" for row in rows)
    assert od.read(written(tmp_path, "a.tsv", text), columns=["g", "y"]).to_dict("list") == COLUMNS
    with pytest.raises(od.DataError, match="Row 2 opens a quotation"):
        od.read(written(tmp_path, "a.csv", text.replace("\t", ",") + "b,1,x\nb,2,x\n"))


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_quoted_cell_may_span_lines(delimiter, tmp_path):
    table = pd.DataFrame(COLUMNS | {"text": ["Good\nwell, yes, very", "a, b\n\nc", 'a 27"']})
    for order in (["g", "y", "text"], ["text", "g", "y"]):
        table[order].to_csv(tmp_path / "a.csv", sep=delimiter, index=False)
        assert od.read(tmp_path / "a.csv").equals(table[order])


def test_an_assumed_encoding_is_said(tmp_path):
    path = written(tmp_path, "a.csv", "g,y\nжёж,1\nёж,2\n".encode("cp1251"))
    assert "Windows-1252" in read_cells(path, answer="y", predictors=["g"]).notes[0]
    assert not read_cells(
        written(tmp_path, "b.csv", "y,é\n1,1\n2,1"), answer="y", predictors=[]
    ).notes


QUALTRICS = 'Status,Q1\nResponse Type,Rate the tea\n"{""ImportId"":""s""}",x\n'


def test_exports_keep_their_questions(tmp_path):
    path = written(tmp_path, "a.csv", QUALTRICS + "IP Address,1\nIP Address,2\n")
    for data in (path, od.read(path)):
        assert read_cells(data, answer="Q1", predictors=[]).questions == {"Q1": "Rate the tea"}
    text = "Respondent ID,Collector ID,Rate,\n,,tea,cake\n11,7,1,2\n12,7,2,4\n"
    path = written(tmp_path, "a.csv", text)
    assert read_cells(path, answer="cake", predictors=[]).questions == {"cake": "Rate - cake"}


def test_an_export_of_tests_alone_says_so(tmp_path):
    path = written(tmp_path, "a.csv", QUALTRICS + "Survey Test,1\nSurvey Test,2\n")
    with pytest.raises(od.DataError, match=r"All 2 rows are preview or test.*To keep"):
        read_cells(path, answer="Q1", predictors=[])


def test_a_second_header_is_no_answer(tmp_path):
    text = "Drink,,y\nResponse,Something else,Response\nTea,,1\nTea,,2\n"
    assert od.read(written(tmp_path, "a.csv", text), columns=["y"])["y"].tolist() == [1, 2]
