"""Signs that a model has learned single people. Each is set against held-out people, who show what chance gives."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lifecourse.models.generate.history_edits import occurrences, places
from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.metrics.delong import paired_test
from lifecourse.models.tokens import SEXES

FLAG_Z = 3.0
FLAG_NEARER_SHARE, FLAG_LOSS_AUC = 0.55, 0.6
FLAG_COPIES_RATIO, FLAG_COPIES_EXCESS = 1.5, 0.001
LONG_HISTORY = 5
_LONGEST_STRATUM = 20
_AGE_STEP_YEARS, _AGE_STEPS = 5, 32
_TIE = 1e-5
_PAIRS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Sign:
    measure: str
    n_synthetic: int
    n_train: int
    n_held_out: int
    value: float
    by_chance: float
    z: float
    flag_above: float
    train_median: float | None = None
    held_out_median: float | None = None
    n_copies: int | None = None
    n_held_out_copies: int | None = None

    @property
    def is_flagged(self) -> bool:
        return self.value > self.flag_above and self.z > FLAG_Z


class Copies:
    """A copy has a training person's sex and set of diseases, at any ages.

    Short histories match by chance, so held-out people are compared at equal numbers of diseases.
    """

    def __init__(self, diseases: Sequence[str], train: Iterable[Histories]) -> None:
        self._names = (*SEXES, *diseases)
        hashes = (hashlib.blake2b(name.encode(), digest_size=8).digest() for name in self._names)
        # A token that is not among them has the place -1, and adds nothing.
        self._hashes = np.append(np.frombuffer(b"".join(hashes), dtype="<u8"), np.uint64(0))
        self._train = np.sort(np.concatenate([self._fingerprints(batch)[0] for batch in train]))
        self._synthetic, self._held_out = np.zeros((2, 2, _LONGEST_STRATUM + 1), dtype=np.int64)

    def add_synthetic(self, people: Histories) -> None:
        self._synthetic += self._count(people)

    def add_held_out(self, people: Histories) -> None:
        self._held_out += self._count(people)

    def signs(self) -> list[Sign]:
        found = (self._sign("copies", 1), self._sign("long_copies", LONG_HISTORY))
        return [sign for sign in found if sign]

    def _fingerprints(self, people: Histories) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        token, firsts = people.indices_in(self._names), people.offsets[:-1]
        return np.add.reduceat(self._hashes[token], firsts), np.add.reduceat(token >= len(SEXES), firsts, dtype=int)

    def _count(self, people: Histories) -> NDArray[np.int64]:
        """People and copies by their number of diseases."""
        prints, lengths = self._fingerprints(people)
        is_copy = self._train[np.searchsorted(self._train, prints).clip(max=len(self._train) - 1)] == prints
        lengths = np.minimum(lengths, _LONGEST_STRATUM)
        return np.stack([np.bincount(part, minlength=_LONGEST_STRATUM + 1) for part in (lengths, lengths[is_copy])])

    def _sign(self, measure: str, fewest: int) -> Sign | None:
        """z is Cochran-Mantel-Haenszel's."""
        (n, copies), (n_held, held_copies) = (counts[:, fewest:] * 1.0 for counts in (self._synthetic, self._held_out))
        if not n.sum() or not n_held.sum():
            return None
        total = np.maximum(n + n_held, 1)
        pooled = (copies + held_copies) / total
        variance = (n * n_held * pooled * (1 - pooled) / np.maximum(total - 1, 1)).sum()
        by_chance = float((n * held_copies / np.maximum(n_held, 1)).sum() / n.sum())
        return Sign(
            measure,
            int(n.sum()),
            len(self._train),
            int(n_held.sum()),
            float(copies.sum() / n.sum()),
            by_chance,
            float((copies - n * pooled).sum() / math.sqrt(variance)) if variance else 0.0,
            FLAG_COPIES_RATIO * by_chance + FLAG_COPIES_EXCESS,
            n_copies=int(copies.sum()),
            n_held_out_copies=int(held_copies.sum()),
        )


def nearest_people(
    synthetic: Sequence[Histories], train: Histories, held_out: Histories, outcomes: Sequence[str]
) -> list[Sign]:
    """How often a synthetic person is nearer to a training person than to any held-out one, within one sex.

    The two sets are cut to one size, since the larger would hold the nearest person more often by chance.
    """
    distances, winners, n_each = [], [], 0
    for sex in range(len(SEXES)):
        n = int(min((train.sex == sex).sum(), (held_out.sex == sex).sum()))
        if not n:
            continue
        real = sparse.vstack([_features(_some(people, sex, n), outcomes) for people in (train, held_out)], "csr")
        # Rare diseases tell more about who someone is.
        n_with = real[:, :: _AGE_STEPS + 1].sum(axis=0)
        weights = np.repeat(1 + np.log((2 * n + 1) / (n_with + 1)), _AGE_STEPS + 1)
        real = _unit_rows(real * weights).T.tocsr()
        drawn = sparse.vstack([_features(people, outcomes)[people.sex == sex] for people in synthetic], "csr")
        drawn = _unit_rows(drawn[np.diff(drawn.indptr) > 0] * weights)
        for rows in places(drawn.shape[0], max(1, _PAIRS_AT_ONCE // (2 * n))):
            similarity = (drawn[rows] @ real).toarray()
            distances.append((1 - similarity.reshape(len(rows), 2, n).max(axis=2)).clip(min=0))
            winners.append(2 * n_each + similarity.argmax(axis=1))
        n_each += n
    if not distances:
        return []
    to_train, to_held_out = np.concatenate(distances).T
    is_decided = np.abs(to_train - to_held_out) > _TIE
    share = float(np.where(is_decided, to_train < to_held_out, 0.5).mean())
    # Many synthetic people can share a nearest person. By chance it is those who are in either set as by a coin.
    error = math.sqrt(np.square(np.bincount(np.concatenate(winners)[is_decided])).sum()) / (2 * len(to_train))
    z = (share - 0.5) / error if error else 0.0
    medians = float(np.median(to_train)), float(np.median(to_held_out))
    return [Sign("nearer_to_training", len(to_train), n_each, n_each, share, 0.5, z, FLAG_NEARER_SHARE, *medians)]


def telling_by_loss(measure: str, train: NDArray[np.float64], held_out: NDArray[np.float64]) -> Sign:
    """The chance that a training person has a lower loss than a held-out one, with Mann and Whitney's z."""
    n, n_held = len(train), len(held_out)
    score = -np.concatenate([train, held_out])
    auc = paired_test(np.arange(n + n_held) < n, score, score).auc_a
    z = (auc - 0.5) / math.sqrt((n + n_held + 1) / (12 * n * n_held))
    medians = float(np.median(train)), float(np.median(held_out))
    return Sign(measure, 0, n, n_held, auc, 0.5, z, FLAG_LOSS_AUC, *medians)


def _some(people: Histories, sex: int, n: int) -> Histories:
    among = np.flatnonzero(people.sex == sex)
    return people.take(among[np.argsort(people.draw_key[among], kind="stable")[:n]])


def _features(people: Histories, outcomes: Sequence[str]) -> sparse.csr_array:
    """For each outcome: a 1 for having it, and a 1 shared between the two steps of age on either side of its onset."""
    person, outcome, age_days = occurrences(people, outcomes)
    step, part = np.divmod(np.minimum(age_days / (_AGE_STEP_YEARS * DAYS_PER_YEAR), _AGE_STEPS - 2), 1)
    first = outcome * (_AGE_STEPS + 1)
    columns = np.concatenate([first, first + 1 + step.astype(np.int64), first + 2 + step.astype(np.int64)])
    values = np.concatenate([np.ones_like(part), 1 - part, part])
    shape = (len(people), len(outcomes) * (_AGE_STEPS + 1))
    return sparse.csr_array((values, (np.tile(person, 3), columns)), shape)


def _unit_rows(rows: sparse.sparray) -> sparse.csr_array:
    lengths = np.sqrt(rows.power(2).sum(axis=1))
    return (rows / np.maximum(lengths, _TIE)[:, None]).astype(np.float32).tocsr()
