"""Making tables and views that are named after their queries."""

from typing import Literal

from lifecourse.assets.engine.build import Build
from lifecourse.sql import query


def create(build: Build, kind: Literal["TABLE", "VIEW"], *names: str) -> None:
    for name in names:
        build.db.execute(f"CREATE {kind} {name} AS {query(f'extract/denmark/{name}')}")
