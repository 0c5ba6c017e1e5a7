-- One row for each of raw_diagnoses. An ICD-9 code that the map lacks is tried without its last digits.
WITH coded AS NOT MATERIALIZED (
    SELECT
        * REPLACE (CASE WHEN icd_version IS NULL THEN code WHEN strlen(code) = 3 THEN upper(code) ELSE bare_code(code) END AS code),
        NULL AS fault
    FROM raw_diagnoses
    WHERE icd_version IS DISTINCT FROM 9

    UNION ALL
    SELECT
        raw_diagnoses.* REPLACE (coalesce(whole.icd10, four.icd10, three.icd10) AS code),
        CASE WHEN coalesce(whole.icd10, four.icd10, three.icd10) IS NULL THEN 'ICD-9 code with no ICD-10 category' END
    FROM raw_diagnoses
    LEFT JOIN icd9_categories AS whole ON whole.icd9 = bare_code(code)
    LEFT JOIN icd9_categories AS four ON four.icd9 = left(bare_code(code), 4)
    LEFT JOIN icd9_categories AS three ON three.icd9 = left(bare_code(code), 3)
    WHERE icd_version = 9
),

-- One stay may be told as an episode (2), in the summary of stays (1) and as a first occurrence (0). The fullest counts.
ranked AS NOT MATERIALIZED (
    SELECT
        *,
        left(code, 3) AS category,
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
        WHEN date > if(register_of(category) = 'cancer', cancer_end_date, hospital_end_date)
            THEN 'after the end of its register'
    END AS drop_reason
FROM ranked
LEFT JOIN stays USING (person_id, category, date)
LEFT JOIN ends USING (person_id)
