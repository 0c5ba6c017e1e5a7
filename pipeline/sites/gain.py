"""What the federated model gains at one site, on its own test people. None of this is sent."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from lifecourse.assets.behrt.measures import Evaluator
from lifecourse.assets.behrt.results import FEWEST_TO_JUDGE
from lifecourse.assets.behrt.tables import interval
from lifecourse.assets.engine.store import Store, remove_folder
from lifecourse.assets.errors import InputError
from lifecourse.models.behrt import measures
from lifecourse.models.behrt.model import Behrt
from lifecourse.models.behrt.network import Weights
from lifecourse.models.behrt.training import BehrtJob, train
from lifecourse.sites.messages import Finish
from lifecourse.sites.records import Records
from lifecourse.sites.remote import STAGE_NAMES
from lifecourse.sites.results import write_table

GAIN_NAME = "gain.csv"


def write_gain(
    output: Path, records: Records, finish: Finish, weights: Weights, device: torch.device, say: Callable[[str], None]
) -> None:
    agreement, threads, work = finish.agreement, records.study.run.machine_threads, Store(output).work
    groups = agreement.groups
    judge = Evaluator(records.people, agreement.terms.min_visits, len(groups))
    scores: dict[str, NDArray] = {
        "federated": Behrt(agreement.shape, "next_visit", groups, weights, device).logits(judge.people, threads)
    }
    clients = records.clients(agreement.terms, "site")
    if "next_visit" in clients and len(judge.people):
        say("Training on this site's people alone, to compare.")
        start = None
        for stage, client in clients.items():
            plan, name = agreement.plan_alone(stage, len(client.fitting)), STAGE_NAMES[stage]
            alone = train(
                BehrtJob(plan, groups, [client], start, work / f"{name}.safetensors", name), device, threads, say
            )
            start = alone.weights
        shares = measures.frequencies(clients["next_visit"].fitting, len(groups))
        scores["local"] = alone.model.logits(judge.people, threads)
        scores["repeat_last"] = measures.repeat_last_scores(judge.people, shares)
        scores["frequency"] = measures.frequency_scores(judge.people, shares)
    if not all(np.isfinite(values).all() for values in scores.values()):
        raise InputError(f"{output}: a model's predictions are not finite. Ask the coordinator to try another seed.")

    by_person = {name: measures.by_person(values, judge.labels, judge.had) for name, values in scores.items()}
    is_simulated = finish.provenance.is_simulated or records.cohort.is_simulated
    rows = [_row(name, own, by_person["federated"]) | {"is_simulated": is_simulated} for name, own in by_person.items()]
    write_table(output / GAIN_NAME, rows)
    remove_folder(work)

    if len(judge.people):
        say(f"Average precision on this site's {len(judge.people):,} test people{' (simulated)' * is_simulated}:")
        for row in rows:
            gain = (
                "  federated gains {gain:+.3f} ({ci_low:+.3f} to {ci_high:+.3f})" if row["ci_low"] is not None else ""
            )
            say(("  {training:<12}{average_precision:.3f}" + gain).format(**row))
    if len(judge.people) < FEWEST_TO_JUDGE:
        say(f"Note: this site is too small to judge a model: it has fewer than {FEWEST_TO_JUDGE} test people.")
    say(f"Gain: {output / GAIN_NAME}")


def _row(training: str, own: NDArray[np.float64], federated: NDArray[np.float64]) -> dict[str, object]:
    """Both are (measures, people), NaN where a measure does not apply to the person."""
    known = dict(zip(measures.MEASURES, (values[~np.isnan(values)] for values in own), strict=True))
    gains = (federated[0] - own[0])[~np.isnan(own[0]) & (training != "federated")]
    return {
        "training": training,
        **{name: float(values.mean()) if len(values) else None for name, values in known.items()},
        "gain": float(gains.mean()) if len(gains) else None,
        **interval(gains, lowest=-1),
        "n_people": len(known["average_precision"]),
        "n_people_new": len(known["new_average_precision"]),
    }
