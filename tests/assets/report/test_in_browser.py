"""One report in one Chromium at laptop width, with the network blocked. Its names are markup and formulas."""

import csv
import re
from xml.etree import ElementTree

import polars as pl
import pypdfium2
import pytest
from made_up_results import OTHER_CODE, made_up_results
from playwright.sync_api import expect, sync_playwright

from lifecourse.assets.codes.names import disease_name
from lifecourse.assets.report.page import write_report

OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
COHORT = '<a href="#x">c</a></script><b>'
OUTCOME = "=1+1 <i>&amp;</i> $a_$"
EARLIER, LATEST = "2019-01-01", "2020-01-01"
PATIENCE_MS = 120_000
MARKS = ".scatterlayer .point, .scatterlayer .js-line, .barlayer .point, .boxlayer .box, .heatmaplayer image"


@pytest.fixture(scope="module")
def results():
    """J44 has no results at the earlier cut-off."""
    results = made_up_results(8, (EARLIER, LATEST), COHORT, OUTCOME, more_codes=("C50", "I21", "J44", OTHER_CODE))
    for name, column in (("auc", "code"), ("longitudinal", "outcome")):
        results.tables[name] = results.tables[name].remove(pl.col(column) == "J44", cutoff=EARLIER)
    return results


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
    assert faults == []


def wait_for_figures(page):
    expect(page.locator("figure:not([data-state=drawn])")).to_have_count(0, timeout=PATIENCE_MS)


def section(page, name):
    return page.locator(f'section[id$=".{name}"]')


def words_of(text):
    """A line may end within a word."""
    return "".join(text.split())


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
        *("flow", "across-cutoffs", "outcomes", "calibration-1-year", "cumulative-incidence", "record-effects"),
    }
    assert page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")


def test_no_text_of_a_figure_is_cut_or_runs_into_a_title(page):
    faults = page.evaluate("""() => [...document.querySelectorAll(".js-plotly-plot")].flatMap((plot) => {
        const box = (part) => part.getBoundingClientRect();
        const texts = [...plot.querySelectorAll("svg text")].filter((text) => box(text).width);
        const isInside = (a, b) => a.left > b.left - 1 && a.right < b.right + 1 && a.top > b.top - 1
            && a.bottom < b.bottom + 1;
        const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom - 2 && b.top < a.bottom - 2;
        const notes = texts.filter((text) => text.closest(".annotation, .legend"));
        return [
            ...texts.filter((text) => !isInside(box(text), box(plot.querySelector(".svg-container")))),
            ...notes.filter((note) => note.textContent.includes("…")),
            ...notes.filter((note) => texts.some((other) => other !== note && meet(box(note), box(other)))),
        ].map((text) => `${plot.closest("figure").dataset.name}: ${text.textContent}`);
    })""")
    assert faults == []
    titles = section(page, "incidence").locator("figure[data-name=incidence] .annotation").all_text_contents()
    assert any(len(title) > 45 and words_of(title) == words_of(disease_name(title[:3])) for title in titles)


def test_printing_cuts_nothing_off(page):
    wanted = page.evaluate("""() => [
        ...document.querySelectorAll("main :is(h3, th, td:last-child, .document p), figure:not(.empty) figcaption"),
        ...document.querySelectorAll("figure svg text"),
    ].map((part) => part.textContent)""")
    sheets = list(pypdfium2.PdfDocument(page.pdf(format="A4")))
    texts = []
    for sheet in sheets:
        # Only what lies within the paper's side margins, of 12 mm or 34 points.
        text = words_of(sheet.get_textpage().get_text_bounded(left=32, right=sheet.get_width() - 32))
        assert "SIMULATEDDATA" in words_of(sheet.get_textpage().get_text_bounded(bottom=sheet.get_height() - 45))
        texts.append(text.replace("SIMULATEDDATA", "", 1))
    printed = "".join(texts)
    assert printed.count("SIMULATEDDATA") >= page.locator("figure:not(.empty)").count() > 35
    # A paragraph may be broken over two pages, so it is known by its end.
    assert [text for text in set(wanted) if words_of(text)[-40:] not in printed] == []
    assert page.locator("details[open]").count() == 0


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
    drawn = diseases.locator("figure[data-name=auc] .plot").evaluate("(plot) => plot.data[0].y")
    aucs = results.tables["auc"].filter(cutoff=LATEST, code="A06", model="delphi", sex="both").sort("gap_months")
    assert drawn == pytest.approx(aucs["auc"].to_list(), abs=1e-4)
    wanted = {"breast cancer": ["C50"], "COPD": ["J44"], "Heart attack": ["I21", OTHER_CODE], "5705": [OTHER_CODE]}
    for typed, codes in wanted.items():
        search.fill(typed)
        assert sorted(row.get_attribute("data-code") for row in rows.all()) == codes
        expect(diseases.locator(".diseases h4")).to_have_text(re.compile("|".join(codes)))
    expect(rows).to_contain_text(f"Acute myocardial infarction ({OTHER_CODE})")

    search.fill("no such thing")
    expect(diseases.get_by_text("No disease here has that name or code")).to_be_visible()
    expect(diseases.locator("figure:visible, .diseases h4:visible")).to_have_count(0)
    search.fill("")


def test_a_named_outcome_has_a_view_of_its_own(page):
    diseases = section(page, "diseases")
    diseases.get_by_role("button", name=OUTCOME).click()
    wait_for_figures(page)
    expect(diseases.locator(".definition")).to_contain_text("I20-I25")
    expect(diseases.locator("figure[data-name=forecasts]")).to_be_visible()
    expect(diseases.locator(".nothing:visible")).to_have_count(0)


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
    page.go_back()
    expect(point).to_be_in_viewport()
    expect(diseases.locator(".diseases h4")).to_have_text("A00 Cholera")
    diseases.get_by_role("searchbox").fill("")


def test_a_saved_figure_can_be_read_without_the_page(page):
    figure = section(page, "longitudinal").locator("figure[data-name=net-benefit]")
    drawing = ElementTree.fromstring(saved(page, figure, "Save SVG"))
    texts = ["".join(text.itertext()) for text in drawing.findall(".//{*}text")]
    assert texts[0] == drawing.find("{*}title").text == "Net benefit"
    assert {"Delphi", "Age and sex", "Acting on everyone"} <= set(texts)
    assert figure.locator("figcaption").text_content() in " ".join(texts)
    assert texts[-1].startswith("Counts are not rounded")
    assert float(drawing.findall("{*}text")[-1].get("y")) < float(drawing.get("height"))


def test_names_stay_text_in_the_page_the_svg_and_the_csv(page, results):
    figure = section(page, "longitudinal").locator("figure[data-name=calibration]")
    figure.get_by_label("People").select_option("validation")
    expect(page.locator("h2").first).to_contain_text(COHORT)
    expect(figure.locator(".annotation", has_text=f"{COHORT} · cut-off {LATEST}")).to_contain_text("validation")
    assert page.locator("main b, main i, svg a").count() == 0

    texts = "".join(ElementTree.fromstring(saved(page, figure, "Save SVG")).itertext())
    assert "SIMULATED DATA" in texts
    assert words_of(OUTCOME) in words_of(texts)

    rows = list(csv.DictReader(saved(page, figure, "Save CSV").splitlines()))
    assert {(row["cohort"], row["code"], row["label"]) for row in rows} == {(COHORT, f"'{OUTCOME}", "simulated data")}
    deciles = results.tables["calibration_deciles"].filter(cutoff=LATEST, outcome=OUTCOME, population="validation")
    assert [float(row["observed_risk"]) for row in rows] == pytest.approx(deciles["observed_risk"].to_list(), abs=1e-4)

    named = page.locator(".findings .table")
    assert f"'{OUTCOME}" in {row["Outcome"] for row in csv.DictReader(saved(page, named, "Save CSV").splitlines())}


def test_the_chosen_disease_outlasts_another_cutoff_and_leaving_the_page(page, results):
    diseases = section(page, "diseases")
    diseases.get_by_role("button", name=re.compile("^J44")).click()
    page.get_by_label("Cut-off").first.select_option(EARLIER)
    people = results.tables["population"].filter(cutoff=EARLIER, split="all")["n_people"].item()
    expect(page.locator(".headlines strong").first).to_have_text(str(people))
    expect(diseases.locator(".diseases h4")).to_contain_text("J44")
    expect(diseases.locator(".definition")).to_have_text("It has no results at this cut-off.")
    expect(diseases.locator("figure:visible")).to_have_count(0)

    diseases.get_by_role("button", name=re.compile("^I21")).click()
    page.goto("about:blank")
    page.go_back()
    expect(diseases.locator(".diseases h4")).to_contain_text("I21")
    footer = diseases.locator("figure svg text", has_text=f"cut-off {EARLIER} · I21").first
    expect(footer).to_be_attached(timeout=PATIENCE_MS)
