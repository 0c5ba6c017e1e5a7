"""The disclosure rules: rounding and suppression. `allowed/` says which of them each column gets.

Every count is rounded to a multiple of `min_count`, and suppressed if that is under twice `min_count`. With 5, the
disclosive counts are 1 to 4 and the suppressed ones 0 to 7. A total less its parts is uncertain by 5 or more, so
differencing can at worst pin a suppressed count to 0 or to 7, and neither is disclosive.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from lifecourse.expectations.suite import Suite
from lifecourse.models.metrics.calibration import wilson_interval
from lifecourse.models.metrics.expected_cases import ratio_interval

_PRECISE_FROM = 25  # With fewer cases or controls, a third decimal of an AUC could show its denominator.


@dataclass(frozen=True)
class Rounding:
    min_count: int

    @property
    def least_shown(self) -> int:
        return 1 if self.min_count == 1 else 2 * self.min_count

    @property
    def largest_hidden(self) -> int:
        return self.least_shown - self.min_count // 2 - 1

    def nearest(self, count: pl.Expr) -> pl.Expr:
        return (count / self.min_count + 0.5).floor() * self.min_count

    def shown(self, count: pl.Expr) -> pl.Expr:
        return pl.when(self.nearest(count) >= self.least_shown).then(self.nearest(count))

    def shown_number(self, count: int) -> int | None:
        return pl.select(self.shown(pl.lit(count)).cast(pl.Int64)).item()

    def is_met(self, need: str) -> pl.Expr:
        """Whether a need is large enough to show.

        A need is a count (`n_cases`), a difference (`n_people - n_cases`) or a fraction (`n_people / 4`). It is judged
        on the rounded counts, so that a row's presence discloses nothing more than they do.
        """
        whole, _, n_parts = need.partition(" / ")
        total, *parts = whole.split(" - ")
        if self.min_count == 1:
            return (pl.col(total) - sum(pl.col(part).fill_null(0) for part in parts) >= 1).fill_null(False)
        rest = pl.col(total) - sum(pl.col(part).fill_null(self.min_count) for part in parts)
        # Each further term can be off by half a step.
        return (rest >= (self.least_shown + self.min_count * (len(parts) // 2)) * int(n_parts or 1)).fill_null(False)

    def __str__(self) -> str:
        if self.min_count == 1:
            return "min_count is 1, so no count is rounded, and only zeros are left out."
        return (
            f"Counts are rounded to the nearest {self.min_count}, so parts need not add up to totals. Counts from 0 to "
            f"{self.largest_hidden} are left out with every figure that rests on them, and so are counts that are "
            "nearly everybody. Rates and ratios are recomputed from the rounded counts."
        )


@dataclass(frozen=True)
class Treatment:
    """How one column is protected."""

    rule: str  # for the output checker
    # Gives the released value. Counts in the frame are already rounded; `exact(name)` is a column's original value.
    value: Callable[[pl.Expr, Rounding], pl.Expr] = lambda column, rounding: column
    needs: tuple[str, ...] = ()  # the cell is blank unless these are met
    is_count: bool = False
    is_share: bool = False  # from -1 to 1, which a reader can check

    def needing(self, *needs: str) -> "Treatment":
        return replace(self, needs=tuple(dict.fromkeys((*self.needs, *needs))))


@dataclass(frozen=True)
class Sheet:
    """A table that may be released, with the treatment of each column."""

    suite: Suite
    needs: tuple[str, ...]  # a row is suppressed unless these are met
    columns: Mapping[str, Treatment]
    withheld: tuple[str, ...] = ()
    supporting: tuple[str, ...] = ()  # supporting counts: used to decide suppression, and not released
    shaping: str = ""  # any pooling or dropping by `small_cells.py`, in words for the output checker


def exact(name: str) -> pl.Expr:
    return pl.col(f"exact {name}")


def protect(rows: pl.DataFrame, sheet: Sheet, rounding: Rounding) -> pl.DataFrame:
    counts = [*sheet.supporting, *(name for name, treatment in sheet.columns.items() if treatment.is_count)]
    rows = rows.with_columns(pl.all().name.prefix("exact "), *(rounding.shown(pl.col(name)) for name in counts))
    rows = rows.filter(True, *map(rounding.is_met, sheet.needs))
    rows = rows.with_columns(smallest_count=pl.min_horizontal(_PRECISE_FROM, *map(_rest, sheet.needs)))
    cells = {
        name: pl.when(True, *map(rounding.is_met, treatment.needs)).then(treatment.value(pl.col(name), rounding))
        for name, treatment in sheet.columns.items()
    }
    return rows.with_columns(**cells).select("cohort", "cutoff", *cells)


def _rest(need: str) -> pl.Expr:
    total, *parts = need.partition(" / ")[0].split(" - ")
    return pl.col(total) - sum(pl.col(part).fill_null(0) for part in parts)


def _in_steps(value: pl.Expr, to_whole: Callable[[pl.Expr], pl.Expr], needs: tuple[str, ...]) -> pl.Expr:
    is_precise = pl.min_horizontal(pl.col("smallest_count"), *map(_rest, needs)) >= _PRECISE_FROM
    steps = pl.when(is_precise).then(1000).otherwise(100)
    return (to_whole((value * steps).round(6)) / steps).round(3)


def _decimals(direction: str, to_whole: Callable[[pl.Expr], pl.Expr], *needs: str) -> Treatment:
    rule = f"Rounded{direction} to 3 decimals, or to 2 where it rests on under {_PRECISE_FROM}"
    return Treatment(rule, lambda column, _: _in_steps(column, to_whole, needs), needs)


def score(*needs: str) -> Treatment:
    return replace(_decimals("", pl.Expr.round, *needs), is_share=True)


def digits(n: int) -> Treatment:
    return Treatment(f"Rounded to {n} significant digits", lambda column, _: column.round_sig_figs(n))


def recomputed(rule: str, value: Callable[[Rounding], pl.Expr]) -> Treatment:
    return Treatment(f"Recomputed: {rule}", lambda _, rounding: value(rounding).round_sig_figs(3))


def ratio(above: str, below: str) -> Treatment:
    return recomputed(f"{above} over {below}, as rounded", lambda _: pl.col(above) / pl.col(below))


LABEL = Treatment("As it is: a label or setting, and no measure of people")
COUNT = Treatment("A count: rounded, and blank if small", is_count=True)
SCORE = score()
LOW, HIGH = _decimals(" down", pl.Expr.floor), _decimals(" up", pl.Expr.ceil)
COEFFICIENT = Treatment("Rounded to 2 decimals", lambda column, _: column.round(2))


def _quartile_of_any_scale(column: pl.Expr, _: Rounding) -> pl.Expr:
    """A quartile is one person's value. Rounded so, it is that of many."""
    spread = exact("q75") - exact("q25")
    step = pl.lit(10.0).pow((spread / 5).log10().floor())
    in_steps = ((column / step).round() * step).round_sig_figs(12)
    return pl.when(spread > 0).then(in_steps).otherwise(column.round_sig_figs(2))


SCALED_QUARTILE = Treatment(
    "Rounded to the largest power of ten within a fifth of q75 less q25", _quartile_of_any_scale, ("n_with / 4",)
)
QUARTILE = Treatment("Rounded to a whole number", lambda column, _: column.round(), ("n_people / 4",))


def _observed_risk(rounding: Rounding) -> pl.Expr:
    # The weights for censoring would otherwise show how many were censored.
    added_by_weights = (exact("observed_risk") * exact("n_people") / exact("n_cases") - 1) * exact("n_people")
    weight = 1 + rounding.nearest(added_by_weights.round(6)) / pl.col("n_people")
    return (pl.col("n_cases") / pl.col("n_people") * weight).clip(0, 1)


def _observed_end(side: int, rounding: Rounding) -> pl.Expr:
    risk = _observed_risk(rounding)
    return wilson_interval(risk, pl.col("n_cases") / risk / pl.col("design_effect").round(1))[side]


def _brier_score(column: pl.Expr, rounding: Rounding) -> pl.Expr:
    shown, true = _observed_risk(rounding), exact("observed_risk")
    return (column * shown * (1 - shown) / (true * (1 - true))).round_sig_figs(3)


def _intercept(column: pl.Expr, rounding: Rounding) -> pl.Expr:
    """Shift the intercept and its interval to the rounded counts, or they would reveal the exact number of cases.

    The intercept is nearly log(observed / expected), and its margin nearly 1.96 / sqrt(observed).
    """
    shown, true, centre = _observed_risk(rounding), exact("observed_risk"), exact("calibration_intercept")
    shift = (shown / (1 - shown)).log() - (true / (1 - true)).log()
    return (centre + shift + (column - centre) * (exact("n_cases") / pl.col("n_cases")).sqrt()).round(2)


def expected(at_risk: str) -> Treatment:
    rule = f"Scaled to the rounded {at_risk}, to 3 significant digits"
    return Treatment(rule, lambda column, _: (column * pl.col(at_risk) / exact(at_risk)).round_sig_figs(3))


def expected_over_observed(
    expected: Callable[[Rounding], pl.Expr], dispersion: pl.Expr | None = None
) -> dict[str, Treatment]:
    """The ratio and its interval, from the figures as they are shown."""

    def end(side: int, rounding: Rounding) -> pl.Expr:
        def of_rows(rows: pl.Series) -> pl.Series:
            return pl.Series(ratio_interval(*(column.to_numpy() for column in rows.struct.unnest()))[side])

        figures = pl.struct(e=expected(rounding), o="n_cases", d=1.0 if dispersion is None else dispersion)
        return figures.map_batches(of_rows, pl.Float64).fill_nan(None)

    values: dict[str, Callable[[Rounding], pl.Expr]] = {
        "expected_over_observed": lambda rounding: expected(rounding) / pl.col("n_cases"),
        "ratio_low": partial(end, 0),
        "ratio_high": partial(end, 1),
    }
    rule = "from expected_cases and n_cases, as shown"
    return {name: recomputed(rule, value).needing(*FITTED) for name, value in values.items()}


def rate_ratio(estimate: str, above: str, below: str | None = None) -> Treatment:
    """For a rate ratio and its interval. `above` and `below` name the cases of its numerator and denominator."""
    cases = [above, below] if below else [above]

    def value(column: pl.Expr, _: Rounding) -> pl.Expr:
        shift = pl.col(above) / exact(above) * exact(below) / pl.col(below) if below else pl.lit(1)
        widening = pl.sum_horizontal(1 / pl.col(name) for name in cases) / sum(1 / exact(name) for name in cases)
        return (exact(estimate) * shift * (column / exact(estimate)).pow(widening.sqrt())).round_sig_figs(3)

    return Treatment("Moved to fit the rounded cases, to 3 significant digits", value, tuple(cases))


def precision(auc: str, *needs: str) -> Treatment:
    """For average precision. Where all scores tie it is the exact share of cases, so it is suppressed."""
    return Treatment(
        f"Rounded to 2 significant digits; blank where {auc} is exactly 0.5",
        lambda column, _: pl.when(exact(auc) != 0.5).then(column.round_sig_figs(2)),
        needs,
        is_share=True,
    )


OBSERVED_RISK = recomputed("rounded cases over rounded people, times a rounded weight for censoring", _observed_risk)
OBSERVED_INTERVAL = {
    f"observed_{end}": recomputed("from the rounded cases and design effect", partial(_observed_end, side))
    for side, end in enumerate(("low", "high"))
}
BRIER_SCORE = Treatment("Scaled to the recomputed observed_risk, to 3 significant digits", _brier_score)
INTERCEPT = Treatment("Moved to fit the rounded counts, to 2 decimals", _intercept)
P_VALUE = Treatment(
    "Rounded to 2 significant digits, but never up to 0.05",
    lambda p, _: pl.when(p < 0.05).then(p.round_sig_figs(2).clip(0, 0.049)).otherwise(p.round_sig_figs(2)),
)
LOSS = digits(5)
AUC_WITH_INTERVAL = {"auc": SCORE, "ci_low": LOW, "ci_high": HIGH}
BOTH_SIDES = ("n_cases", "n_people - n_cases")
FITTED = ("n_fitted",)  # the training cases behind a model's rate
MODELLED = digits(3).needing(*FITTED)


def each(treatment: Treatment, names: str) -> dict[str, Treatment]:
    return dict.fromkeys(names.split(), treatment)


def sheet(
    suite: Suite, labels: str, needs: tuple[str, ...], *columns: dict[str, Treatment], **others: tuple[str, ...] | str
) -> Sheet:
    named = each(LABEL, labels) | {name: treatment for part in columns for name, treatment in part.items()}
    in_order = {column.name: named[column.name] for column in suite.columns if column.name in named}
    return Sheet(suite, needs, in_order, **others)  # type: ignore[arg-type]
