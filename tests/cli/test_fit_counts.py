from pathlib import Path


def test_a_table_of_counts_gives_the_fit_of_its_long_form(cli):
    Path("wide.csv").write_text("shop,n1,n2,n3\na,9,5,1\nb,2,7,6\n")
    Path("long.csv").write_text("shop,y,n\na,1,9\na,2,5\na,3,1\nb,1,2\nb,2,7\nb,3,6\n")
    flags = ["y ~ shop", "--seed", 1, "--format", "csv"]
    wide = cli("fit", "wide.csv", *flags, "--counts", "n1,n2,n3").table
    assert wide.equals(cli("fit", "long.csv", *flags, "--weights", "n").table)
