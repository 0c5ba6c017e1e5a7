"""How a table's schema and rules are declared, and how DuckDB counts the rows that break them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from duckdb import DuckDBPyConnection

from lifecourse.sql import identifier, literal

OUR_FAULT = "No input should lead to this: please report it as a fault in Lifecourse."
_HASHES_AT_ONCE = 16_000_000


@dataclass(frozen=True)
class Column:
    name: str
    type: str  # as DuckDB prints it
    description: str
    nullable: bool = False
    values: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rule:
    """`violation` is true for a row that breaks the rule. It may look into the step's other tables by name."""

    name: str
    violation: str
    remedy: str = OUR_FAULT
    per_value_of: str | None = None  # a costly rule on one column of few values is tried once for each value


@dataclass(frozen=True)
class Measure:
    """A count of faults and the most that the gate lets through. Never a value, so it is safe in any log."""

    name: str
    count: int
    allowed: int = 0
    out_of: int | None = None
    remedy: str = OUR_FAULT

    def __str__(self) -> str:
        share = f" of {self.out_of:,} ({self.count / self.out_of:.1%})" if self.out_of else ""
        return f"{self.name}: {self.count:,}{share}, where at most {self.allowed:,} may be. {self.remedy}"


@dataclass(frozen=True)
class Suite:
    table: str
    description: str
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()
    if_empty: str | None = None  # the remedy for a table that must have rows
    # Reasons for dropping a row that mean a fault in the extract, with the remedy. The gate limits their share.
    unusable: Mapping[str, str] = field(default_factory=dict)

    def profile(self, db: DuckDBPyConnection) -> list[Measure]:
        """Count the faults of the table or view that bears this suite's name."""
        table = identifier(self.table)
        types = {name: kind for name, kind, *_ in db.execute(f"DESCRIBE {table}").fetchall()}
        wrong = [column.name for column in self.columns if types.get(column.name) != column.type]
        if wrong:
            return [Measure(f"columns missing or of another type ({', '.join(wrong)})", len(wrong))]

        rules = [*self._column_rules(), *self.rules]
        key = ", ".join(map(identifier, self.key))
        (rows,) = db.execute(f"SELECT count(*) FROM {table}").fetchall()[0]
        violations = (0,) * len(rules)
        if rows and rules:
            counts = ", ".join(["count(*)", *(_count_of(rule, table) for rule in rules)])
            violations = db.execute(f"SELECT {counts} FROM {table}").fetchall()[0][1:]
        measures = [Measure("columns missing or of another type", 0)]
        measures += [Measure(rule.name, n, 0, rows, rule.remedy) for rule, n in zip(rules, violations, strict=True)]
        if key:
            repeats = _count_repeats(db, table, key, rows) if rows > 1 else 0
            measures.append(Measure(f"repeats of the key ({', '.join(self.key)})", repeats, 0, rows))
        if self.if_empty:
            measures.append(Measure("tables left with no rows", int(rows == 0), remedy=self.if_empty))
        return measures

    def _column_rules(self) -> list[Rule]:
        rules = []
        for column in self.columns:
            name = identifier(column.name)
            if not column.nullable:
                rules.append(Rule(f"missing {column.name}", f"{name} IS NULL"))
            if column.values:
                rules.append(
                    Rule(f"unknown {column.name}", f"{name} NOT IN ({', '.join(map(literal, column.values))})")
                )
        return rules


def _count_repeats(db: DuckDBPyConnection, table: str, key: str, rows: int) -> int:
    """Keys differ if their hashes do, and sorting those takes a fifth of the time and memory of a DISTINCT."""
    parts = -(-rows // _HASHES_AT_ONCE)
    for part in range(parts):
        own = f"FROM (SELECT hash({key}) AS hash FROM {table})" + f" WHERE hash % {parts} = {part}" * (parts > 1)
        hashes = db.execute(own).fetchnumpy()["hash"]
        hashes.sort()
        if (hashes[1:] == hashes[:-1]).any():
            return rows - int(db.execute(f"SELECT count(*) FROM (SELECT DISTINCT {key} FROM {table})").fetchall()[0][0])
    return 0


def _count_of(rule: Rule, table: str) -> str:
    if not rule.per_value_of:
        return f"count(CASE WHEN {rule.violation} THEN 1 END)"
    values = f"SELECT {identifier(rule.per_value_of)}, count(*) AS n_rows FROM {table} GROUP BY 1"
    # As a filter, the rule would be moved below the grouping.
    return f"(SELECT coalesce(sum(CASE WHEN {rule.violation} THEN n_rows END), 0) FROM ({values}))"


PERSON_ID = Column("person_id", "VARCHAR", "The person's id in the extract, as text")


def known_people(table: str) -> Rule:
    return Rule(f"people who are not in {table}", f"person_id NOT IN (SELECT person_id FROM {identifier(table)})")


def doubles(*, nullable: bool = False, **descriptions: str) -> list[Column]:
    return [Column(name, "DOUBLE", description, nullable) for name, description in descriptions.items()]
