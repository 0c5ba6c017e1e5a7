-- The model's outcomes, `placed`, with their crude incidence. A person is at risk in (start, stop] until a first occurrence.
WITH spans AS NOT MATERIALIZED (
    SELECT
        person_id,
        register,
        CASE
            WHEN register = 'death' THEN entry_age_days
            WHEN getvariable('from_entry') THEN greatest(records_start_age_days, entry_age_days)
            ELSE records_start_age_days
        END AS start,
        stop
    FROM follow_up
    UNPIVOT (
        stop FOR register IN (hospital_end_age_days AS hospital, cancer_end_age_days AS cancer, death_end_age_days AS death)
    )
    WHERE stop > start
),

codes AS (
    SELECT *, CASE WHEN code = 'death' THEN 'death' ELSE register_of(code) END AS register FROM placed
),

followed AS (
    SELECT register, count(*) AS n_followed, sum(stop - start) AS followed_days FROM spans GROUP BY register
),

affected AS (
    SELECT
        code,
        count(*) FILTER (age_days <= start) AS n_prevalent,
        count(*) FILTER (age_days > start) AS n_new,
        sum(stop - greatest(age_days, start)) AS affected_days
    FROM sequences
    JOIN codes ON token = code
    JOIN spans USING (person_id, register)
    WHERE age_days <= stop
    GROUP BY code
)

SELECT
    codes.*,
    coalesce(n_followed, 0) - coalesce(n_prevalent, 0) AS n_people,
    coalesce(n_new, 0) AS n_cases,
    (coalesce(followed_days, 0) - coalesce(affected_days, 0))::DOUBLE / 365.25 AS person_years,
    n_cases / nullif(person_years, 0) AS rate_per_year
FROM codes
LEFT JOIN followed USING (register)
LEFT JOIN affected USING (code)
ORDER BY code
