"""The report in Chromium at laptop width, with the network blocked. Its names are markup and formulas."""

import csv
from xml.etree import ElementTree

import polars as pl
import pytest
from made_up_results import made_up_results
from playwright.sync_api import expect, sync_playwright

from lifecourse.assets.report.page import write_report

OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
COHORT = '<a href="#x">c</a></script><b>'
OUTCOME = "=1+1 <i>&amp;</i> $a_$"
EARLIER, LATEST = "2019-01-01", "2020-01-01"
PATIENCE_MS = 60_000
MARKS = ".scatterlayer .point, .scatterlayer .js-line, .barlayer .point, .boxlayer .box, .heatmaplayer image"


@pytest.fixture(scope="module")
def results():
    return made_up_results(12, (EARLIER, LATEST), COHORT, OUTCOME)


@pytest.fixture(scope="module")
def opened(results, tmp_path_factory, program):
    folder = tmp_path_factory.mktemp("report")
    write_report(results, folder)
    address, faults = (folder / "index.html").as_uri(), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium", "chromium-browser"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True)
        page.set_default_timeout(PATIENCE_MS)
        page.on("request", lambda request: request.url == address or faults.append(request.url))
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.goto(address)
        yield page, faults
        browser.close()


@pytest.fixture
def page(opened):
    """Whatever a test does, the page asks for nothing and logs nothing."""
    page, faults = opened
    wait_for_figures(page)
    yield page
    wait_for_figures(page)
    assert faults == []


def wait_for_figures(page):
    expect(page.locator("figure:not([data-state=drawn])")).to_have_count(0, timeout=PATIENCE_MS)


def section(page, name):
    return page.locator(f'section[id$=".{name}"]')


def saved(page, block, button):
    with page.expect_download() as download:
        block.get_by_role("button", name=button).first.click()
    return download.value.path().read_text(encoding="utf-8-sig")


def test_every_figure_is_drawn_and_labelled_within_the_window(page):
    figures = page.eval_on_selector_all(
        "figure",
        """(all, marks) => all.map((figure) => [
            figure.dataset.name,
            figure.querySelectorAll(marks).length > 0,
            [...figure.querySelectorAll("svg text")].some((text) => text.textContent === "SIMULATED DATA"),
        ])""",
        MARKS,
    )
    assert [figure for figure in figures if not all(figure)] == []
    assert {name for name, *_ in figures} >= {
        *("incidence", "auc-by-chapter", "auc-by-gap", "auc-by-subgroup", "calibration", "net-benefit", "comparison"),
        *("recruitment", "internal-external", "disease-map", "effects", "generated-incidence", "next-visit"),
        *("flow", "across-cutoffs"),
    }
    assert page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")


def test_numbers_that_are_categories_stand_under_their_own_marks(page):
    plot = page.locator("figure[data-name=next-visit]")
    expect(plot.locator(".xtick text")).to_have_text(["1", "3"])
    left, right = (tick.bounding_box()["x"] for tick in plot.locator(".xtick text").all())
    assert right - left > 100


def test_searching_finds_a_disease_and_shows_it(page, results):
    diseases = section(page, "diseases")
    search, rows = diseases.get_by_role("searchbox"), diseases.locator("tbody tr")
    expect(rows).to_have_count(13)
    for typed in ("FEVERS typhoid", "a01.0"):
        search.fill(typed)
        expect(rows).to_have_count(1)
        expect(rows).to_contain_text("A01 Typhoid and paratyphoid fevers")
    search.fill("amebiasis")
    wait_for_figures(page)
    expect(diseases.locator(".diseases h4")).to_have_text("A06 Amoebiasis")
    drawn = diseases.locator("figure .plot").first.evaluate("(plot) => plot.data[0].y")
    aucs = results.tables["auc"].filter(cutoff=LATEST, code="A06", model="delphi", sex="both").sort("gap_months")
    assert drawn == pytest.approx(aucs["auc"].to_list(), abs=1e-4)
    search.fill("no such thing")
    expect(diseases.get_by_text("No disease has that name or code")).to_be_visible()
    search.fill("")


def test_the_table_of_diseases_sorts_and_a_point_leads_to_its_disease(page, results):
    aucs = results.tables["auc"].filter(cutoff=LATEST, model="delphi", sex="both", gap_months=0)
    diseases = section(page, "diseases")
    diseases.get_by_role("button", name="AUC", exact=True).click()
    expect(diseases.locator("tbody tr").first).to_have_attribute("data-code", aucs.sort("auc")["code"][-1])

    point = section(page, "auc").locator("figure .subplot.x2y2 .point").first
    point.hover(force=True)
    expect(section(page, "auc").locator(".hovertext")).to_contain_text("A00 Cholera")
    point.click(force=True)
    expect(diseases.locator(".diseases h4")).to_have_text("A00 Cholera")
    expect(diseases.get_by_role("searchbox")).to_be_in_viewport()


def test_names_stay_text_in_the_page_the_svg_and_the_csv(page, results):
    figure = section(page, "longitudinal").locator("figure[data-name=calibration]")
    figure.get_by_label("People").select_option("validation")
    expect(page.locator("h2").first).to_contain_text(COHORT)
    expect(figure.locator(".annotation", has_text=f"{COHORT} · cut-off {LATEST}")).to_contain_text("validation")
    assert page.locator("main b, main i, svg a").count() == 0

    texts = "".join(ElementTree.fromstring(saved(page, figure, "Save SVG")).itertext())
    assert "SIMULATED DATA" in texts
    assert OUTCOME.replace(" ", "") in texts.replace(" ", "")  # a line may end within it

    rows = list(csv.DictReader(saved(page, figure, "Save CSV").splitlines()))
    assert {(row["cohort"], row["code"], row["label"]) for row in rows} == {(COHORT, f"'{OUTCOME}", "simulated data")}
    deciles = results.tables["calibration_deciles"].filter(cutoff=LATEST, outcome=OUTCOME, population="validation")
    assert [float(row["observed_risk"]) for row in rows] == pytest.approx(deciles["observed_risk"].to_list(), abs=1e-4)

    named = section(page, "longitudinal").locator(".table", has_text="Death and named outcomes")
    assert f"'{OUTCOME}" in {row["Outcome"] for row in csv.DictReader(saved(page, named, "Save CSV").splitlines())}


def test_another_cutoff_takes_the_place_of_the_first(page, results):
    for day in (EARLIER, LATEST):
        page.get_by_label("Cut-off").first.select_option(day)
        people = results.tables["population"].filter(pl.col("cutoff") == day, split="all")["n_people"].item()
        expect(page.locator(".headlines strong").first).to_have_text(str(people))
        expect(section(page, "auc").locator("svg text", has_text=f"cut-off {day}").first).to_be_attached(
            timeout=PATIENCE_MS
        )
