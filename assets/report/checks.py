"""The section on every table's checks and notes."""

from collections.abc import Sequence
from dataclasses import dataclass

from lifecourse.assets.build import Build
from lifecourse.assets.steps import Step, cutoff_date
from lifecourse.assets.store.manifest import Manifest


@dataclass(frozen=True)
class CheckedTable:
    name: str
    description: str
    manifest: Manifest

    @property
    def n_tolerated(self) -> int:
        """Checks that found faults, though few enough to pass."""
        return sum(check.count > 0 for check in self.manifest.checks)


def checked_tables(build: Build, steps: Sequence[Step]) -> list[CheckedTable]:
    return [
        CheckedTable(
            output.table + (f" at {step.cutoff}" if cutoff_date(step.cutoff) else ""),
            output.description,
            build.manifest(step.key(output.table)),
        )
        for step in steps
        for output in step.outputs
    ]
