"""The HTML report in headless Chromium."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from ansible_collections.clusterproof.hpc.plugins.plugin_utils.report import html
from tests.unit.reports import HOSTILE, SHOWN, built, failing, hostile, large, measuring

OFFLINE = ("gpu", "quic", "background-networking", "component-update", "sync")


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not driver:
        pytest.skip("this needs chromium and chromedriver; `tools/setup browser` installs them")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in ("headless", "no-first-run", "window-size=1280,1000", *(f"disable-{name}" for name in OFFLINE)):
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    def load(report):
        (tmp_path / "report.html").write_text(html.render(report), encoding="utf-8")
        browser.get((tmp_path / "report.html").as_uri())
        return lambda selector: browser.find_elements(By.CSS_SELECTOR, selector)

    yield load
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_a_passing_run_has_its_map_and_its_load_chart(show, lab):
    report = built(lab)

    find = show(report)

    assert find("h1")[0].text.startswith("✓ PASS")
    assert {row.text for row in find("#map tbody th")} == {"ctl", "node1", "node2"}
    assert len(find("#load rect")) == sum(range(1, 13)) + 6, "each size up to 12, and 6 twice"


def test_a_cell_leads_to_the_evidence_the_fix_and_the_picture(show, lab):
    find = show(failing(lab))
    find("#f0 summary")[0].click()
    assert "Fix:" not in find("#f0")[0].text

    cell = find("#map a[title='binding.cores: fail']")[0]
    cell.click()

    assert cell.text == "✕"
    assert all(part in find(":target")[0].text for part in ("gres.conf:2 Cores=8-15", "Fix: In gres.conf on node2"))
    assert find(":target .socket:first-child .gpu.wrong")[0].text == "/dev/nvidia0\n✕ gres.conf: socket 1"


def test_5000_nodes_and_the_filters(show, lab):
    find = show(large(lab))
    assert (len(find("#fleet i")), len(find("#fleet .fail")), len(find("#map tbody tr"))) == (5000, 500, 100)

    find("#node")[0].send_keys("gpu4991")
    assert [row.text for row in find("#map tbody th")] == ["gpu4991"]
    find("input[value=pass]")[0].click()
    assert len(find(".finding:not([hidden])")) == 1
    find("#text")[0].send_keys("no such words")
    assert find(".finding:not([hidden])") == []


def test_text_from_a_cluster_is_text_and_drift_stands_side_by_side(show, browser, lab):
    find = show(hostile(lab))

    assert browser.title.startswith(f"FAIL: cluster {SHOWN}")
    assert f"drained ({SHOWN})" in find("body")[0].text
    assert [find(tag)[0].text for tag in ("del", "ins")] == [SHOWN, "b"]
    assert "</script>n" in [row.text for row in find("#map tbody th")]
    assert len(find("script")) == 2


def test_a_findings_details_have_its_measurements(show, lab):
    find = show(measuring(lab, ("copy", 12.5, "GB/s", "node1"), ("copy", 3, "GB/s", "node2"), (HOSTILE, 2, "s")))

    assert [line.get_property("textContent") for line in find(".finding .metrics li")] == [
        "copy: 2 values, from 3 GB/s on node2 to 12.5 GB/s on node1",
        f"{SHOWN}: 2 s",
    ]


def test_on_paper_every_failure_is_open_and_there_is_a_place_to_sign(show, browser, lab):
    find = show(failing(lab))

    browser.execute_script("dispatchEvent(new Event('beforeprint'))")
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    try:
        assert find(".finding[data-status=fail]:not([open])") == []
        assert (find("footer")[0].is_displayed(), find("#filters")[0].is_displayed()) == (True, False)
    finally:
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
