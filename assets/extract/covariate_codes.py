"""The codes of the extract that a cohort's setting `covariates` names, with their units checked."""

from collections.abc import Iterator
from typing import Any

from lifecourse.assets.codes.quantities import QUANTITIES, Conversion, Quantity, is_known_unit, tidy_unit
from lifecourse.assets.codes.record_tokens import is_named_by
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.errors import InputError
from lifecourse.assets.settings.covariates import FLAGS, Covariate, limits_of
from lifecourse.assets.study import Study
from lifecourse.expectations.records import COVARIATE_CODES
from lifecourse.sql import query

# A cohort's median may be this many times the usual value before another unit is suspected.
_USUAL_RATIO = 2.5
_FEW_VALUES = 5

Row = dict[str, Any]


def covariate_code_steps(study: Study, cohort: str) -> list[Step]:
    covariates = study.cohorts[cohort].covariates
    if not covariates:
        return []
    inputs = (Key(cohort, "record_codes"), Key(cohort, "measurements"))
    settings = {"covariates": covariates, "quality.max_unusable_share": study.quality.max_unusable_share}
    return [Step(cohort, None, "extract", (COVARIATE_CODES,), _write, inputs, settings)]


def _write(build: Build) -> None:
    rows = build.db.sql("FROM record_codes WHERE kind <> 'procedure' AND n_rows > 0").to_arrow_table().to_pylist()
    named = build.cohort.covariates.items()
    build.write_rows("covariate_codes", [row for name, given in named for row in _rows_of(build, name, given, rows)])
    build.view("covariate_measurements", query("extract/records/covariate_measurements"))
    for name, *conversion, median, n_odd, n_values in build.db.execute(
        query("extract/records/covariate_values")
    ).fetchall():
        if name in QUANTITIES:
            if n_values >= _FEW_VALUES and not _fits_unit(QUANTITIES[name], Conversion(*conversion), median):
                raise _error(build, name, "most of its values do not fit the unit given. Check its code and its unit.")
        elif n_odd > build.study.quality.allowed_unusable(n_values):
            wanted = "0 or 1" if name in FLAGS else "from {} to {}".format(*limits_of(name))
            raise _error(build, name, f"{n_odd:,} of {n_values:,} values are not {wanted}. Recode them in the extract.")


def _rows_of(build: Build, name: str, given: Covariate, codes: list[Row]) -> Iterator[Row]:
    kinds = ("measurement", "drug") if name in FLAGS else ("measurement",)
    found = [
        row
        for row in codes
        if row["kind"] in kinds
        and any(is_named_by(text, row["kind"], row["system"], row["code"]) for text in given.code)
    ]
    if given.code and not found:
        cause = f"the extract has no {' or '.join(kinds)} with the code {' or '.join(given.code)}."
        raise _error(build, name, f"{cause} The table record_codes lists those that it has.")
    conversions = [_conversion(name, given, row["unit"]) for row in found]
    n_rows = sum(row["n_rows"] for row in found)
    lost = [row for row, conversion in zip(found, conversions, strict=True) if not conversion]
    n_lost = sum(row["n_rows"] for row in lost)
    n_unknown = sum(row["n_rows"] for row in lost if not is_known_unit(tidy_unit(row["unit"])))
    if lost and (n_lost == n_rows or n_unknown > build.study.quality.allowed_unusable(n_rows)):
        units = " or ".join(f'"{unit}"' for unit in (QUANTITIES[name].unit, *QUANTITIES[name].factors))
        remedy = f'If they have none, say which it is: {name} = {{ code = "{given.code[0]}", unit = ... }}.'
        raise _error(build, name, f"{n_lost:,} of {n_rows:,} values are not in {units}. {remedy}")
    if lost:
        build.note("covariate_codes", f"{n_lost:,} of {n_rows:,} values of {name} are not used, for their unit.")
    low, high = limits_of(name)
    for row, conversion in zip(found, conversions, strict=True):
        if conversion:
            scale = {"value_factor": conversion.factor, "value_offset": conversion.offset}
            yield {**row, **scale, "covariate": name, "low": low, "high": high, "days": given.days}


def _conversion(name: str, given: Covariate, unit: str | None) -> Conversion | None:
    if name not in QUANTITIES:
        return Conversion()
    own = tidy_unit(unit)
    return QUANTITIES[name].conversion(tidy_unit(given.unit) if given.unit and not is_known_unit(own) else own)


def _fits_unit(quantity: Quantity, taken: Conversion, median: float) -> bool:
    """The median as given must be possible, and must not be far from usual where another unit would make it so."""

    def is_usual(conversion: Conversion | None) -> bool:
        usual = quantity.usual
        return bool(conversion and usual and 1 / _USUAL_RATIO < conversion.of(median) / usual < _USUAL_RATIO)

    fits_another = any(is_usual(quantity.conversion(unit)) for unit in (quantity.unit, *quantity.factors))
    return quantity.low <= taken.of(median) <= quantity.high and (is_usual(taken) or not fits_another)


def _error(build: Build, name: str, text: str) -> InputError:
    return InputError(f"{build.study.file}: cohorts.{build.step.cohort}.covariates.{name}: {text}")
