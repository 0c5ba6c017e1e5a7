"""AUC and CPU time of the learned comparators, against logistic regression on the same examples.

    python benchmarks/learned_accuracy.py [PEOPLE]

The cohort is a simulated UK Biobank. A third of its training people fit, and the landmarks of the others are scored.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from lifecourse.assets.comparators.examples import landmark_examples
from lifecourse.assets.engine.build import Build
from lifecourse.assets.plan import Plan, build_in_turn
from lifecourse.assets.split.histories import read_histories
from lifecourse.assets.study import load_study
from lifecourse.models.comparators.boosting import fit_boosting
from lifecourse.models.comparators.encoder import encoder_plan, fit_encoder
from lifecourse.models.comparators.examples import CASE, NEITHER, Examples, thin
from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.simulator import simulate


def simulated_examples(folder: Path, people: int) -> tuple[Histories, Examples]:
    simulate("ukb", folder, people, 0)
    study = load_study(folder)
    plan = Plan(study)
    *earlier, step = plan.select(tables=["predictions_boosting"])
    for outcome in build_in_turn(plan, earlier):
        if outcome.error:
            raise outcome.error
    build = Build(study, step, folder / "staging", folder / "work")
    examples = landmark_examples(build)
    histories = read_histories(build.db, "person_id IN (SELECT person_id FROM examples)")
    build.close()
    assert histories is not None
    return histories, examples


def compare(histories: Histories, examples: Examples) -> None:
    fits = (examples.person % 3 == 0)[:, None]
    fitting = replace(examples, labels=np.where(fits, examples.labels, np.int8(NEITHER)))
    rows, weights = thin(np.where(fits, np.int8(NEITHER), examples.labels), 2, 10**6, np.random.default_rng(0))
    scored = examples.excerpts(histories, rows), examples.age_days[rows]

    def indicators(excerpts: Histories, age_days: np.ndarray) -> np.ndarray:
        table = np.zeros((len(excerpts), len(excerpts.names) + 1))
        table[excerpts.person, excerpts.token], table[:, -1] = 1, age_days / DAYS_PER_YEAR - 65
        return table

    def logistic(outcome: str) -> np.ndarray:
        labels = fitting.of([outcome]).labels
        own, _ = thin(labels, 20, 10**6, np.random.default_rng(0))
        table = indicators(fitting.excerpts(histories, own), fitting.age_days[own])
        model = LogisticRegression(C=0.05, solver="newton-cholesky").fit(table, labels[own, 0])
        return model.decision_function(indicators(*scored))

    plan = encoder_plan("auto", int((fitting.labels == CASE).any(axis=1).sum()), "cpu")
    models = {
        "Logistic regression": lambda: [logistic(outcome) for outcome in examples.outcomes],
        "Age alone": lambda: [scored[1]] * len(examples.outcomes),
        "`boosting`": lambda: [fit_boosting(histories, fitting.of([o]), 0).scores(*scored) for o in examples.outcomes],
        "`encoder`": lambda: fit_encoder(histories, fitting, plan, 0, torch.device("cpu")).scores(*scored).T,
    }
    print(f"| | {' | '.join(examples.outcomes)} | CPU seconds | Over logistic regression |\n|---|---|---|---|---|---|")
    baseline = None
    for name, scores_of in models.items():
        start = time.process_time()
        scores = scores_of()
        seconds = time.process_time() - start
        baseline = baseline or seconds
        aucs = [
            roc_auc_score(labels == CASE, score, sample_weight=weights * (labels != NEITHER))
            for labels, score in zip(examples.labels[rows].T, scores, strict=True)
        ]
        print(f"| {name} | {' | '.join(f'{auc:.3f}' for auc in aucs)} | {seconds:.1f} | {seconds / baseline:.1f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        simulated = simulated_examples(Path(scratch) / "ukb", int(sys.argv[1]) if len(sys.argv) > 1 else 60_000)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        compare(*simulated)
