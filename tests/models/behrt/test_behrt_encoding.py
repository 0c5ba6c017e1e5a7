"""Rows of tokens, against worked examples and a loop over one person."""

from dataclasses import replace

import numpy as np
import pytest
from behrt_models import AUTO, N_GROUPS, PUBLISHED, random_visits, small_plan, visits_of

from lifecourse.models.behrt import batches
from lifecourse.models.behrt.encoding import (
    AGE,
    CLS,
    CODE,
    FIRST_GROUP,
    MASK,
    PAD,
    POSITION,
    SEGMENT,
    SEP,
    TARGET,
    UNK,
    YEAR,
    input_rows,
    masked_rows,
    next_visit_rows,
)
from lifecourse.models.behrt.visits import Visits

A, B, C = FIRST_GROUP + np.arange(3)
PERSON = [(69, 2150, [0, 1]), (71, 2152, [2]), (72, 2153, [1, -1, 1])]


def row(person, shown, shape):
    return input_rows(visits_of(person), np.array([shown]), shape).tokens[0].T.tolist()


def test_a_history_is_laid_out_as_published():
    fields = row(PERSON, 2, replace(PUBLISHED, length=7))
    assert fields[CODE] == [CLS, A, B, SEP, C, SEP, PAD]
    assert fields[AGE][:6] == [69, 69, 69, 69, 71, 71]
    assert fields[YEAR][:6] == [250, 250, 250, 250, 252, 252]
    assert fields[POSITION][:6] == fields[SEGMENT][:6] == [0, 0, 0, 0, 1, 1]


def test_auto_counts_back_from_the_latest_visit():
    fields = row(PERSON, 3, replace(AUTO, length=10))
    assert fields[POSITION] == [0, 2, 2, 2, 1, 1, 0, 0, 0, 0]
    assert fields[AGE][0] == 72


@pytest.mark.parametrize(
    ("length", "codes", "positions"),
    [
        (9, [CLS, B, SEP, C, SEP, B, UNK, B, SEP], [0, 0, 0, 1, 1, 2, 2, 2, 2]),
        (8, [CLS, C, SEP, B, UNK, B, SEP, PAD], [0, 0, 0, 1, 1, 1, 1, 0]),
        (3, [CLS, B, SEP], [0, 0, 0]),
    ],
)
def test_a_long_history_keeps_its_end_and_never_opens_with_sep(length, codes, positions):
    fields = row(PERSON, 3, replace(PUBLISHED, length=length))
    assert (fields[CODE], fields[POSITION]) == (codes, positions)


def test_many_people_at_once_equal_each_alone():
    people = random_visits(40)
    together = next_visit_rows(people, PUBLISHED, N_GROUPS)
    for place in range(len(people)):
        alone = next_visit_rows(people.take(np.array([place])), PUBLISHED, N_GROUPS)
        assert (alone.tokens[0] == together.tokens[place]).all() and (alone.labels[0] == together.labels[place]).all()


def test_ages_and_years_beyond_the_tables_take_their_ends():
    fields = row([(-1, 1850, [0]), (117, 2500, [0])], 2, PUBLISHED)
    assert (fields[AGE][1:4:2], fields[YEAR][1:4:2]) == ([0, 110], [0, 319])


def test_a_label_is_the_next_visit_and_nothing_else():
    rows = next_visit_rows(visits_of(PERSON, PERSON, given=[1, 2]), PUBLISHED, N_GROUPS)
    assert [np.flatnonzero(labels).tolist() for labels in rows.labels] == [[2], [1]]
    assert C not in rows.tokens[0, :, CODE]
    assert not next_visit_rows(random_visits(50), PUBLISHED, N_GROUPS).labels.all(0).any()


@pytest.mark.parametrize("given", [0, 3])
def test_a_person_with_no_next_visit_cannot_borrow_a_neighbours(given):
    with pytest.raises(ValueError, match="at least one visit"):
        next_visit_rows(visits_of(PERSON, PERSON, given=[given, 1]), PUBLISHED, N_GROUPS)


def test_masked_inputs_and_targets_line_up_in_the_published_shares():
    people = Visits.joined([random_visits(200)] * 50)
    whole = input_rows(people, people.n_visits, PUBLISHED).tokens
    masked = masked_rows(people, PUBLISHED, N_GROUPS, np.random.default_rng(0)).tokens
    true, seen, target = whole[..., CODE], masked[..., CODE], masked[..., TARGET]
    chosen = target != PAD
    assert (target[chosen] == true[chosen]).all() and (true[chosen] >= FIRST_GROUP).all()
    assert (seen[~chosen] == true[~chosen]).all() and (masked[..., AGE:TARGET] == whole[..., AGE:TARGET]).all()
    assert chosen.sum() / (true >= FIRST_GROUP).sum() == pytest.approx(0.15, abs=0.005)
    assert (seen[chosen] == MASK).mean() == pytest.approx(0.8, abs=0.015)
    assert (seen[chosen] == true[chosen]).mean() == pytest.approx(0.1 + 0.1 / N_GROUPS, abs=0.01)


def test_each_epoch_shows_everyone_once_across_chunks(monkeypatch):
    monkeypatch.setattr(batches, "PEOPLE_PER_CHUNK", 20)
    people = visits_of(*([(age, 2000, [0]), (age, 2000, [1])] for age in range(45)))
    rows = list(batches.round_batches(small_plan(local_epochs=2), people, N_GROUPS, seed=0))
    assert [len(batch.tokens) for batch in rows] == [8, 8, 8, 8, 8, 5] * 2
    first, second = np.concatenate([batch.tokens[:, 0, AGE] for batch in rows]).reshape(2, -1).tolist()
    assert sorted(first) == sorted(second) == list(range(45)) and first != second


def test_a_redrawn_example_keeps_min_visits_and_its_own_label():
    people = visits_of([(50, 2000, [n]) for n in range(6)], given=3)
    plan, seen = small_plan(AUTO, local_epochs=40, min_visits=3), set()
    for rows in batches.round_batches(plan, people, N_GROUPS, seed=0):
        seen.add((int((rows.tokens[0, :, CODE] == SEP).sum()), int(rows.labels[0].argmax())))
    assert seen == {(3, 3), (4, 4), (5, 5)}
