-- The columns of follow_up, but for the wash-outs.
SELECT
    person_id,
    sex,
    split,
    tuning,
    CASE WHEN getvariable('has_calendar') THEN birth_date END AS birth_date,
    age_in_days(birth_date, records_start_date) AS records_start_age_days,
    age_in_days(birth_date, entry_date) AS entry_age_days,
    age_in_days(birth_date, seen_date) AS exit_age_days,
    age_in_days(birth_date, least(seen_date, hospital_end_date)) AS hospital_end_age_days,
    age_in_days(birth_date, least(seen_date, cancer_end_date)) AS cancer_end_age_days,
    age_in_days(birth_date, least(seen_date, death_end_date)) AS death_end_age_days,
    [
        {leave_age_days: age_in_days(birth_date, a.leave_date), return_age_days: age_in_days(birth_date, a.return_date)}
        FOR a IN absences IF a.return_date <= seen_date
    ] AS absences
FROM followed
JOIN splits USING (person_id)
