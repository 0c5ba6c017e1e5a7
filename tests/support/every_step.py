"""A study that has every kind of step. Its files need not exist."""

from studies import write_study

from lifecourse.assets.plan import Plan
from lifecourse.assets.study import load_study


def every_step(folder):
    sources = ("ukb", "denmark", "mimic", "meds", "events", "delphi-bin")
    cohorts = {source: {"source": source, "path": source, "export_meds": True} for source in sources}
    cohorts["borrower"] = {"source": "denmark", "path": "other", "model": "ukb/2020-06-30"}
    cohorts["adapter"] = {"source": "ukb", "path": "small", "model": "ukb/2020-06-30", "adapt": "finetune"}
    sections = {
        "delphi": {"export_bin": True},
        "evaluation": {"published_auc": {"paper": "auc.csv"}},
        "comparators.autoprognosis": {"python": "python"},
        "comparators.predictions.theirs": {"path": "theirs.csv", "cohort": "ukb"},
        "comparators.language_models.chat": {"url": "http://127.0.0.1:1/v1", "model": "any"},
    }
    return Plan(load_study(write_study(folder, cohorts, **sections))).steps
