"""The settings of a cohort in the Delphi authors' binary files."""

from typing import ClassVar

from pydantic import Field

from lifecourse.assets.extract.settings import Cohort


class DelphiBinCohort(Cohort):
    has_calendar: ClassVar[bool] = False
    has_given_split: ClassVar[bool] = True
    uses_authors_auc: ClassVar[bool] = True

    end_age_years: float | None = Field(None, gt=0, le=150)
