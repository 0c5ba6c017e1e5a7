"""The result tables against scikit-learn on the very models that were trained, and what must not change them."""

import json
import re
import shutil
from datetime import date

import numpy as np
import polars as pl
import pytest
from clinics import CENTRES, clinic_population
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score
from studies import build, content_hashes, events_study, manifest, table, write_study

from lifecourse.assets.behrt import training as cell_training
from lifecourse.assets.behrt.budget import SCOPES
from lifecourse.assets.codes.disease_groups import groups_of
from lifecourse.assets.engine.upkeep import tidy_store
from lifecourse.assets.study import load_study
from lifecourse.models.behrt.bundle import load_bundle
from lifecourse.models.behrt.visits import Visits
from lifecourse.models.delphi.job import FEWEST_TUNING_PEOPLE
from lifecourse.models.errors import ModelError

GROUPS = list(groups_of("icd10_blocks"))
SETTINGS = {"seeds": [0, 1], "min_visits": [2], "rounds": 3, "client_share": 0.7, "fedprox": 0.01, "device": "cpu"}
N_PEOPLE = 700
FEDERATED = {"training": "federated", "pretraining": "federated", "pretraining_min_visits": 1}


def run(folder, people, events, **sections):
    study = events_study(folder, people, events, **{"behrt": SETTINGS, **sections})
    build(study, select=["next_visit"])
    return study


def watch_training(patch, seen, stop_after=None):
    """Record each job with its outcome, and stop as Ctrl-C would."""
    train_each = cell_training.train_each

    def watched(jobs, *arguments):
        for job, trained in zip(jobs, train_each(jobs, *arguments), strict=True):
            if len(seen) == stop_after:
                raise KeyboardInterrupt
            seen[job.label] = job, trained
            yield trained

    patch.setattr(cell_training, "train_each", watched)


def notes(study, cohort="c"):
    return " ".join(manifest(study, f"{cohort}/next_visit/cutoff=none")["notes"])


class Examples:
    """Rows of behrt_examples, taken apart in plain Python."""

    def __init__(self, rows):
        self.centre = rows["centre"].to_numpy()
        histories = list(zip(rows["groups"].to_list(), rows["input_visits"], strict=True))
        self.labels = np.array([[group in visits[j] for group in GROUPS] for visits, j in histories])
        self.last = np.array([[group in visits[j - 1] for group in GROUPS] for visits, j in histories])
        self.new = np.array([[all(g not in v for v in visits[:j]) for g in GROUPS] for visits, j in histories])
        visits = [visit for of_person, _ in histories for visit in of_person]
        self.visits = Visits.from_counts(
            rows["groups"].list.len(),
            np.concatenate(rows["age_years"].to_list()),
            np.concatenate(rows["years"].to_list()),
            list(map(len, visits)),
            [GROUPS.index(group) for visit in visits for group in visit],
            rows["input_visits"],
        )

    def precision(self, scores):
        return np.array([average_precision_score(*pair) for pair in zip(self.labels, scores, strict=True)])


@pytest.fixture(scope="module")
def jobs():
    return {}


@pytest.fixture(scope="module")
def study(tmp_path_factory, jobs):
    with pytest.MonkeyPatch.context() as patch:
        watch_training(patch, jobs)
        return run(tmp_path_factory.mktemp("grid"), *clinic_population(N_PEOPLE))


@pytest.fixture(scope="module")
def held_out(study):
    return Examples(table(study, "behrt_examples").filter(pl.col("input_visits") >= 2, split="validation"))


@pytest.fixture(scope="module")
def precision(study, jobs, held_out):
    """Of each model on each test person, by the label of its job."""
    models = {label: trained.model for label, (job, trained) in jobs.items() if job.plan.stage == "next_visit"}
    return {label: held_out.precision(model.logits(held_out.visits)) for label, model in models.items()}


def row(study, name, **where):
    (found,) = table(study, name).filter(**where).to_dicts()
    return found


def over_seeds(precision, model):
    return np.mean([precision[f"{model}, seed {seed}"] for seed in (0, 1)], axis=0)


def interval(values):
    return stats.ttest_1samp(values, 0).confidence_interval()


def test_a_kept_bundle_gives_the_scores_of_its_row(study, held_out):
    folder = load_study(study).output / "c" / "behrt" / "cutoff=none"
    assert set(json.loads((folder / "models.json").read_text())["models"]) == {
        *("central_2", "federated_2", "federated_2_no_pretraining"),
        *(f"federated_2_after_{start}" for start in ("central_1", "central_3", "federated_3")),
        *(f"pretrained_{way}_{visits}" for way in ("central", "federated") for visits in (1, 3)),
    }
    scores, labels, new = load_bundle(folder / "federated_2").logits(held_out.visits), held_out.labels, held_out.new
    found = row(study, "next_visit", **FEDERATED, seed=0)
    assert found["average_precision"] == pytest.approx(average_precision_score(labels, scores, average="samples"))
    assert found["auc"] == pytest.approx(roc_auc_score(labels, scores, average="samples"))
    assert (found["ci_low"], found["ci_high"]) == pytest.approx(interval(held_out.precision(scores)))
    of_new = [average_precision_score(y[n], s[n]) for y, s, n in zip(labels, scores, new, strict=True) if y[n].any()]
    assert found["new_average_precision"] == pytest.approx(np.mean(of_new))
    assert (found["n_people"], found["n_people_new"]) == (len(labels), len(of_new))


def test_local_is_the_mean_of_the_centres_by_their_training_people(study, jobs, precision):
    labels = [label for label in jobs if label.startswith("local_2, seed 1")]
    sizes = [len(jobs[label][0].clients[0].fitting) for label in labels]
    found = row(study, "next_visit", training="local", seed=1)
    assert sorted(jobs[label][0].clients[0].name for label in labels) == list(CENTRES)
    assert found["average_precision"] == pytest.approx(np.average([precision[k].mean() for k in labels], weights=sizes))
    assert table(study, "next_visit")["n_train"].unique().to_list() == [sum(sizes)]


def test_drawn_centres_stand_for_all_where_the_budget_allows_no_more(tmp_path, monkeypatch):
    monkeypatch.setattr("lifecourse.assets.behrt.grid.SCOPES", (SCOPES[0], SCOPES[-1]._replace(local_centres=2)))
    watch_training(monkeypatch, jobs := {})
    study = run(tmp_path, *clinic_population(400), behrt={"rounds": 1, "cpu_hours": 1e-6, "device": "cpu"})
    held_out = Examples(table(study, "behrt_examples").filter(pl.col("input_visits") >= 1, split="validation"))
    sizes = {client.name: len(client.fitting) for client in jobs["federated_1, seed 0"][0].clients}
    local = {job.clients[0].name: t.model for label, (job, t) in jobs.items() if label.startswith("local_1")}
    assert len(local) == 2 < len(sizes) and "trained at 2 of" in notes(study) and "fewer seeds" in notes(study)

    # Each stands for half of the people, unless the largest has more than that itself.
    largest, total = max(sizes, key=sizes.get), sum(sizes.values())
    first = max(0.5, sizes[largest] / total)
    weights = [first if name == largest else 1 - first for name in local]
    means = [held_out.precision(model.logits(held_out.visits)).mean() for model in local.values()]
    found = row(study, "next_visit", training="local")
    assert (found["average_precision"], found["n_train"]) == (pytest.approx(np.dot(weights, means)), total)
    assert set(table(study, "next_visit_centres")["centre"]) == local.keys()


def test_each_model_starts_from_its_own_pretraining(study, jobs):
    pretrained = {id(trained.weights): job for job, trained in jobs.values() if job.plan.stage == "masked"}
    for label, (job, _) in jobs.items():
        assert (job.start is None) == (job.plan.stage == "masked" or "no_pretraining" in label)
        if job.start is not None:
            before = pretrained[id(job.start)]
            way, visits = re.findall(r"after_(\w+)_(\d)", label)[0] if "after" in label else (job.plan.way, 1)
            assert (before.plan.way, [c.name for c in before.clients]) == (way, [c.name for c in job.clients])
            assert min(client.fitting.n_visits.min() for client in before.clients) == int(visits)


def test_a_centres_gain_is_on_its_own_test_people(study, jobs, precision, held_out):
    for centre in CENTRES:
        own, found = held_out.centre == centre, row(study, "next_visit_centres", centre=centre)
        labels = [k for k in precision if k.startswith("local") and jobs[k][0].clients[0].name == centre]
        local = np.mean([precision[label] for label in labels], axis=0)[own]
        gains = over_seeds(precision, "federated_2")[own] - local
        assert (found["n_people"], found["gain"]) == (own.sum(), pytest.approx(gains.mean()))
        assert found["local_average_precision"] == pytest.approx(local.mean())
        assert (found["ci_low"], found["ci_high"]) == pytest.approx(interval(gains))


def test_intervals_over_seeds_and_paired_differences(study, precision):
    means = [precision[f"central_2, seed {seed}"].mean() for seed in (0, 1)]
    found = row(study, "next_visit_summary", training="central")
    assert means[0] != means[1]
    assert (found["seeds"], found["average_precision"]) == (2, pytest.approx(np.mean(means)))
    assert (found["ci_low"], found["ci_high"]) == pytest.approx(np.clip(interval(means), 0, 1))
    for training, against, other in (("central", "federated", ""), ("federated", "no_pretraining", "_no_pretraining")):
        main = {"training": training, "pretraining": training, "pretraining_min_visits": 1}
        gaps = over_seeds(precision, f"{training}_2") - over_seeds(precision, f"federated_2{other}")
        found = row(study, "next_visit_differences", **main, against=against)
        assert (found["difference"], found["ci_low"], found["ci_high"]) == pytest.approx((gaps.mean(), *interval(gaps)))


def test_the_baselines_and_the_measures_of_a_group(study, held_out):
    rows = table(study, "behrt_examples").filter(pl.col("groups").list.len() > 2, split="train", tuning=False)
    shares = Examples(rows.with_columns(pl.col("input_visits").clip(2))).labels.mean(axis=0)
    baselines = {"frequency": shares + 0 * held_out.last, "repeat_last": shares + 2 * held_out.last}
    for name, scores in baselines.items():
        expected = held_out.precision(scores).mean()
        assert row(study, "next_visit", training=name)["average_precision"] == pytest.approx(expected)
    found = row(study, "next_visit_groups", training="repeat_last", disease_group="I20-I25")
    labels, last, new = (a[:, GROUPS.index("I20-I25")] for a in (held_out.labels, held_out.last, held_out.new))
    assert (found["name"], found["n_cases"]) == ("Ischaemic heart diseases", labels.sum())
    assert (found["n_people_new"], found["n_cases_new"]) == (new.sum(), labels[new].sum())
    assert (found["auc"], found["new_auc"]) == (pytest.approx(roc_auc_score(labels, last)), 0.5)


def test_the_curve_and_the_bytes_sent(study, jobs):
    where = {"stage": "next_visit", **FEDERATED, "seed": 0}
    curve, traffic = table(study, "behrt_curve").filter(**where).sort("round"), row(study, "behrt_traffic", **where)
    job, trained = jobs["federated_2, seed 0"]
    assert (curve["round"].to_list(), job.plan.proximal) == ([1, 2, 3], 0.01)
    assert curve.filter("is_best")["round"].to_list() == [trained.best_round]
    assert (traffic["centres"], traffic["centres_per_round"]) == (3, 2)
    assert traffic["model_bytes"] == 4 * sum(weight.numel() for weight in trained.weights.values())
    # Each round, two centres fetch and return the weights, and every centre with tuning people fetches them to judge.
    copies = 3 * (2 * 2 + sum(len(client.tuning) > 0 for client in job.clients))
    assert traffic["bytes_sent"] == curve["bytes_sent"][-1] == copies * traffic["model_bytes"]


def test_no_choice_uses_test_people(study, tmp_path):
    people, events = clinic_population(N_PEOPLE)
    tested = set(table(study, "splits").filter(split="validation")["person_id"])
    events = [{**event, "code": "A01"} if event["person_id"] in tested else event for event in events]
    events += [{"person_id": person, "code": "B20", "date": date(2001, 1, 1)} for person in sorted(tested)]
    people = [{**person, "centre": "Elsewhere"} if person["person_id"] in tested else person for person in people]
    before, after = (content_hashes(load_study(s).output) for s in (study, run(tmp_path, people, events)))
    same = {key.split("/")[1] for key in before if before[key] == after[key]}
    assert {"behrt", "behrt_curve", "behrt_traffic"} <= same and "next_visit" not in same
    assert table(study, "behrt_curve")["n_tuning"].min() >= FEWEST_TUNING_PEOPLE  # or no round would be chosen


def test_a_killed_run_goes_on_without_redoing_a_cell_and_ends_alike(study, jobs, tmp_path, capsys):
    first, second = {}, {}
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        watch_training(patch, first, stop_after=list(jobs).index("local_2, seed 0, centre 2"))
        run(tmp_path, *clinic_population(N_PEOPLE))
    with pytest.MonkeyPatch.context() as patch:
        watch_training(patch, second)
        build(tmp_path, select=["next_visit"])
    assert "going on, with 4 of 14 models finished" in capsys.readouterr().err
    assert "federated_2, seed 1" in first and not any(k.startswith(("central_2", "federated_2,")) for k in second)
    assert content_hashes(tmp_path / "out") == content_hashes(load_study(study).output)


def test_a_withdrawal_closes_the_bundles(study, tmp_path):
    folder = shutil.copytree(study.parent, tmp_path / "study")
    (folder / "withdrawn.csv").write_text("7100001\n")
    changed = events_study(folder, *clinic_population(N_PEOPLE), {"withdrawals": "withdrawn.csv"}, behrt=SETTINGS)
    tidy_store(load_study(changed))
    assert "7100001" not in table(changed, "behrt_examples")["person_id"]
    with pytest.raises(ModelError, match="has withdrawn"):
        load_bundle(folder / "out" / "c" / "behrt" / "cutoff=none" / "central_2")


def test_a_cohort_without_centres_has_only_central_training_and_only_on_request(tmp_path):
    people, events = clinic_population(60)
    people = [{**person, "centre": None} for person in people]
    study = run(tmp_path, people, events, behrt={})
    assert table(study, "visits").is_empty() and table(study, "next_visit").is_empty()
    assert "name the cohort in the setting cohorts" in notes(study)
    run(tmp_path, people, events, behrt={"cohorts": "c", "rounds": 1}, delphi={"steps": 50})
    assert set(table(study, "next_visit")["training"]) == {"central", "repeat_last", "frequency"}
    assert "There is no federated or local BEHRT" in notes(study) and "cut short" not in notes(study)


def test_the_real_demo_runs_through_and_is_called_too_small(shared_data, tmp_path):
    cohort = {"source": "mimic", "path": shared_data / "mimic-iv-demo"}
    study = write_study(tmp_path, {"c": cohort}, delphi={"steps": 2})
    build(study, select=["next_visit"])
    assert set(table(study, "next_visit")["training"]) == {"central", "federated", "local", "repeat_last", "frequency"}
    assert "This cohort is too small to judge a model" in notes(study)
    assert table(study, "behrt_curve")["round"].max() <= 2
    assert "cut short by steps under [delphi]" in notes(study)


def test_the_paper_preset_trains_the_published_network_on_the_stored_examples(tmp_path):
    behrt = {"preset": "paper", "seeds": [0], "min_visits": [2], "rounds": 1, "local_epochs": 1, "device": "cpu"}
    study = run(tmp_path, *clinic_population(30), behrt=behrt, delphi={"steps": 1})
    model = load_bundle(tmp_path / "out" / "c" / "behrt" / "cutoff=none" / "federated_2")
    assert (model.shape.layers, model.shape.width, model.description["plan"]["learning_rate"]) == (6, 288, 3e-5)
    fitting = table(study, "behrt_examples").filter(pl.col("input_visits") >= 2, split="train", tuning=False)
    assert table(study, "next_visit")["n_train"].to_list() == [len(fitting)] * 9
    assert "cut short" not in notes(study)
