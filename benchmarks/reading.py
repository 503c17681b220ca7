"""Time and peak memory from a large file to cells. Each case runs in a new process.

python benchmarks/reading.py [--csv-rows 10000000] [--parquet-rows 100000000]
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

BATCH = 1_000_000


def write(path, rows, items):
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    random = np.random.default_rng(1)
    titles = pa.array([f"item {k}" for k in range(items)])
    schema = pa.schema({"user": pa.int64(), "item": pa.string(), "stars": pa.int64()})
    writer = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    with writer(path, schema) as file:
        for start in range(0, rows, BATCH):
            user, item, stars = random.integers(
                0, [10**6, items, 5], (min(BATCH, rows - start), 3)
            ).T
            file.write_table(pa.table([user, titles.take(item), stars + 1], schema=schema))


def measure(path, engine):
    from ordinalis.io.reduction.cells import read_cells

    data = path
    if engine == "DuckDB":
        import duckdb

        data = duckdb.read_parquet(str(path))
    elif engine == "Polars":
        import polars

        data = polars.scan_parquet(path)
    start = time.perf_counter()
    cells = read_cells(data, answer="stars", predictors=[], groups=["item"])
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (
        cells.rows_read,
        len(cells.count),
        seconds,
        peak / (1e6 if sys.platform == "darwin" else 1e3),
    )


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--csv-rows", type=int, default=10_000_000)
    parser.add_argument("--parquet-rows", type=int, default=100_000_000)
    parser.add_argument("--items", type=int, default=10_000)
    options = parser.parse_args()
    print("| file | read by | rows | cells | seconds | peak MB |\n" + "| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for suffix, rows, engines in (
            ("csv", options.csv_rows, ["path"]),
            ("parquet", options.parquet_rows, ["path", "DuckDB", "Polars"]),
        ):
            path = Path(folder, f"ratings.{suffix}")
            apart(write, path, rows, options.items)
            for engine in engines:
                read, cells, seconds, peak = apart(measure, path, engine)
                print(
                    f"| {suffix} | {engine} | {read:,} | {cells:,} | {seconds:.1f} | {peak:.0f} |"
                )


if __name__ == "__main__":
    main()
