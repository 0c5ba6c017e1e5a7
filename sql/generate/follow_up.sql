-- Every register sees a synthetic person up to their exit. The dates are nominal, so there is no calendar.
SELECT
    person_id,
    NULL::DATE AS birth_date,
    age_in_days(people.birth_date, records_start_date) AS records_start_age_days,
    age_in_days(people.birth_date, washout_end_date) AS washout_end_age_days,
    age_in_days(people.birth_date, entry_date) AS entry_age_days,
    age_in_days(people.birth_date, exit_date) AS hospital_end_age_days,
    hospital_end_age_days AS cancer_end_age_days,
    hospital_end_age_days AS death_end_age_days,
    []::STRUCT(leave_age_days INTEGER, return_age_days INTEGER, washout_end_age_days INTEGER)[] AS absences
FROM people
