import pytest

FIT = ("easy ~ version", "--seed", 1)


@pytest.mark.parametrize(
    ("name", "flags", "note"),
    [
        ("worded", [], "standard wording"),
        ("numbered_ends", [], "the numbers in the labels"),
        ("title_semicolon", [], "none dropped"),
        ("qualtrics", [], "1 dropped: survey preview"),
        ("code_99", ["--missing", 99], "listed as missing"),
        ("none_label", ["--levels", "None,Mild,Moderate,Severe,Extreme"], "None < Mild"),
    ],
)
def test_the_same_estimates(cli, shared, name, flags, note):
    clean = cli("fit", shared / "inputs/clean.csv", *FIT, "--format", "csv")
    assert "24 rows used" in clean.err
    assert clean.table.set_index("parameter").loc["coef[version[T.B]]", "mean"] > 0
    other = cli("fit", shared / f"inputs/{name}.csv", *FIT, "--format", "csv", *flags)
    assert other.table["mean"].tolist() == clean.table["mean"].tolist()
    assert note in other.err


@pytest.mark.parametrize(
    ("name", "words"), [("code_99", ["--missing 99"]), ("unknown_words", ["'Pupa'", "--levels"])]
)
def test_errors(cli, shared, name, words):
    run = cli("fit", shared / f"inputs/{name}.csv", *FIT)
    assert (run.status, run.out) == (2, "")
    assert all(word in run.err for word in words)


def test_star_counts(cli, shared):
    file, odd = shared / "inputs/star_counts.csv", "=1+1 <b>$5 & $6</b> [red]"
    command = ["rank", file, "--item", "title", "--counts", "n1,n2,n3,n4,n5", "--seed", 1]
    table = cli(*command, "--format", "csv").table.set_index("item")
    assert table.index[0] == "Well liked"
    assert table["polarisation"].idxmax() == "Divisive"
    assert f"'{odd}" in table.index
    assert odd in cli(*command).out


def test_wide_give_n(cli, shared):
    run = cli("give-n", shared / "inputs/give_n_wide.csv", "--toys", 10, "--format", "csv")
    assert run.table["conventional"].tolist() == ["two", "cardinal", "one"]


def test_give_n_with_the_requests_in_its_headers(cli, shared):
    run = cli("give-n", shared / "inputs/give_n_headers.csv", "--toys", 10, "--format", "csv")
    assert run.table["conventional"].tolist() == ["two", "cardinal", "one"]


def test_give_n_with_repeated_visits(cli, shared):
    command = ["give-n", shared / "inputs/give_n_visits.csv", "--toys", 10, "--format", "csv"]
    stopped = cli(*command)
    assert stopped.status == 2
    assert "--whole-bowl" in stopped.err and "add 'months' to --child" in stopped.err
    run = cli(*command, "--whole-bowl", "tous", "--child", "child,months", "--exclude", "exclude")
    found = run.table.set_index("child")["stage"].to_dict()
    assert found == {"a / 30": "one", "a / 42": "cardinal", "b / 36": "two"}
    assert "1 child dropped, no valid trial: d / 33" in run.err
