WITH judged AS (
    SELECT
        *,
        CASE
            WHEN birth_date IS NULL THEN 'person not in the cohort'
            WHEN discharge_time::DATE < birth_date THEN 'before birth'
            WHEN discharge_time::DATE > last_record_date(death_date) THEN 'after death'
            WHEN groups IS NULL THEN 'no diagnosis that is used'
        END AS drop_reason
    FROM raw_admissions
    LEFT JOIN people USING (person_id)
    LEFT JOIN grouped USING (person_id, admission_id)
)

SELECT
    person_id,
    (row_number() OVER (PARTITION BY person_id, drop_reason ORDER BY admit_time, admission_id))::INTEGER AS visit,
    (year(admit_time) - year(birth_date))::INTEGER AS age_years,
    year(admit_time)::INTEGER AS year,
    groups,
    drop_reason
FROM judged
