"""The sections on who was studied, and on who and what was dropped on the way."""

from collections.abc import Sequence

from lifecourse.assets.report.parts import Section, Table, count, counted
from lifecourse.assets.report.stored import Stored
from lifecourse.assets.steps import cutoff_date
from lifecourse.models.histories import DAYS_PER_YEAR
from lifecourse.sql import query


def population(stored: Stored) -> Section:
    splits = stored.select(query("report/population")).to_dicts()
    for s in splits:
        s |= {n: s[f"n_{n}"] for n in ("people", "deaths", "diagnoses")}
        s["female_share"] = s["n_female"] / s["people"]
        ends = ("q25", "median", "q75")
        s |= {f"{n}_age_days": [s[f"{n}_age_years_{q}"] * DAYS_PER_YEAR for q in ends] for n in ("entry", "exit")}
        s["diagnoses_each"] = [s[f"diagnoses_{q}"] for q in ends]
    everyone = splits[0]
    until = "by the cut-off" if cutoff_date(stored.cutoff) else "in all"
    finding = (
        f"{counted(everyone['people'], 'person', 'people')} ({everyone['female_share']:.0%} women) had "
        f"{count(everyone['diagnoses'])} first diagnoses and {counted(int(everyone['deaths']), 'death')} {until}."
    )
    lines = {
        "People": lambda split: count(split["people"]),
        "Women": lambda split: f"{split['female_share']:.1%}",
        "Age at entry, median (quartiles)": lambda split: _quartiles(split["entry_age_days"], DAYS_PER_YEAR, 1),
        "Age when last seen, median (quartiles)": lambda split: _quartiles(split["exit_age_days"], DAYS_PER_YEAR, 1),
        "Person-years since entry": lambda split: count(split["person_years"]),
        "First diagnoses": lambda split: count(split["diagnoses"]),
        "First diagnoses each, median (quartiles)": lambda split: _quartiles(split["diagnoses_each"], 1, 0),
        "Deaths": lambda split: count(split["deaths"]),
    }
    table = Table(
        "The people, as known at the cut-off" if cutoff_date(stored.cutoff) else "The people",
        ["", *(split["split"].capitalize() for split in splits)],
        [[name, *map(cell, splits)] for name, cell in lines.items()],
    )
    blocks = [table, _flow(stored, "cutoff_attrition", "From the cohort to the models' input")]
    return Section("Who was studied", findings=[finding], notes=stored.notes("splits", "sequences"), blocks=[*blocks])


def cohort_flow(stored: Stored) -> Section:
    return Section(
        "Cohort flow",
        "Every person and row that was read is either kept or dropped for one reason.",
        blocks=[_flow(stored, "attrition", "From the extract to the cohort")],
    )


def _flow(stored: Stored, table: str, caption: str) -> Table:
    attrition = stored.read(table).sort("step_number", "count", "reason", descending=[False, True, False])
    rows = []
    for step in attrition.partition_by("step_number"):
        first = step.row(0, named=True)
        reasons = [
            f"{reason}: {n:,}" + (f" ({n / first['n_in']:.1%})" if n else "")
            for reason, n in step.select("reason", "count").rows()
            if reason != "nothing dropped"
        ]
        counts = (first["n_in"], first["n_in"] - first["n_out"], first["n_out"])
        rows.append([first["step"], first["unit"], "\n".join(reasons), *map(count, counts)])
    return Table(caption, ["Step", "Unit", "Reasons for dropping", "In", "Dropped", "Kept"], rows, text_columns=3)


def _quartiles(values: Sequence[float], unit: float, places: int) -> str:
    low, median, high = (f"{value / unit:.{places}f}" for value in values)
    return f"{median} ({low}\N{EN DASH}{high})"
