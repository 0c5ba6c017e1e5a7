"""Made-up extracts in the raw layouts of each source, with the truth and the true hazards beside them."""

from pathlib import Path

# The first layout of each source is its default.
LAYOUTS: dict[str, tuple[str, ...]] = {
    "ukb": (
        "tab",
        "csv",
        "txt",
        "rap-names",
        "rap-names-raw",
        "rap-titles",
        "rap-ukb-format",
        "dx",
        "synthetic",
        "baskets",
        "death-tables",
    ),
    "denmark": (
        "lpr2",
        "by-year",
        "sds",
        "sds-delivery",
        "lpr3-f",
        "lpr-a",
        "successors",
        "death-causes",
        "parquet",
        "stata",
        "date-spellings",
    ),
    "mimic": ("2.2", "1.0", "3.1", "unzipped", "zip"),
    "null": ("csv", "parquet"),
}


def simulate(
    source: str,
    folder: Path,
    people: int,
    seed: int,
    layout: str | None = None,
    *,
    effects: bool = True,
    effects_seed: int = 0,
    columns: int | None = None,
    first_occurrences: float | None = None,
    diagnoses_per_person: float | None = None,
    never_admitted_share: float | None = None,
    diagnoses_per_admission: float | None = None,
) -> None:
    """Write an extract of `people` made-up people into `folder`, with `study.toml`, `SIMULATED.json` and `truth/`.

    `seed` chooses the people and `effects_seed` the hazards. With `effects=False` diseases are unrelated and depend on
    age and sex alone, but are recorded in the source's way. The source `null` has neither effects nor such ways.

    The other keywords size a benchmark: `columns` pads a UK Biobank table with empty fields, `first_occurrences` fills
    those until people have that many on average, `diagnoses_per_person` adds repeat Danish contacts,
    `never_admitted_share` is the share of MIMIC-IV patients with no admission, and `diagnoses_per_admission` thins
    their codes.
    """
    if source not in LAYOUTS:
        raise ValueError(f"There is no simulator for the source {source!r}. Choose one of: {', '.join(LAYOUTS)}.")
    layout = layout or LAYOUTS[source][0]
    if layout not in LAYOUTS[source]:
        raise ValueError(f"{source} has no layout {layout!r}. Choose one of: {', '.join(LAYOUTS[source])}.")
    if not 1 <= people <= 8_000_000:  # UK Biobank's ids have seven digits
        raise ValueError(f"The number of people must be from 1 to 8,000,000, not {people:,}.")
    if seed < 0 or effects_seed < 0:
        raise ValueError("A seed must be 0 or more.")
    sizes = {}
    for keyword, value, owner, most in (
        ("columns", columns, "ukb", 2_500),
        ("first_occurrences", first_occurrences, "ukb", 200),
        ("diagnoses_per_person", diagnoses_per_person, "denmark", 200),
        ("never_admitted_share", never_admitted_share, "mimic", 0.9),
        ("diagnoses_per_admission", diagnoses_per_admission, "mimic", 16),
    ):
        if value is None:
            continue
        if owner != source:
            raise ValueError(f"{keyword} applies to {owner}, not to {source}. Leave it out.")
        if not 0 <= value <= most:
            raise ValueError(f"{keyword} must be from 0 to {most:,}, not {value:,}.")
        sizes[keyword] = value
    if first_occurrences and not columns:
        raise ValueError("first_occurrences fills the fields that columns adds. Give columns too.")

    from lifecourse.simulator.simulation import write_simulation

    write_simulation(source, Path(folder), people, seed, layout, effects, effects_seed, sizes)
