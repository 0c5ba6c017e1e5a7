"""Five imputed copies of made-up covariates, against statsmodels' MICEData with the same cycles and donors."""

import argparse
import time

import numpy as np
import pandas as pd
from statsmodels.imputation.mice import MICEData

from lifecourse.models.imputation import N_DONORS, imputations

N_COLUMNS, N_WITH_GAPS, COPIES, CYCLES = 33, 17, 5, 5


def covariates(n_people: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n_people, N_COLUMNS)) + rng.normal(size=(n_people, 1))
    values[:, :N_WITH_GAPS][rng.random((n_people, N_WITH_GAPS)) < 0.05] = np.nan
    return values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=20_000)
    values = covariates(parser.parse_args().people)

    start = time.process_time()
    for _ in imputations(values, np.ones(len(values), bool), copies=COPIES, cycles=CYCLES):
        pass
    ours = time.process_time() - start

    start = time.process_time()
    chain = MICEData(pd.DataFrame(values).add_prefix("x"), k_pmm=N_DONORS, rng=np.random.default_rng(0))
    chain.update_all(1)
    theirs = (time.process_time() - start) * COPIES * CYCLES
    print(f"{len(values):,} people: {ours:.1f} CPU seconds.")
    print(
        f"MICEData, from one cycle of {COPIES * CYCLES}: {theirs:.0f} CPU seconds, {theirs / ours:.0f} times as long."
    )


if __name__ == "__main__":
    main()
