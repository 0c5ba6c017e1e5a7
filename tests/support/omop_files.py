"""Rows of the OMOP Common Data Model, in its own column names."""

from studies import write_csv, write_study

SEXES = {"female": 8532, "male": 8507}
_TABLES = {
    "condition": ("condition_occurrence", "condition_start_date"),
    "drug": ("drug_exposure", "drug_exposure_start_date"),
    "procedure": ("procedure_occurrence", "procedure_date"),
    "measurement": ("measurement", "measurement_date"),
    "observation": ("observation", "observation_date"),
}


class Cdm:
    def __init__(self):
        self.tables = {}

    def add(self, table, **row):
        self.tables.setdefault(table, []).append(row)

    def person(self, id, born, *periods, sex="female", **more):
        """`born` is the year, the month and the day, or as many as are known."""
        birth = dict(zip(("year_of_birth", "month_of_birth", "day_of_birth"), born, strict=False))
        self.add("person", person_id=id, gender_concept_id=SEXES.get(sex, 0), **birth, **more)
        for start, end in periods:
            self.add(
                "observation_period", person_id=id, observation_period_start_date=start, observation_period_end_date=end
            )

    def visit(self, id, person, start, end, concept=9202, **more):
        dates = {"visit_start_date": start, "visit_end_date": end}
        self.add(
            "visit_occurrence", visit_occurrence_id=id, person_id=person, visit_concept_id=concept, **dates, **more
        )

    def record(self, domain, person, day, concept=0, value=None, source=0, **more):
        table, date_column = _TABLES[domain]
        coding = {"concept_id": concept, "source_value": value, "source_concept_id": source}
        self.add(
            table, person_id=person, **{date_column: day}, **{f"{domain}_{k}": v for k, v in coding.items()}, **more
        )

    def concept(self, id, vocabulary, code, name="A name", domain="Condition", concept_class="Any"):
        about = {"concept_name": name, "domain_id": domain, "concept_class_id": concept_class}
        self.add("concept", concept_id=id, vocabulary_id=vocabulary, concept_code=code, **about)
        return id

    def write(self, folder):
        for table, rows in self.tables.items():
            write_csv(folder / f"{table}.csv", rows)

    def study(self, folder, **settings):
        self.write(folder / "cdm")
        return write_study(folder, {"c": {"source": "omop", "path": "cdm", **settings}})
