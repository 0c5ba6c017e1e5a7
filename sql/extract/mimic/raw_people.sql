-- There is no birth date. Someone aged 52 in the anchor year 2180 is taken as born on 1 January 2128.
WITH stays AS (
    SELECT
        person_id,
        min(admit_time)::DATE AS first_admission,
        max(greatest(admit_time, discharge_time, emergency_out_time))::DATE AS last_discharge,
        min(death_time)::DATE AS hospital_death
    FROM raw_admissions
    GROUP BY person_id
),

-- As in Ben Shoham and Rappoport (arXiv:2305.13052): the unit of the single longest transfer, not the longest in sum.
-- Of equal ones the earliest wins, so the order of the file's rows does not matter.
longest AS (
    SELECT person_id, arg_min(careunit, (-epoch(outtime - intime), intime, careunit)) AS centre
    FROM judged_transfers
    WHERE drop_reason IS NULL
    GROUP BY person_id
),

-- Deaths are recorded for a year after an emergency visit too.
emergency_visits AS (
    SELECT person_id, max(outtime)::DATE AS last_visit FROM transfers WHERE admission_id IS NULL GROUP BY person_id
)

SELECT
    person_id,
    named_sex(gender) AS sex,
    CASE WHEN anchor_age BETWEEN 0 AND 150 AND anchor_year BETWEEN 1900 AND 9000
        THEN make_date(anchor_year - anchor_age, 1, 1) END AS birth_date,
    first_admission AS records_start_date,
    first_admission AS entry_date,
    coalesce(dod, hospital_death) AS death_date,
    -- The year after a stay counts whether or not the patient came back, or time at risk would depend on the outcome.
    coalesce(death_date, greatest(last_discharge, last_visit) + 365) AS exit_date,
    absences,
    tidy_name(centre) AS centre,
    CASE WHEN person_id IS NOT NULL AND first_admission IS NULL THEN 'never admitted' END AS drop_reason
FROM patients
LEFT JOIN stays USING (person_id)
LEFT JOIN lapses USING (person_id)
LEFT JOIN longest USING (person_id)
LEFT JOIN emergency_visits USING (person_id)
