-- Every register sees a synthetic person up to their exit.
SELECT
    person_id,
    age_in_days(birth_date, records_start_date) AS records_start_age_days,
    age_in_days(birth_date, entry_date) AS entry_age_days,
    age_in_days(birth_date, exit_date) AS hospital_end_age_days,
    hospital_end_age_days AS cancer_end_age_days,
    hospital_end_age_days AS death_end_age_days
FROM people
