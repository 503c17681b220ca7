"""Files that earlier releases saved still open, and give the same answers."""

import json

import pytest
from write_format_sample import MAKERS, SAMPLES, tables_of

import ordinalis as od
from ordinalis.posterior.saving.migrations import FORMAT_VERSION

FILES = sorted(SAMPLES.glob("format-*/*.fit"))


def nearly(value):
    """Nothing is sampled again, so only rounding may differ between machines."""
    return pytest.approx(value, rel=1e-6, abs=1e-8) if isinstance(value, float) else value


def test_every_format_has_samples_and_the_current_one_has_every_kind():
    formats = {f"format-{number}" for number in range(1, FORMAT_VERSION + 1)}
    assert {path.parent.name for path in FILES} == formats
    assert {path.stem for path in SAMPLES.glob(f"format-{FORMAT_VERSION}/*.fit")} == set(MAKERS)


@pytest.mark.recorded_seeds
@pytest.mark.filterwarnings("ignore::ordinalis.CheckWarning")
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_sample_gives_the_tables_that_it_gave_when_saved(path):
    expected = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    loaded = od.load(path)
    found = tables_of(path.stem, loaded)
    assert expected
    for title, columns in expected.items():
        for column, values in columns.items():
            assert found[title][column] == list(map(nearly, values)), (title, column)
    assert str(loaded)
