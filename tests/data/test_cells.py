from collections import Counter

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

import ordinalis as od
from ordinalis.io.reading import parquet
from ordinalis.io.reading.tables import select
from ordinalis.io.reduction.cells import read_cells
from ordinalis.io.reduction.columns import as_predictor
from ordinalis.io.reduction.count_tables import melt_counts

TABLE = pd.DataFrame(
    {
        "y": [1, 2, 2, 4, 5, None, 1],
        "dose in mg": [0.1, 2, 2, None, 3, 3, 0.1],
        "flag": [True, False, False, True, True, False, True],
        "g": [10, 9, 9, 10, None, 9, 10],
    }
)


def plain(cells):
    rows = zip(cells.low, cells.high, *(c for _, c in cells.table.items()), strict=True)
    return list(zip(rows, cells.count, strict=True)), cells.scales, cells.rows_read, cells.dropped


def usual(data):
    return plain(read_cells(data, answer="y", predictors=["dose in mg", "flag"], groups=["g"]))


def test_rows_collapse_and_drops_are_counted():
    cells, scales, rows, dropped = usual(TABLE)
    assert cells == [((0, 0, 0.1, "True", "10"), 2), ((1, 1, 2.0, "False", "9"), 2)]
    assert (scales[0].labels, rows) == (tuple("12345"), 7)
    assert dropped == {"y is empty": 1, "dose in mg is missing": 1, "g is missing": 1}


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame.convert_dtypes,
        lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
        lambda t: t.astype({"dose in mg": "float32", "y": "category", "g": "category"}),
        lambda t: t.astype(str),
        lambda t: t.to_dict("list"),
        pa.table,
        pl.from_pandas,
        lambda t: pl.from_pandas(t).lazy(),
        duckdb.from_df,
    ],
)
def test_containers_agree(convert):
    assert usual(convert(TABLE)) == usual(TABLE)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "jsonl"])
def test_files_agree(suffix, tmp_path):
    path = tmp_path / f"table.{suffix}"
    if suffix == "jsonl":
        TABLE.to_json(path, orient="records", lines=True)
    else:
        getattr(TABLE, "to_" + suffix.replace("xlsx", "excel"))(path, index=False)
    assert usual(path) == usual(od.read(path)) == usual(TABLE)


def test_large_parquet_is_counted_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_ROWS_READ_WHOLE", 2)
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 2)
    TABLE.to_parquet(tmp_path / "t.parquet")
    assert usual(tmp_path / "t.parquet") == usual(TABLE)


@pytest.mark.slow
def test_dask_cluster():
    import dask.dataframe
    from distributed import Client

    with Client(n_workers=1, dashboard_address=None, host="127.0.0.1"):
        assert usual(dask.dataframe.from_pandas(TABLE, npartitions=3)) == usual(TABLE)


@pytest.mark.slow
def test_spark(tmp_path, monkeypatch):
    from pyspark.sql import SparkSession

    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    TABLE.to_parquet(tmp_path / "t.parquet")
    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    with builder.getOrCreate() as spark:
        assert usual(spark.read.parquet(str(tmp_path / "t.parquet"))) == usual(TABLE)


@given(
    st.lists(st.tuples(st.integers(1, 3), st.sampled_from(["a", "é", "Z"])), min_size=1),
    st.randoms(),
    st.text(min_size=2),
    st.sampled_from([pd.DataFrame, pa.table, pl.from_pandas]),
)
def test_order_names_and_container_change_nothing(rows, random, name, convert):
    random.shuffle(rows)
    table = convert(pd.DataFrame(rows, columns=["y", name]))
    cells = read_cells(table, answer="y", predictors=[name], levels=[1, 2, 3])
    assert plain(cells)[0] == sorted(Counter((y - 1, y - 1, x) for y, x in rows).items())


def test_ordered_categories_survive_every_engine():
    order = ["z", "unused", "a"]
    table = pl.DataFrame({"y": ["a", "z"], "x": ["a", "z"]}).cast(pl.Enum(order))
    for data in (table, table.lazy(), table.to_arrow(), table.to_pandas()):
        cells = read_cells(data, answer="y", predictors=["x"])
        assert list(cells.scales[0].labels) == order
        assert cells.table["x"].dtype == pd.CategoricalDtype(["z", "a"], ordered=True)


def test_missing_codes_spare_real_values_of_predictors():
    age = pd.Series([30, 99, -99, "Refused"], name="age")
    assert as_predictor(age, missing=[99, -99, "refused"]).isna().tolist() == [0, 0, 1, 1]
    assert as_predictor(age, missing={"age": [99, "refused"]}).isna().tolist() == [0, 1, 0, 1]


def test_spellings_merge():
    column = as_predictor(pd.Series(["warm", "warm ", "WARM", "warm.", "None", "NA"]))
    assert list(column.cat.categories) == ["None", "warm"]


@pytest.mark.parametrize("labels", [["1.2.10", "1.2.11"], ["1.2.3", "1.2.4"]])
def test_versions_with_dots_are_labels(labels):
    assert as_predictor(pd.Series(labels)).tolist() == labels


def test_groups_may_have_their_own_scales():
    data = {"y": ["No", "Yes", "Low", "High", "Medium"], "s": [2, 2, 10, 10, 10]}
    for levels in (None, {2: ["No", "Yes"], 10: ["Low", "Medium", "High"]}):
        cells = read_cells(data, answer="y", predictors=[], levels_by="s", levels=levels)
        assert [s.labels for s in cells.scales] == [("No", "Yes"), ("Low", "Medium", "High")]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n": [1, -1, 1]}, r"row 2\) is negative"),
        ({"n": [1, 1, 0.5]}, "not a whole number"),
        ({"n": [1, 1, np.inf]}, "infinite"),
        ({"n": [0, 0, 0]}, "No rows are left"),
        ({"x": [1, np.inf, 2]}, "infinite"),
        ({"x": ["1", "2", "three"]}, "also 'three'"),
        ({"x": ["(0.5)", "(1.5)", "2"]}, "cannot be read as numbers"),
        ({"x": ["0.5-", "1.5-", "2"]}, "cannot be read as numbers"),
        ({"x": ["$1,200.50", "1,23,456", "10%"]}, "cannot be read as numbers"),
        ({"y": [], "x": [], "n": []}, "empty"),
    ],
)
def test_bad_data(change, message):
    data = {"y": [1, 2, 3], "x": [1, 2, 3], "n": [1, 1, 1]} | change
    with pytest.raises(od.DataError, match=message):
        read_cells(data, answer="y", predictors=["x"], weights="n")


def test_count_tables():
    data = {"t": ["a", "b", "Total"], "n3": [1, 2, 3], "n2": [0, 0, 0], "n1": [None, 4, 4]}
    long = melt_counts(data, counts=["n3", "n2", "n1"], keep=["t"])
    cells = plain(read_cells(long, answer="answer", predictors=["t"], weights="count"))
    assert cells[0] == [((0, 0, "b"), 4), ((2, 2, "a"), 1), ((2, 2, "b"), 2)]
    assert cells[3]["row of totals"] == 1


def test_names_match_loosely_but_once():
    assert list(select(TABLE, ["Dose in  MG"])) == ["Dose in  MG"]
    assert len(select(pl.from_pandas(TABLE), [])) == len(TABLE)
    with pytest.raises(od.DataError, match="one column"):
        select(TABLE, ["y", "Y"])


@pytest.mark.parametrize("formula", ["y ~ temp", "y ~ (1 | temp)"])
def test_a_fit_says_which_spellings_it_merged(formula):
    data = {"y": [1, 2, 3, 1, 2, 3, 2], "temp": [*["cold"] * 3, *["warm"] * 3, "Warm"]}
    assert "'Warm' as 'warm'" in " ".join(od.fit(formula, data, seed=1).notes)
    data["temp"][-1] = "warm"
    assert read_cells(data, answer="y", predictors=["temp"]).notes == ()


@pytest.mark.parametrize("role", ["predictors", "groups"])
@pytest.mark.parametrize("labels", [["no", "yes", "99"], ["no", "yes", "-99"], [1, 2, -99]])
def test_a_listed_code_is_not_a_group(role, labels):
    roles = {"predictors": []} | {role: ["g"]}
    cells = read_cells({"y": [1, 2, 2], "g": labels}, answer="y", missing=[99, -99], **roles)
    assert cells.dropped == {"g is missing": 1}


@pytest.mark.parametrize("labels", [[1, 2, 99], ["Up", "Jaws", "1917", "99"], [-5, 5, -99]])
def test_an_identifier_may_equal_a_listed_code(labels):
    data = {"y": range(len(labels)), "g": labels}
    assert not read_cells(data, answer="y", predictors=[], groups=["g"], missing=[99, -99]).dropped


def test_a_key_of_missing_is_never_ignored():
    data = pd.DataFrame({"y": [1, 2, 3], "age": [30, 99, 40], 7: [1, 2, 9]})
    with pytest.raises(od.DataError, match="'age' and 'Age' are one column"):
        read_cells(data, answer="y", predictors=["age"], missing={"Age": [99]})
    assert read_cells(data, answer="y", predictors=["7"], missing={7: [9]}).count.sum() == 2


@pytest.mark.parametrize("values", [{1, 2}, iter([1, 2]), [1, 2, 3], np.ones((2, 2))])
def test_a_dict_needs_lists_of_one_length(values):
    with pytest.raises(od.DataError, match="must be a list of"):
        select({"y": [1, 2], "x": values}, ["y", "x"])


def test_a_hyphenated_name_is_told_to_use_back_quotes():
    with pytest.raises(od.OrdinalisError, match="needs `back quotes`"):
        od.Model("y ~ pre-test", {"y": [1, 2], "pre-test": [1, 2]})
