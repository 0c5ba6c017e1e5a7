"""Who was studied, and who and what was dropped on the way."""

import polars as pl

from lifecourse.assets.report.parts import Axis, Figure, Headline, Layer, Panel, Section, Table, Topic
from lifecourse.assets.report.sections.characteristics import characteristics_table
from lifecourse.assets.report.summaries import first_row
from lifecourse.assets.report.view import View
from lifecourse.assets.report.wording import MISSING, count, counted, decimal, index_words, share, with_interval

NOTHING = "nothing dropped"


def people(view: View) -> Section:
    section = Section(
        "people",
        "The people",
        "Every person and row that was read is either kept, or dropped for one reason.",
        view.notes("splits", "follow_up", "sequences"),
    )
    splits = view.table("population").sort("split")
    everyone = first_row(splits, split="all")
    if everyone.get("n_people"):
        section.find(Topic.WHO, _finding(view, everyone))
        if view.has_index:
            section.find(Topic.WHO, _index_finding(view))
        section.headlines.append(Headline(count(everyone["n_people"]), "people", _split_words(splits)))
    extract = View(view.results, view.cohort, None).table("attrition")
    at_cutoff = view.table("cutoff_attrition")
    steps = pl.concat(
        rows.sort("step_number", "count", "reason", descending=[False, True, False], nulls_last=True)
        for rows in (extract, at_cutoff)
    )
    section.add(_flow(view, steps, splits), characteristics_table(view), _follow_up(view, splits), _every_step(steps))
    if not section.blocks:
        section.notes = view.why_empty("population")
    return section


def _finding(view: View, everyone: dict) -> str:
    text = counted(everyone["n_people"], "person", "people")
    if everyone["n_female"] is not None:
        text += f" ({share(everyone['n_female'], everyone['n_people'], 0)} women)"
    events = [
        counted(everyone[column], *words)
        for column, words in (("n_diagnoses", ("first diagnosis", "first diagnoses")), ("n_deaths", ("death",)))
        if everyone[column] is not None
    ]
    until = f"by the cut-off, {view.day}" if view.day else "in all"
    text += f" had {' and '.join(events)} {until}." if events else " were studied."
    if (age := everyone["exit_age_years_median"]) is not None:
        text += f" Their median age when last seen was {age:.0f}."
    return text


def _index_finding(view: View) -> str:
    n_tested = first_row(view.table("characteristics"), split="validation").get("n_people")
    tested = f"the {n_tested:,} validation people who have one" if n_tested else "the validation people"
    return f"Risks are predicted from an index date, {index_words(view.settings('cohort')['index'])}, for {tested}."


def _split_words(splits: pl.DataFrame) -> str:
    n = first_row(splits, split="validation").get("n_people")
    return f"{n:,} for validation" if n else ""


def _reasons(step: pl.DataFrame) -> list[str]:
    return [
        reason + ("" if n is None else f": {n:,}") + (f" ({share(n, n_in)})" if n and n_in else "")
        for reason, n, n_in in step.select("reason", "count", "n_in").rows()
        if reason != NOTHING
    ]


def _flow(view: View, steps: pl.DataFrame, splits: pl.DataFrame) -> Figure:
    """The flow diagram of people. How a source's rows became people is shown only in the attrition table."""
    names = {"people": "In the cohort", "splits": f"Entered by {view.day}" if view.day else "Studied"}
    boxes: list[tuple[str, int | None, str, bool]] = []
    for step in steps.filter(pl.col("step").is_in(["raw_people", *names]), unit="people").partition_by("step"):
        first = step.row(0, named=True)
        if not boxes:
            boxes.append(("In the extract", first["n_in"], "", False))
        elif first["n_in"] != boxes[-1][1]:
            boxes.append(("Read", first["n_in"], "", False))
        left_out = "\n".join(_reasons(step.filter(pl.col("count").ne_missing(0))))
        if first["step"] == "people" and first["n_in"] == first["n_out"] and boxes[-1][0] == "Read":
            boxes[-1] = (names["people"], *boxes[-1][1:])
        elif first["step"] == "people" or first["n_in"] != first["n_out"]:
            boxes.append((names.get(first["step"], "Read"), first["n_out"], left_out, False))
    if boxes:
        boxes += [
            (split.capitalize(), n, "", True) for split, n in splits["split", "n_people"].rows() if split != "all"
        ]
    schema = {"stage": pl.String, "n_people": pl.Int64, "left_out": pl.String, "is_split": pl.Boolean}
    panel = Panel(Axis(), Axis(), [Layer("flow", "n_people", "stage")])
    caption = "Beside each line are those who were left out, by reason."
    return Figure("flow", "From the extract to the study", caption, pl.DataFrame(boxes, schema, orient="row"), [panel])


def _follow_up(view: View, splits: pl.DataFrame) -> Table:
    def quartiles(split: dict, name: str, places: int) -> str:
        return with_interval(split[f"{name}_median"], split[f"{name}_q25"], split[f"{name}_q75"], places)

    cells = [
        {
            "People": count(split["n_people"]),
            "Women": share(split["n_female"], split["n_people"]),
            "Age at entry, median (quartiles)": quartiles(split, "entry_age_years", view.age_places),
            "Age when last seen, median (quartiles)": quartiles(split, "exit_age_years", view.age_places),
            "Person-years since entry": decimal(split["person_years"], 0),
            "First diagnoses": count(split["n_diagnoses"]),
            "First diagnoses each, median (quartiles)": quartiles(split, "diagnoses", 0),
            "Deaths": count(split["n_deaths"]),
        }
        for split in splits.to_dicts()
    ]
    rows = [[name, *(split[name] for split in cells)] for name in (cells[0] if cells else ())]
    caption = "Everyone's follow-up" + (", up to the cut-off" if view.day else "")
    header = ["", *(split.capitalize() for split in splits["split"])]
    return Table(caption, header, [row for row in rows if set(row[1:]) != {MISSING}])


def _every_step(steps: pl.DataFrame) -> Table:
    rows = []
    for step in steps.partition_by("step", "step_number"):
        first = step.row(0, named=True)
        counts = (count(first["n_in"]), count(first["n_out"]))
        rows.append([first["step"], first["unit"] or "", "\n".join(_reasons(step)), *counts])
    header = ["Step", "Unit", "Dropped", "In", "Kept"]
    return Table("Every step, from the extract to the models' input", header, rows, text_columns=3, folded=True)
