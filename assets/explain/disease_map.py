"""The tables `disease_map` and `disease_neighbours`."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from lifecourse.assets.engine.build import Build
from lifecourse.expectations.explain import DISEASE_MAP, DISEASE_NEIGHBOURS
from lifecourse.models.tokens import only_sex
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.models.delphi.model import Delphi

NEIGHBOURS = 10
# With fewer, the embeddings are little more than their random start.
FEWEST_TRAINING_PEOPLE = 2000


def write_map(model: "Delphi", build: Build) -> None:
    from lifecourse.assets.codes.names import chapter_name, disease_name
    from lifecourse.models.explain.embedding import UMAP_NEIGHBOURS, nearest, similarities, umap_coordinates

    model = model.without_named()
    codes, similarity = pa.array(model.outcomes), similarities(model)
    n_trained_on = model.description.get("training", {}).get("n_people", FEWEST_TRAINING_PEOPLE)
    if n_trained_on >= FEWEST_TRAINING_PEOPLE and len(codes) > UMAP_NEIGHBOURS:
        x, y = umap_coordinates(similarity, build.study.split.seed).T
    else:
        x = y = pa.nulls(len(codes), pa.float64())
        build.note(
            DISEASE_MAP.table,
            f"The map of diseases has no coordinates: that takes a model of {FEWEST_TRAINING_PEOPLE:,} people "
            f"and over {UMAP_NEIGHBOURS} diseases.",
        )
    names = [disease_name(code).removeprefix(f"{code} ") for code in model.outcomes]
    chapters = list(map(chapter_name, model.outcomes))
    sexes = pa.array(map(only_sex, model.outcomes), pa.string())
    placed = {"code": codes, "name": names, "chapter": chapters, "x": x, "y": y, "only_sex": sexes}
    build.db.register("placed", pa.table(placed))
    build.write(DISEASE_MAP.table, query("explain/disease_map"))

    neighbours = nearest(similarity, NEIGHBOURS)
    code, rank = (places.ravel() for places in np.indices(neighbours.shape))
    rows = {
        "code": codes.take(code),
        "rank": (rank + 1).astype(np.int32),
        "neighbour": codes.take(neighbours.ravel()),
        "cosine_similarity": similarity[code, neighbours.ravel()],
    }
    build.db.register("nearest", pa.table(rows))
    build.write(DISEASE_NEIGHBOURS.table, query("explain/disease_neighbours"))
