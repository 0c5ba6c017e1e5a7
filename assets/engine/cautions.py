"""What can make a result mislead. A step raises one with `Build.caution`.

The step's own text can hold counts, dates and paths, so it stays with the data. The fixed sentence here stands in for
it among the report's findings and in a release. Manifests store the name, so renaming one drops it from stored tables.
"""

from collections.abc import Iterable
from enum import Enum
from typing import Self


class Caution(Enum):
    """The gravest come first."""

    PRIVACY_FLAG = (
        "The model shows signs of having learned single people. Treat it and its synthetic cohort as personal data."
    )
    NO_TRAINING_PROGRESS = "No step of Delphi's training improved on the untrained model."
    MISCALIBRATED = "Delphi's risks of one of the study's outcomes are miscalibrated, overall or in a subgroup."
    POSSIBLE_OVERLAP = (
        "The borrowed model was trained on the same source. If it has seen any of these people, its figures are too "
        "good."
    )
    DEATHS_UNSEEN = "The extract lacks some or all records of death. The rates assume that it misses no death."
    MIGRATIONS_UNSEEN = "The extract lacks some or all records of migration. The rates assume that it misses no move."
    ENDS_AT_LAST_TOKEN = "The files give no end of follow-up. The rates assume that it is each person's last token."
    NO_DATES_OF_DEATH = "The extract has no dates of death, so there are no results for death."
    DEATHS_IN_HOSPITAL_ONLY = "The extract has no deaths outside hospital, so the outcome death is death in hospital."
    DIAGNOSES_UNSEEN = "The extract lacks a register, a file or a column of diagnoses, so some rates may be too low."
    FOLLOW_UP_ASSUMED = (
        "The extract lacks some dates of entry, exit or migration, so follow-up is partly assumed and rates may be off."
    )
    NO_END_OF_CONTACT = (
        "The extract lacks the ends of some contacts. The results assume that their diagnoses were known at the start."
    )
    UNCONFIRMED_DIAGNOSES = (
        "The extract cannot mark some suspected or refuted diagnoses. The results assume that it holds none."
    )
    REGISTER_FILE_EMPTY = "A register's file in the extract has no rows, so its events are not seen."
    FILES_NOT_READ = "Some files in the extract's folder look like tables, and were not read."
    VALUES_UNSEEN = "A file of measurements has no column of values, so no model reads them."
    VALUES_IMPOSSIBLE = "Many values of a measurement are impossible and are left out. The rest may be in mixed units."
    LIFESTYLE_UNDATED = "Some lifestyle values have no date, so no model reads them."
    WITHDRAWALS_UNMATCHED = "The list of withdrawals is empty, or has ids that are not in the extract."
    DRIFT_UNCHECKED = "This extract was not compared with the one before it."
    SMALL_COHORT_WITH_SILENCE = (
        "Some years or people of this small cohort have next to no records. If the register did not see them, rates "
        "are too low."
    )
    SAME_PEOPLE = "The borrowed model has learned from this cohort, so this is no external validation."
    NO_EARLY_STOPPING = "Delphi had too few people to stop its training early, and may overfit."
    ICD9_DROPPED = "Diagnoses in ICD-9 were dropped, so people seem well in the years in which it was used."
    CODES_UNMAPPED = "A map lacks the codes of many diagnoses, so the diseases it leads to may have too few cases."
    UNKNOWN_CODES = "Some codes here are unknown to a model, and are left out of its results."
    OUTCOME_WITH_LONG_CODES = (
        "A model has no rate for a named outcome as it is defined, and ranks it by the risk of a wider or narrower one."
    )
    OUTCOME_PARTLY_UNSEEN = (
        "The extract lacks some of what a named outcome's definition needs, so it has too few cases."
    )
    OUTCOME_MISSES_SHORT_CODES = (
        "A list has codes of four or more characters, and misses the diagnoses that are recorded with only three."
    )
    HORIZON_PAST_FOLLOW_UP = "A horizon has no longitudinal test, because its window closes after follow-up ends."
    INDEX_IN_WASHOUT = "Some people's index date lies in a wash-out, so they are tested for death and for no disease."
    NOBODY_SEEN_TO_THE_END = (
        "For some outcomes nobody is seen to the end of the window, so they have no weighted AUC and no calibration."
    )
    AUTHORS_SAMPLING = (
        "The AUCs by age band follow the rule of Shmatko et al., which chooses people by what happens later. They are "
        "for comparison with published figures, and can be too high."
    )
    PUBLISHED_RECIPE = "The published recipe has no censoring or late entry, so its risks are not calibrated."

    SCORE_WITHOUT_CONDITIONS = "A clinical score finds nobody with one of its conditions, so it may underrate people."
    COMPARATOR_NOT_A_RISK = "A comparator's risks are not all probabilities, so it is ranked but not calibrated."
    COMPARATOR_CUT_SHORT = "A learned comparator was cut short by steps under [delphi], which favours Delphi."
    COMPARATOR_EXTRAPOLATED = (
        "A learned comparator had few people to learn a long horizon from, and extrapolates its risks."
    )
    COMPARATOR_WITHOUT_TIME = "A comparator's file gives no prediction time, and is taken to use nothing later."
    COMPARATOR_FROM_OLDER_RECORDS = "A comparator predicted from older records than Delphi did."

    EXTRAPOLATED_LIVES = "In generated lives, diseases before the age of entry come by age and sex alone."
    PRIVACY_UNDECIDED = "A privacy check is undecided. Do not read the lack of a flag as a pass."
    PRIVACY_NOT_MEASURED = "The privacy of the synthetic cohort is not measured here."
    PRIVACY_OF_A_CHECKPOINT = (
        "The privacy checks take the checkpoint to be trained on this cohort. If not, they say nothing."
    )

    BEHRT_NO_TUNING = "BEHRT had too few tuning people to choose a round, and keeps the last."
    BEHRT_FEW_TEST_PEOPLE = "Some or all of BEHRT's results rest on too few test people to judge it."
    BEHRT_CUT_SHORT = "BEHRT was cut short by steps under [delphi], which favours local training."
    BEHRT_PEOPLE_WITHOUT_CENTRE = "BEHRT leaves out the training people who have no centre."
    BEHRT_SAMPLED_CENTRES = "Local BEHRT was trained at a sample of the centres, which its intervals do not allow for."
    BEHRT_ONE_CENTRE = "There is only one centre, so BEHRT's three ways all see the same records."
    BEHRT_CENTRE_FROM_ALL_STAYS = (
        "A patient's centre rests on all their stays, the predicted one too, which can favour local BEHRT."
    )

    def saying(self, text: str) -> "CautionText":
        return CautionText(text, self)


class CautionText(str):
    """A note that is a caution, so that code with no `Build` can return it among its other remarks."""

    caution: Caution

    def __new__(cls, text: str, caution: Caution) -> Self:
        remark = super().__new__(cls, text)
        remark.caution = caution
        return remark


def cautions_named(names: Iterable[str]) -> list[Caution]:
    """Gravest first. A stored name that is no longer a caution is passed over."""
    names = set(names)
    return [caution for caution in Caution if caution.name in names]
