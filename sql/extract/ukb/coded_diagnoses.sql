-- One row for each of raw_diagnoses.
WITH coded AS NOT MATERIALIZED (
    SELECT raw.* EXCLUDE (code), meant.code, category, is_cancer, fault
    FROM raw_diagnoses AS raw
    JOIN meant_codes AS meant ON raw.code IS NOT DISTINCT FROM raw_code AND raw.icd_version IS NOT DISTINCT FROM meant.icd_version
),

-- One stay may be told as an episode (2), in the summary of stays (1) and as a first occurrence (0). The fullest counts.
ranked AS NOT MATERIALIZED (
    SELECT
        *,
        CASE
            WHEN source = 'hospital' AND has_other_sources IS NULL THEN 1 + (known_date IS NOT NULL)::TINYINT
            WHEN source IN ('hospital', 'first_occurrence') THEN 0
        END AS detail
    FROM coded
),

stays AS (
    SELECT person_id, category, date, max(detail) AS most_detail
    FROM ranked
    WHERE source = 'hospital' AND has_other_sources IS NULL
    GROUP BY ALL
),

ends AS (
    SELECT person_id, hospital_end_date, cancer_end_date
    FROM raw_people
    WHERE coalesce(hospital_end_date, cancer_end_date) IS NOT NULL
)

SELECT
    person_id,
    code,
    source,
    date,
    greatest(date, known_date) AS known_date,
    is_main,
    CASE
        WHEN fault IS NOT NULL THEN fault
        WHEN detail < most_detail THEN 'in a fuller record of the same stay'
        -- Later records are there, but only some of them.
        WHEN date > if(is_cancer, cancer_end_date, hospital_end_date)
            THEN 'after the end of its register'
    END AS drop_reason
FROM ranked
LEFT JOIN stays USING (person_id, category, date)
LEFT JOIN ends USING (person_id)
