"""The allow-list: the tables and columns that may be released, and the counts that decide their suppression."""

from lifecourse.release.allowed import bands, behrt, cohort, explain, generate, summaries, window

# The names of codes come last, since they follow what the others release.
_PARTS = (cohort, bands, window, explain, generate, behrt, summaries)
SHEETS = {sheet.suite.table: sheet for part in _PARTS for sheet in part.SHEETS}

# A table with a person_id needs no reason.
WITHHELD = {
    "age_sex_calendar": "Its steps can rest on few cases.",
    "age_sex_rates": "Its hazards and rates give back the cases of each year of age.",
    "coverage": "A month holds few records, and its time followed can give back one person's day of entry or exit.",
    "record_codes": "It lists codes and names that one person has.",
    "covariate_codes": "It counts the rows of rare codes.",
    "model_overlap": "A release says the same in a caution.",
    "notes": "Its sentences hold exact counts.",
    "checks": "It counts faults down to one row.",
    "shap_effects_by_time": "Millions of thin cells. The strongest pairs are in effect_checks_by_time.",
    "auc_bands": "A small band's AUC could be had from the mean and the other bands.",
    "auc_chapters": "It counts rare diseases. The report draws the chapters from the released auc.",
}
