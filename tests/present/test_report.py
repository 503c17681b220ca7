import base64
import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from checked_fits import HOSTILE, checked, checked_kind, hostile_fit
from model_kinds import KINDS, design_of_kind, engine_values, survey

import ordinalis as od
from ordinalis.posterior import answering
from ordinalis.regression.answer_section import answer_section
from ordinalis.report.pages.report import Points, Section, Table, notebook_html, write_report

# The report is loaded in a frame as wide as a phone, and this page writes down what it finds there.
PROBE = """<!DOCTYPE html><meta charset="utf-8"><pre></pre><script>
function look(frame) {
  const page = frame.contentDocument, all = [...page.querySelectorAll("*")];
  document.querySelector("pre").textContent = JSON.stringify({
    widths: [...page.images].map(image => image.naturalWidth),
    active: all.filter(e => /^(SCRIPT|LINK|IFRAME|B)$/.test(e.tagName) || e.onerror).length,
    addresses: all.map(e => e.getAttribute("src") || e.getAttribute("href")).filter(Boolean),
    requests: frame.contentWindow.performance.getEntriesByType("resource").length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    text: page.body.textContent,
  });
}
</script><iframe width="375" onload="look(this)" srcdoc="PAGE"></iframe>"""


def words(page):
    body = re.sub(r"(?s)<(head|style)>.*?</\1>", "", page)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def report_of(fit, folder):
    fit.report(folder / "report.html")
    return (folder / "report.html").read_text("utf-8")


@pytest.fixture(scope="module")
def hostile_page(tmp_path_factory):
    return report_of(hostile_fit(), tmp_path_factory.mktemp("hostile"))


def test_the_answer_comes_first_and_agrees_with_the_fit(tmp_path):
    table = survey(300)
    table["y"] = np.minimum(table.y + (table.arm == "treated"), 5).where(table.index > 1)
    fit = od.fit("y ~ arm + (1 | judge)", table, seed=77)
    text = words(report_of(fit, tmp_path))
    mean, lower, upper, _ = 100 * fit.contrast("arm", at_least=4).iloc[0]
    ratio = fit.odds_ratios().odds_ratio.item()
    in_order = [
        "How often y is 4 or 5",
        f"{mean:.1f} percentage points more (95% interval {lower:.1f} to {upper:.1f})",
        f"arm: treated in place of control multiplies the odds of a higher answer in a typical "
        f"group by {ratio:.3g}",
        "Checks passed",
        fit.prior_sensitivity().verdict,
        fit.proportional_odds().verdict,
        "1 < 2 < 3 < 4 < 5",
        "2 dropped: y is empty",
        "StudentT(3, 0, 2.5)",
        f"Ordinalis {od.__version__} (NUTS; seed 77)",
    ]
    places = [text.index(part) for part in in_order]
    assert places == sorted(places)
    assert "FAILED" not in text
    assert "arm[T.treated]" in words(fit._repr_html_())
    assert "<img" not in fit._repr_html_()


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_has_an_answer(kind, monkeypatch):
    monkeypatch.setattr(answering, "DOUBT", 0)  # these draws are invented
    fit = checked_kind(kind)
    text = words(notebook_html([answer_section(fit._answering)]))
    assert "Overall" in text
    assert "nan" not in text
    assert text.count("On the scale of") == 2 * (kind == "scales")
    assert all(column in text for column in fit.design.spec.predictors)


def test_a_failed_fit_says_so_at_the_very_top(hostile_page):
    assert words(hostile_page).startswith("Checks FAILED")
    assert "Remedy" in words(hostile_page)
    assert words(hostile_fit()._repr_html_()).startswith("Checks FAILED")


def test_draws_that_ran_away_give_no_answer(tmp_path):
    design = design_of_kind("repeats")
    values = engine_values(design, 50)[0]
    values["coef"][0, 3] = np.inf
    text = words(report_of(checked(design, values), tmp_path))
    assert text.startswith("Checks FAILED")
    assert "The answer" not in text


def test_labels_are_text_inside_the_figures(hostile_page):
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', hostile_page)
    elements = list(ElementTree.fromstring(base64.b64decode(images[0])).iter())
    assert HOSTILE[2] in [element.text for element in elements]
    assert not any(element.tag.endswith("script") for element in elements)


def test_the_page_works_in_a_browser(hostile_page, tmp_path):
    if (browser := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("Chromium is not on the PATH")
    probe = tmp_path / "probe.html"
    probe.write_text(PROBE.replace("PAGE", html.escape(hostile_page)), "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", probe.as_uri()]
    dumped = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    found = json.loads(html.unescape(re.search(r"(?s)<pre>(.*?)</pre>", dumped)[1]))
    assert len(found["widths"]) == 5
    assert min(found["widths"]) > 500
    assert found["active"] == found["requests"] == found["overflow"] == 0
    assert all(address.startswith(("data:", "#")) for address in found["addresses"])
    assert all(label in found["text"] for label in HOSTILE[:4])
    assert "\x1b" not in found["text"]


def test_every_part_is_escaped(tmp_path):
    bad = "<x-bad>"
    table = Table(pd.DataFrame({bad: [bad, bad]}, pd.Index([bad, bad], name=bad)), bad, most=1)
    write_report(tmp_path / "page", bad, [Section(bad, [bad, table, Points([bad])], bad)])
    page = (tmp_path / "page").read_text("utf-8")
    assert bad not in page
    assert words(page).count(bad) == 11
    assert "The first 1 of 2 rows" in page


def test_a_report_that_fails_leaves_the_earlier_one(tmp_path):
    def sections():
        yield Section("First", ["text"])
        raise od.DataError("no more")

    (tmp_path / "page").write_text("earlier")
    with pytest.raises(od.DataError):
        write_report(tmp_path / "page", "Title", sections())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
    with pytest.raises(od.OrdinalisError, match="Create its folder"):
        checked_kind("plain").report(tmp_path / "absent" / "page")


def test_a_give_n_report_places_every_child(tmp_path):
    trials = od.simulate_give_n(30, seed=1).assign(parent="confidential")
    trials["child"] = trials["child"].replace("child01", HOSTILE[0])
    columns = {"child": "child", "asked": "asked", "given": "given"}
    fit = od.give_n(trials, **columns, toys=15, stage="age", seed=5)
    page = report_of(fit, tmp_path)
    text = words(page)
    for child, count, *chances, stage, conventional, differs, fits in fit.table.to_numpy():
        shown = " ".join(f"{chance:.2f}" for chance in chances)
        assert f"{child} {count} {shown} {stage} {'*' * differs}{conventional} {fits}" in text
    assert "age goes with a later stage" in text
    assert "seed 5" in text
    assert "confidential" not in page
    assert "<script" not in page + fit._repr_html_()
    assert "The first 20 of 30 rows" in fit._repr_html_()
