import io
import json
import tracemalloc
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fake_draws import invented_fit, posterior, ratings
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_array_equal

import ordinalis as od
from ordinalis.posterior.diagnostics import diagnose
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.saving.archive import read_archive
from ordinalis.posterior.saving.storage import Saved, unpack_saved, write_saved


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "good.fit"
    invented_fit("y ~ x + arm", ratings(30), draws=8).save(path)
    return path


def rewritten(good, name, change, compression=zipfile.ZIP_STORED):
    """Return a copy, with valid checksums, in which one member went through `change`."""
    path = good.with_name("changed.fit")
    with zipfile.ZipFile(good) as old, zipfile.ZipFile(path, "w", compression) as new:
        for member in old.namelist():
            content = change(old.read(member)) if member == name else old.read(member)
            if content is not None:
                new.writestr(member, content)
    return path


def edited(good, keys, value):
    def change(content):
        place = document = json.loads(content)
        for key in keys[:-1]:
            place = place[key]
        place[keys[-1]] = value
        return json.dumps(document)

    return rewritten(good, "ordinalis.json", change)


def as_npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ 1", {"weights": "n", "levels": [0, 1, 2, 3, 4]}),
        ("y ~ x * arm + mo(dose) + (1 + x | judge)", {"scale": "arm", "link": "probit"}),
        ("y ~ x", {"cuts": od.PooledCuts("judge"), "priors": {"cut_spread": od.Fixed(1)}}),
        ("y ~ 0 + arm", {"cuts": od.PinnedCuts(), "missing": [1], "notes": ("A note.",)}),
        (
            "y ~ x",
            {
                "cuts": od.SeparateCuts("arm"),
                "levels": {"control": [1, 2, 3, 4], "treated": [1, 2, 3, 4, 5]},
            },
        ),
    ],
)
def test_a_loaded_fit_is_the_saved_one(tmp_path, formula, options):
    fit = invented_fit(formula, ratings(), draws=50, **options)
    fit.save(tmp_path / "a.fit")
    loaded = od.load(str(tmp_path / "a.fit"))
    assert str(loaded) == str(fit)
    assert loaded.design.spec == fit.design.spec
    assert loaded.diagnose() == fit.diagnose()
    assert loaded.to_datatree().identical(fit.to_datatree())
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary(), check_exact=True)
    assert_array_equal(loaded.design.matrix.toarray(), fit.design.matrix.toarray())
    loaded.save(tmp_path / "b.fit")
    assert (tmp_path / "b.fit").read_bytes() == (tmp_path / "a.fit").read_bytes()
    assert b"example.org" not in (tmp_path / "a.fit").read_bytes()


def test_other_kinds_share_the_container(tmp_path):
    values = np.random.default_rng(0).standard_normal((3, 2, 1), np.float32)
    variables, samples = posterior({"rate/../é": values}, "Gibbs")
    samples = replace(samples, seed=2**100)
    draws = Draws(variables, samples, diagnose(variables, samples))
    write_saved(tmp_path / "f", Saved("novel", {"toys": np.int64(3)}, {"rule": np.eye(2)}, draws))
    saved = unpack_saved(tmp_path / "f", *read_archive(tmp_path / "f"))
    assert (saved.kind, saved.details, saved.draws.samples.seed) == ("novel", {"toys": 3}, 2**100)
    assert_array_equal(saved.arrays["rule"], np.eye(2))
    assert_array_equal(saved.draws.samples.values["rate/../é"], values, strict=True)
    with pytest.raises(od.DataError, match=r"newer Ordinalis.*'novel'"):
        od.load(tmp_path / "f")


def test_foreign_and_absent_files_are_named(tmp_path):
    (tmp_path / "table.csv").write_text("y,x\n1,2\n")
    (tmp_path / "empty").touch()
    np.savez(tmp_path / "arrays.npz", a=[1])
    for name in ("table.csv", "empty", "arrays.npz"):
        with pytest.raises(od.DataError, match=f"{name}' is not a result saved by Ordinalis"):
            od.load(tmp_path / name)
    with pytest.raises(od.DataError, match=r"Cannot read .*absent"):
        od.load(tmp_path / "absent")


def test_a_newer_format_asks_for_an_upgrade(good):
    with pytest.raises(od.DataError, match=r"format 99\. Upgrade"):
        od.load(edited(good, ["format"], 99))


def test_a_file_cut_short_is_called_incomplete(good, tmp_path):
    (tmp_path / "half").write_bytes(good.read_bytes()[:3000])
    with pytest.raises(od.DataError, match="damaged: it is incomplete"):
        od.load(tmp_path / "half")


@settings(max_examples=200)
@given(st.randoms(use_true_random=False))
def test_a_changed_byte_is_refused_or_harmless(good, random):
    content = bytearray(good.read_bytes())
    content[random.randrange(len(content))] ^= random.randrange(1, 256)
    path = good.with_name("flipped.fit")
    path.write_bytes(content)
    try:
        od.load(path).save(path)
    except od.DataError as error:
        assert "flipped.fit" in str(error)
    else:
        assert path.read_bytes() == good.read_bytes()


@pytest.mark.parametrize(
    ("keys", "value", "fault"),
    [
        (["details", "spec", "formula"], "y ~ arm", "priors do not match 'coef'"),
        (["details", "spec", "link"], "tobit", "link must be"),
        (["details", "notes"], [1], "out of place"),
        (["details", "scales", 0, "labels"], ["1", "2"], "scale is inconsistent"),
        (["draws", "variables", 0, "labels"], [["1|2"]], "do not match their labels"),
        (["draws", "problems"], [{"kind": "other"}], "unknown check"),
        (["draws"], {"method": "NUTS"}, "is missing"),
        (["draws"], {}, "holds no draws"),
    ],
)
def test_an_inconsistent_description_is_refused(good, keys, value, fault):
    with pytest.raises(od.DataError, match=f"damaged.*{fault}"):
        od.load(edited(good, keys, value))


def test_a_formula_in_a_file_is_not_run(good, tmp_path):
    formula = f"y ~ I(open({str(tmp_path / 'ran')!r}, 'w'))"
    with pytest.raises(od.DataError, match="damaged"):
        od.load(edited(good, ["details", "spec", "formula"], formula))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("member", "content", "fault"),
    [
        ("draws/0.npy", as_npy(np.array([{}], object)), "does not hold numbers"),
        ("draws/1.npy", None, "is missing"),
        ("data/high.npy", as_npy(np.full(30, 4)), "outside its scale"),
        ("data/count.npy", as_npy(np.full(30, -1.0)), "counts are impossible"),
        ("data/column/0.npy", as_npy(np.zeros(3, np.int8)), "is incomplete"),
    ],
    ids=["objects", "absent", "answer", "count", "column"],
)
def test_an_impossible_array_is_refused(good, member, content, fault):
    with pytest.raises(od.DataError, match=fault):
        od.load(rewritten(good, member, lambda _: content))


def test_declared_sizes_allocate_nothing(good):
    header = io.BytesIO()
    description = {"descr": "<f8", "fortran_order": False, "shape": (10**8,)}
    np.lib.format.write_array_header_1_0(header, description)
    od.load(good)
    tracemalloc.start()
    with pytest.raises(od.DataError, match="not the size that it declares"):
        od.load(rewritten(good, "draws/0.npy", lambda _: header.getvalue()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7
    with pytest.raises(od.DataError, match="compressed"):
        od.load(rewritten(good, "draws/0.npy", bytes, zipfile.ZIP_DEFLATED))
