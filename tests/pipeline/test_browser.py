"""`dagster dev` with workspace.yaml, driven in a real browser."""

import re
import shutil
import sys
from datetime import date
from pathlib import Path

from commands import free_port, history, is_listening, running, succeed, wait_for
from playwright.sync_api import expect, sync_playwright
from studies import events_study, random_population, table, write_csv

OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
PATIENCE_MS = 120_000


def test_materialise_an_asset_rerun_a_partition_and_see_a_failed_check(tmp_path, program):
    people, events = random_population(60)
    study = events_study(tmp_path, people, events, {"cutoffs": [date(2018, 1, 1)]}, refresh={"sensor": False})
    succeed("run", study, "--select", "sequences")
    output, port = tmp_path / "out", free_port()
    site, workspace = f"http://127.0.0.1:{port}", Path(__file__).parents[2] / "workspace.yaml"
    command = (sys.executable, "-m", "dagster", "dev", "--workspace", workspace, "--port", port)
    environment = {"DAGSTER_HOME": str(output / ".dagster"), "LIFECOURSE_STUDY": str(study)}
    expect.set_options(timeout=PATIENCE_MS)

    with (
        running(*command, log=tmp_path / "ui.log", cwd=tmp_path, **environment),
        history(output) as instance,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=program("chromium", "chromium-browser"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1500, "height": 950})
        page.set_default_timeout(PATIENCE_MS)
        page.route(lambda url: not url.startswith(site), lambda route: route.abort())
        wait_for(lambda: is_listening(port))

        def materialise(path, *then):
            """Press the buttons, leave the page while the run is under way, and say how it ended."""
            earlier = len(instance.get_runs())
            page.goto(f"{site}/assets/c/{path}")
            for button in (r"Materialize(…)?$", *then):
                page.get_by_role("button", name=re.compile(button)).first.click()
            wait_for(lambda: page.wait_for_timeout(50) or len(instance.get_runs()) > earlier)
            page.goto("about:blank")
            wait_for(lambda: instance.get_runs()[0].is_finished)
            return instance.get_runs()[0].status.name

        page.goto(f"{site}/runs")
        expect(page.get_by_text("Success").first).to_be_visible()

        assert materialise("first_occurrences") == "SUCCESS"
        page.goto(f"{site}/assets/c/first_occurrences")
        expect(page.get_by_text("Earliest date of the code")).to_be_visible()
        expect(page.get_by_text(str(table(study, "first_occurrences").height), exact=True).first).to_be_visible()

        sequences = table(study, "sequences")
        shutil.rmtree(output / "c" / "sequences")
        assert materialise("sequences?view=partitions&partition=2018-01-01", "Launch 1 run") == "SUCCESS"
        assert sorted(table(study, "sequences").rows()) == sorted(sequences.rows())

        write_csv(tmp_path / "extract" / "events.csv", [{**event, "code": "?"} for event in events])
        assert materialise("diagnoses") == "FAILURE"
        page.goto(f"{site}/assets/c/diagnoses?view=checks")
        expect(page.get_by_text("Failed", exact=True).first).to_be_visible()
        expect(page.get_by_text("rows with invalid code").first).to_be_visible()
        browser.close()
