"""Run by AutoPrognosis's own interpreter, so it imports nothing of Lifecourse. It sees numbers and no ids."""

import os
import threading
import time
from pathlib import Path
from typing import Any

from dagster_pipes import open_dagster_pipes


def main() -> None:
    with open_dagster_pipes() as pipes:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
        import numpy as np
        import pandas as pd
        from autoprognosis.studies.classifiers import ClassifierStudy  # type: ignore[import-not-found]

        folder = Path(pipes.get_extra("folder"))
        for task, title in pipes.get_extra("tasks").items():
            pipes.report_custom_message(f"searching a model for {title}")
            with np.load(folder / f"{task}.npz", allow_pickle=False) as arrays:
                train, asked = (pd.DataFrame(arrays[name]).add_prefix("x") for name in ("train", "asked"))
                is_case, searched = pd.Series(arrays["is_case"].astype(int)), arrays["searched"]
            study = ClassifierStudy(
                dataset=train.assign(target=is_case)[searched].reset_index(drop=True),
                target="target",
                workspace=folder / task,
                sample_for_search=False,
                score_threshold=0,  # by default it gives no model under an AUC of 0.65
                **pipes.get_extra("search"),
            )
            model: Any = study.run()
            pipes.report_custom_message(f"fitting it on {len(train):,} people")
            model.fit(train, is_case)
            scores = np.asarray(model.predict_proba(asked), dtype=float)[:, 1]
            np.savez(folder / f"{task}-scores.npz", scores=scores, model=np.array(str(model.name())))


def _stop_with_parent() -> None:
    """A search takes hours. Writing fails once a killed parent no longer reads."""
    try:
        while True:
            time.sleep(1)
            os.write(1, b"\n")
    except OSError:
        os._exit(1)


if __name__ == "__main__":
    main()
