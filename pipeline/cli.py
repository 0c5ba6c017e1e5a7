"""The command line. Each command imports what it needs, so that `--help` stays quick."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from lifecourse.commands.predict import predict
from lifecourse.startup import importing, tune_process

# Typer 0.20, which Flower needs, would print `\[default: 0]` in plain help wherever rich is installed.
typer.core.HAS_RICH = False

_INTERRUPTED = 130  # the status after Ctrl-C

app = typer.Typer(
    help="From raw health-record extracts to checked cohorts, trained models and their evaluation.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class Until(StrEnum):
    EXTRACT = "extract"
    SPLIT = "split"
    MODEL = "model"
    EVALUATION = "evaluation"


StudyFile = Annotated[Path, Argument(metavar="STUDY", help="A study.toml, or its folder.")]
UntilOption = Annotated[Until | None, Option(case_sensitive=False, help="Stop after this stage.")]


@app.command()
def demo(folder: Annotated[Path, Argument(metavar="[DIR]")] = Path("demo")) -> None:
    """Simulate three extracts, run everything, and name the report."""
    from lifecourse.commands.demo import write_demo
    from lifecourse.commands.run import run_study

    run_study(write_demo(folder))


@app.command()
def simulate(
    source: Annotated[str, Argument(help="ukb, denmark, mimic, or null for unrelated diseases.")],
    folder: Annotated[Path, Argument(metavar="DIR")],
    people: Annotated[int, Option(help="How many people.")] = 10_000,
    seed: Annotated[int, Option(help="Chooses the people.")] = 0,
    layout: Annotated[str | None, Option(help="One of the source's file layouts.")] = None,
    no_effects: Annotated[bool, Option("--no-effects", help="No disease or habit acts on another disease.")] = False,
) -> None:
    """Write a made-up extract, with its truth and a study file."""
    from lifecourse.commands.simulate import write_simulation

    write_simulation(source.lower(), folder, people, seed, layout, not no_effects)
    print(f"Simulated {people:,} people. To use them: lifecourse run {folder / 'study.toml'}")


@app.command()
def generate(
    model: Annotated[Path, Argument(help="A bundle, or a ckpt.pt of the Delphi authors.")],
    folder: Annotated[Path, Argument(metavar="DIR")],
    people: Annotated[int, Option(help="How many people.")] = 10_000,
    seed: Annotated[int, Option(help="Chooses the people.")] = 0,
    until_age: Annotated[
        int | None, Option(metavar="YEARS", help="Follow everyone to this age, not as the training people were.")
    ] = None,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
) -> None:
    """Draw a synthetic cohort from a model, and write it as an extract with a study file."""
    from lifecourse.commands.generate import write_cohort

    print(*write_cohort(model, folder, people, seed, until_age, device.lower()), sep="\n")


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="[DIR]")] = Path(),
    recipe: Annotated[
        str | None, Option(metavar="NAME", help="Start from the queries for cprd-aurum, sweden or nafld.")
    ] = None,
) -> None:
    """Write a commented study.toml, to be filled in."""
    from lifecourse.commands.init import write_recipe, write_template

    if recipe:
        path = write_recipe(folder, recipe)
        print(f"Wrote {path} and its two queries. Give it the path of your extract, then: lifecourse check {path}")
    else:
        path = write_template(folder)
        print(f"Wrote {path}. Give it the source and path of your extract, then: lifecourse check {path}")


@app.command()
def check(study: StudyFile) -> None:
    """Read headers and a sample of rows, and say what was found and what is wrong."""
    from lifecourse.commands.check import check_study

    check_study(study)


@app.command(context_settings={"allow_extra_args": True})
def run(
    context: typer.Context,
    study: StudyFile,
    until: UntilOption = None,
    select: Annotated[
        list[str] | None, Option(metavar="TABLE ...", help="Only these tables, or cohort/table, and what they need.")
    ] = None,
    accept_drift: Annotated[bool, Option("--accept-drift", help="Take today's extracts though they drift.")] = False,
    settle: Annotated[
        bool, Option("--settle", help="First wait until no file has changed for settle_seconds.")
    ] = False,
) -> None:
    """Build whatever is stale or missing."""
    with importing():
        from lifecourse.commands.run import run_study

    if context.args and not select:
        context.fail(f"Got an extra argument: {context.args[0]}. To name tables, put --select before them.")
    tables = [name for given in (*(select or ()), *context.args) for name in given.split(",") if name.strip()]
    run_study(study, until.value if until else None, tables, accept_drift=accept_drift, settle=settle)


@app.command()
def backfill(
    study: StudyFile,
    cohort: Annotated[str, Option(metavar="NAME", help="As in [cohorts.NAME] of the study file.")],
    cutoff: Annotated[list[str] | None, Option(metavar="DATE", help="As 2016-12-31. May be repeated.")] = None,
    first: Annotated[str | None, Option("--from", metavar="DATE", help="The first cut-off of a range.")] = None,
    last: Annotated[str | None, Option("--to", metavar="DATE", help="The last day of the range.")] = None,
    every_months: Annotated[int, Option(min=1, max=1200, help="The step of the range.")] = 12,
    until: UntilOption = None,
    remove: Annotated[bool, Option("--remove", help="Delete these cut-offs' tables and models instead.")] = False,
) -> None:
    """Build further cut-offs of a cohort. Later runs keep them up to date."""
    from lifecourse.commands.backfill import backfill_study, chosen_cutoffs, remove_cutoffs

    cutoffs = chosen_cutoffs(cutoff or [], first, last, every_months)
    if remove:
        remove_cutoffs(study, cohort, cutoffs)
    else:
        backfill_study(study, cohort, cutoffs, until.value if until else None)


@app.command()
def reinstate(
    study: StudyFile,
    cohort: Annotated[str, Option(metavar="NAME", help="Other cohorts of its extract follow.")],
    ids: Annotated[Path | None, Option(metavar="FILE", help="The people to bring back, one id a line.")] = None,
    everyone: Annotated[bool, Option("--all", help="Everyone who is on no list of withdrawals any more.")] = False,
) -> None:
    """Let people who had withdrawn back into a cohort."""
    from lifecourse.commands.reinstate import reinstate_people

    reinstate_people(study, cohort, ids, everyone)


@app.command()
def status(study: StudyFile, as_json: Annotated[bool, Option("--json", help="For scripts.")] = False) -> None:
    """Say of each table whether it is fresh, stale, failed or missing."""
    from lifecourse.commands.status import print_status

    print_status(study, as_json)


@app.command()
def release(
    study: StudyFile,
    model: Annotated[bool, Option("--model", help="Add the trained models, without their rare codes.")] = False,
) -> None:
    """Write protected CSV tables, a report drawn from them and a list for the output checker."""
    from lifecourse.commands.release import release_study

    release_study(study, model)


@app.command()
def report(
    releases: Annotated[list[Path], Argument(metavar="RELEASE ...", help="Folders that `release` wrote.")],
    output: Annotated[Path, Option(metavar="DIR", help="Where to write the report.")] = Path("report"),
) -> None:
    """Join releases of several enclaves in one report. Needs no study and no data."""
    from lifecourse.commands.report import report_releases

    report_releases(releases, output)


@app.command()
def ui(
    study: StudyFile,
    port: Annotated[int, Option(min=1, max=65535)] = 3000,
    definitions: Annotated[
        Path | None, Option(metavar="FILE", help="A Python file that adds your own assets to the study's.")
    ] = None,
) -> None:
    """Start the Dagster UI and its daemon, on this machine's loopback address only."""
    from lifecourse.commands.ui import serve_ui

    raise typer.Exit(serve_ui(study, port, definitions))


@app.command()
def worker(study: StudyFile) -> None:
    """Start a worker for a study whose executor is celery."""
    from lifecourse.assets.study import load_study
    from lifecourse.orchestration.executors import work

    work(load_study(study))


keys = typer.Typer(help="Make the keys of a federation of real sites.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(keys, name="keys")


@keys.command("coordinator")
def coordinator_keys(
    host: Annotated[
        list[str], Option(metavar="HOST[:PORT]", help="By which sites call this machine. May be given many times.")
    ],
    folder: Annotated[Path, Argument(metavar="[DIR]")] = Path(),
) -> None:
    """Write a TLS certificate with its key, and a commented coordinator.toml."""
    from lifecourse.commands.keys import write_coordinator_keys

    write_coordinator_keys(folder, host)


@keys.command("site")
def site_keys(
    name: Annotated[str, Option("--name", metavar="NAME", help="This site's name in the federation.")],
    folder: Annotated[Path, Argument(metavar="[STUDY]", help="The site's study.toml, or its folder.")] = Path(),
) -> None:
    """Write a site's pair of keys, beside its study file."""
    from lifecourse.commands.keys import write_site_keys

    write_site_keys(folder, name)


@app.command()
def coordinator(
    path: Annotated[Path, Argument(metavar="[DIR]", help="A coordinator.toml, or its folder.")] = Path(),
) -> None:
    """Train BEHRT across real sites. Needs no records."""
    from lifecourse.commands.coordinator import run_coordinator

    run_coordinator(path)


@app.command()
def site(
    study: StudyFile,
    coordinator: Annotated[str, Option(metavar="HOST:PORT")],
    cohort: Annotated[str | None, Option(metavar="NAME", help="If the study has several.")] = None,
    cutoff: Annotated[str | None, Option(metavar="DATE", help="If the cohort has several.")] = None,
    output: Annotated[Path | None, Option(metavar="DIR", help="By default federation/, beside the study.")] = None,
) -> None:
    """Take part in a federation with this study's records, which stay here."""
    from lifecourse.commands.site import run_site

    run_site(study, coordinator, cohort, cutoff, output)


app.command()(predict)


def main() -> None:
    tune_process()
    try:
        app(prog_name="lifecourse")
    except SystemExit as end:
        if end.code != _INTERRUPTED:
            raise
    except Exception as error:
        from lifecourse.assets.errors import is_interruption, without_values

        if not is_interruption(error):
            sys.exit(f"Error: {without_values(error, 'lifecourse')}")
    print("Interrupted.", file=sys.stderr)
    sys.exit(_INTERRUPTED)
