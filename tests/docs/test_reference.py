"""What the manual says can be typed, held against the program."""

import re
import tomllib

import duckdb
import typer
from manual import PAGES, ROOT, blocks, commands_in
from studies import write_csv

from lifecourse.assets.engine.dictionary import suites_by_topic
from lifecourse.assets.engine.rows import rows_table
from lifecourse.assets.settings.base import Settings
from lifecourse.assets.study import Study
from lifecourse.cli import app


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8"))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def test_links_lead_somewhere_and_the_readme_to_every_page():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken
    assert not set(PAGES[1:]) - {target for target, _ in links(PAGES[0])}


def commands(group, prefix=""):
    found = {}
    for name, command in group.commands.items():
        found |= commands(command, f"{name} ") if hasattr(command, "commands") else {prefix + name: command}
    return found


def test_every_command_line_is_one_that_the_program_takes():
    known = commands(typer.main.get_command(app))
    lines = [words for page in PAGES for words in commands_in(page.read_text(encoding="utf-8"))]
    assert len(lines) > 20
    for words in lines:
        n_words = 1 if words[0] in known else 2
        known[" ".join(words[:n_words])].make_context("lifecourse", words[n_words:])


def test_the_page_of_commands_has_each_command_and_flag_and_no_other():
    text = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `([a-z ]+?)(?: [A-Z\[][^`]*)?` \|(.*\|.*\|)$", text, re.MULTILINE)
    assert {name: set(re.findall(r"`(--[a-z-]+)", rest)) for name, rest in rows} == {
        name: {flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")}
        for name, command in commands(typer.main.get_command(app)).items()
    }


def test_every_study_file_is_valid(tmp_path):
    write_csv(tmp_path / "lists/asthma.csv", [["J45"]])
    examples = [tomllib.loads(text) for page in PAGES for language, text in blocks(page) if language == "toml"]
    assert len(examples) > 15
    for example in examples:
        cohorts = example.get("cohorts", {"ukb": {}})
        cohorts = {name: {"source": "ukb", "path": "extract", **given} for name, given in cohorts.items()}
        Study.model_validate({**example, "cohorts": cohorts}, context={"folder": tmp_path})


def test_every_setting_is_documented():
    def sections(kind):
        return [kind, *(section for child in kind.__subclasses__() for section in sections(child))]

    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    names = {name for section in sections(Settings) for name in section.model_fields}
    assert not {name for name in names if not re.search(rf"[`.\[]{name}[`.\]]|\b{name} = ", text)}


def test_every_query_runs_on_the_tables_as_declared():
    queries = [text for page in PAGES for language, text in blocks(page) if language == "sql"]
    queries = [text for text in queries if not re.match(r"-- \S+\.sql\n", text)]  # test_walkthroughs.py runs those
    assert len(queries) > 3
    with duckdb.connect() as db:
        db.execute("CREATE SCHEMA ukb")
        for suite in (suite for suites in suites_by_topic().values() for suite in suites):
            db.register("no_rows", rows_table(suite))
            db.execute(f"CREATE OR REPLACE TABLE ukb.{suite.table} AS FROM no_rows")
        for query in queries:
            db.execute(query)
