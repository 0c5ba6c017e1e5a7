-- One row for each of raw_diagnoses. An ICD-9 code that the map lacks is tried without its last digits.
WITH coded AS (
    SELECT person_id, if(strlen(code) = 3, upper(code), bare_code(code)) AS code, source, date, NULL AS fault
    FROM raw_diagnoses
    WHERE icd_version = 10

    UNION ALL
    SELECT
        person_id,
        coalesce(whole.icd10, four.icd10, three.icd10) AS icd10_code,
        source,
        date,
        CASE WHEN icd10_code IS NULL THEN 'ICD-9 code with no ICD-10 category' END
    FROM raw_diagnoses
    LEFT JOIN icd9_categories AS whole ON whole.icd9 = bare_code(code)
    LEFT JOIN icd9_categories AS four ON four.icd9 = left(bare_code(code), 4)
    LEFT JOIN icd9_categories AS three ON three.icd9 = left(bare_code(code), 3)
    WHERE icd_version = 9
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
    date AS known_date,
    CASE
        WHEN fault IS NOT NULL THEN fault
        -- Later records are there, but only some of them.
        WHEN date > if(register_of(left(code, 3)) = 'cancer', cancer_end_date, hospital_end_date)
            THEN 'after the end of its register'
    END AS drop_reason
FROM coded
LEFT JOIN ends USING (person_id)
