-- What each code of raw_diagnoses stands for. An ICD-9 code that the map lacks is tried without its last digits.
WITH meant AS (
    SELECT
        raw_code,
        icd_version,
        CASE icd_version
            WHEN 9 THEN coalesce(whole.icd10, four.icd10, three.icd10)
            WHEN 10 THEN if(strlen(raw_code) = 3, upper(raw_code), bare_code(raw_code))
            ELSE raw_code
        END AS code
    FROM (SELECT DISTINCT code AS raw_code, icd_version FROM raw_diagnoses)
    LEFT JOIN icd9_categories AS whole ON whole.icd9 = bare_code(raw_code)
    LEFT JOIN icd9_categories AS four ON four.icd9 = left(bare_code(raw_code), 4)
    LEFT JOIN icd9_categories AS three ON three.icd9 = left(bare_code(raw_code), 3)
)

SELECT
    *,
    left(code, 3) AS category,
    register_of(category) = 'cancer' AS is_cancer,
    CASE WHEN icd_version = 9 AND code IS NULL THEN 'ICD-9 code with no ICD-10 category' END AS fault
FROM meant
