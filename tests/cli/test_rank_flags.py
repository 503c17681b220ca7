import numpy as np
import pandas as pd


def test_two_columns_of_items_and_categories(cli):
    a, step, y, kind = np.random.default_rng(0).integers(0, [[3], [2], [2], [2]], (4, 40))
    table = pd.DataFrame({"a": a, "b": (a + 1 + step) % 3, "y": y, "kind": kind})
    table.to_csv("battles.csv", index=False)
    flags = "--item a,b --rating y --by kind --seed 1 --format csv"
    printed = cli("rank", "battles.csv", *flags.split()).table
    assert printed["category"].fillna(-1).tolist() == [-1] * 3 + [0] * 3 + [1] * 3
    assert printed["n"].sum() == 4 * 40
