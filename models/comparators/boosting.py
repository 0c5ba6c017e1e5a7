"""Gradient-boosted trees on a table of the history: age, sex, lifestyle, counts, and the years since each diagnosis."""

from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier

from lifecourse.models.comparators.examples import CASE, Examples, can_tune, thin
from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.tokens import ICD10, LIFESTYLE, is_disease, system_of

# Four controls a case give four fifths of what all would. More are worth their time only while the table is small.
CONTROLS_PER_CASE, FEWEST_CONTROLS_PER_CASE = 20, 4
SMALL_TABLE, MOST_EXAMPLES = 50_000, 200_000
MOST_CODES = 300
MOST_TREES = 2000
RECENT_YEARS = (1, 2, 5, 10, np.inf)
NEVER_YEARS = 200
FEWEST_IN_LEAF = 30
TREES_WITHOUT_TUNING = 100
# Small trees win unless cases are many, so larger ones are tried only then, and while each size beats the last.
LEAVES_FROM_CASES = {4: 0, 16: 2000, 63: 20_000}


@dataclass(frozen=True)
class Boosting:
    tokens: tuple[str, ...]
    trees: HistGradientBoostingClassifier

    def scores(self, histories: Histories, age_days: NDArray[np.float32]) -> NDArray[np.float64]:
        return self.trees.decision_function(features(histories, age_days, self.tokens))


def fit_boosting(histories: Histories, examples: Examples, seed: int, most_trees: int | None = None) -> Boosting:
    """`examples` are of one outcome. The size and number of trees are chosen on the tuning ones."""
    needed = (1 + FEWEST_CONTROLS_PER_CASE) * int((examples.labels == CASE).sum())
    most = min(max(needed, SMALL_TABLE), MOST_EXAMPLES)
    # Thinning the controls shifts all log odds alike, so ranks need no weights.
    rows, _ = thin(examples.labels, CONTROLS_PER_CASE, most, np.random.default_rng(seed))
    is_case, tunes = examples.labels[rows, 0] == CASE, examples.is_tuning[rows]
    stops_early = can_tune(is_case, tunes)
    fits = ~tunes if stops_early else np.ones_like(tunes)
    excerpts, age_days = examples.excerpts(histories, rows[fits]), examples.age_days[rows]
    tokens = (*LIFESTYLE, *_telling_codes(excerpts, is_case[fits]))
    table = features(excerpts, age_days[fits], tokens)
    tuning = {}
    if stops_early:
        tuning_table = features(examples.excerpts(histories, rows[tunes]), age_days[tunes], tokens)
        tuning = {"X_val": tuning_table, "y_val": is_case[tunes]}

    best = None
    for leaves, fewest_cases in LEAVES_FROM_CASES.items():
        if (is_case.sum() if stops_early else 0) < fewest_cases:
            break
        trees = HistGradientBoostingClassifier(
            learning_rate=0.1,
            max_iter=min(most_trees or MOST_TREES, MOST_TREES if stops_early else TREES_WITHOUT_TUNING),
            max_leaf_nodes=leaves,
            min_samples_leaf=FEWEST_IN_LEAF,
            l2_regularization=10,
            max_features=0.5,
            early_stopping=stops_early,
            validation_fraction=None,
            n_iter_no_change=30,
            random_state=seed,
        ).fit(table, is_case[fits], **tuning)
        if best is not None and trees.validation_score_[-1] <= best.validation_score_[-1]:
            break
        best = trees
    return Boosting(tokens, best)


def features(histories: Histories, age_days: NDArray[np.float32], tokens: tuple[str, ...]) -> NDArray[np.float64]:
    """(people, features). The counts take in every diagnosis, whether or not it is among `tokens`."""
    n_people, person = len(histories), histories.person
    years_ago = (age_days[person] - histories.age_days) / np.float32(DAYS_PER_YEAR)
    since = np.full((len(tokens), n_people), NEVER_YEARS, dtype=np.float32)
    column = histories.indices_in(tokens)
    since[column[column >= 0], person[column >= 0]] = years_ago[column >= 0]

    letters = np.array([_letter(name) for name in histories.names])[histories.token]
    person, years_ago, letters = (part[letters >= 0] for part in (person, years_ago, letters))
    by_letter = np.bincount(person * 27 + letters, minlength=n_people * 27).reshape(n_people, 27)
    recent = [np.bincount(person[years_ago <= years], minlength=n_people) for years in RECENT_YEARS]
    # By column and in float64, as scikit-learn reads them: its trees then predict several times as fast.
    return np.vstack([age_days / DAYS_PER_YEAR, histories.sex, *recent, by_letter.T, since], dtype=np.float64).T


def _letter(token: str) -> int:
    """Of a disease in ICD-10. Those of other systems are counted together, after Z."""
    if not is_disease(token):
        return -1
    return ascii_uppercase.find(token[0]) if system_of(token) == ICD10 else len(ascii_uppercase)


def _telling_codes(histories: Histories, is_case: NDArray[np.bool_]) -> list[str]:
    """Those most associated with the outcome. Trees take a dense table, which all codes would not fit."""
    n_names = len(histories.names)
    holders = np.bincount(histories.token, minlength=n_names)
    cases = np.bincount(histories.token[is_case[histories.person]], minlength=n_names)
    chi_square = (cases - holders * is_case.mean()) ** 2 / np.maximum(holders, 1)
    ranked = (
        i
        for i in np.argsort(-chi_square, kind="stable")
        if holders[i] >= FEWEST_IN_LEAF and is_disease(histories.names[i])
    )
    return sorted([histories.names[i] for i in ranked][:MOST_CODES])
