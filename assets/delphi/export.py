"""A cohort as the files that the Delphi authors' code trains on."""

from typing import TYPE_CHECKING

from lifecourse.assets.engine.step import Folder
from lifecourse.expectations.suite import Measure
from lifecourse.sql import literal, query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

EXPORT = Folder("delphi_bin", "train.bin, val.bin and labels.csv for the Delphi authors' code.", holds_ids=True)


def export_bin(build: "Build") -> None:
    import numpy as np
    import pyarrow as pa

    from lifecourse.models.delphi.vocabulary import label, published_vocabulary, token_indices

    folder, vocabulary = build.folder(EXPORT.table), published_vocabulary()
    (folder / "labels.csv").write_bytes("".join(f"{label(token)}\n" for token in vocabulary).encode())
    indices = token_indices(vocabulary)
    build.db.register("bin_tokens", pa.table({"token": list(indices), "token_index": list(indices.values())}))
    build.db.execute(f"CREATE TABLE bin_people AS {query('delphi/bin_people')}")
    build.db.execute(
        f"COPY (SELECT number, person_id FROM bin_people ORDER BY number) TO {literal(folder / 'ids.csv')}"
    )
    written = 0
    for split, name in (("train", "train.bin"), ("validation", "val.bin")):
        build.set(split=split)
        with (folder / name).open("wb") as file:
            for rows in build.db.sql(query("delphi/bin_rows")).to_arrow_reader(500_000):
                file.write(np.stack([column.to_numpy() for column in rows.columns], axis=1).astype("<u4").tobytes())
                written += len(rows)
    unknown = build.value("SELECT count(*) FROM sequences ANTI JOIN bin_tokens USING (token)")
    build.expect(EXPORT.table, Measure("tokens lost or doubled", abs(build.rows("sequences") - written - unknown)))
    if unknown:
        build.note(EXPORT.table, f"{unknown:,} tokens are not in the published vocabulary and were left out.")
