"""What the parts of the allow-list share."""

from lifecourse.assets.release.rules import (
    HIGH,
    LABEL,
    LOW,
    SCORE,
    Sheet,
    Treatment,
    digits,
)
from lifecourse.expectations.suite import Suite

P_VALUE = digits(2)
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
