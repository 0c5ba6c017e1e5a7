-- `time` is when a thing was known, so that a model cut at a prediction time cannot see ahead.
WITH personal AS (
    SELECT subject_id, shard, unnest([
        {code: 'SEX//' || upper(sex), day: NULL, text_value: NULL},
        {code: 'MEDS_BIRTH', day: birth_date, text_value: NULL},
        {code: 'MEDS_DEATH', day: death_date, text_value: NULL},
        {code: 'LIFECOURSE//PERSON_ID', day: NULL, text_value: CASE WHEN NOT is_plain THEN person_id END},
        {code: 'LIFECOURSE//CENTRE', day: NULL, text_value: centre},
        {code: 'LIFECOURSE//RECORDS_START', day: records_start_date, text_value: NULL},
        {code: 'LIFECOURSE//ENTRY', day: entry_date, text_value: NULL},
        {code: 'LIFECOURSE//EXIT', day: coalesce(struck_off_date, exit_date), text_value: NULL},
        {code: 'LIFECOURSE//HOSPITAL_END', day: hospital_end_date, text_value: NULL},
        {code: 'LIFECOURSE//CANCER_END', day: cancer_end_date, text_value: NULL},
        {code: 'LIFECOURSE//DEATH_END', day: death_end_date, text_value: NULL},
        {code: 'LIFECOURSE//BMI//' || upper(bmi), day: lifestyle_date, text_value: NULL},
        {code: 'LIFECOURSE//SMOKING//' || upper(smoking), day: lifestyle_date, text_value: NULL},
        {code: 'LIFECOURSE//ALCOHOL//' || upper(alcohol), day: lifestyle_date, text_value: NULL}
    ]
    || coalesce([{code: 'LIFECOURSE//LEAVE', day: a.leave_date, text_value: NULL} FOR a IN absences], [])
    || coalesce([{code: 'LIFECOURSE//RETURN', day: a.return_date, text_value: NULL} FOR a IN absences], []),
    recursive := true)
    FROM subjects
)

SELECT subject_id, day::TIMESTAMP AS time, code, NULL::FLOAT AS numeric_value, text_value, shard
FROM personal
WHERE code IS NOT NULL
    AND (day IS NOT NULL OR text_value IS NOT NULL OR regexp_matches(code, '^SEX//|//(LOW|MID|HIGH)$'))

UNION ALL BY NAME
SELECT
    subject_id,
    known_date::TIMESTAMP AS time,
    'DIAGNOSIS//' || if(is_icd10(code), 'ICD//10//' || code, regexp_replace(code, ':', '//')) AS code,
    date::TIMESTAMP AS diagnosis_time,
    source AS diagnosis_source,
    is_main AS diagnosis_is_main,
    shard
FROM diagnoses
JOIN subjects USING (person_id)

UNION ALL BY NAME
-- MEDS has values of 32 bits, which keep seven digits.
SELECT
    subject_id,
    known_date::TIMESTAMP AS time,
    concat_ws('//', prefix, system, code, CASE WHEN prefix = 'MEASUREMENT' THEN coalesce(unit, 'UNK') END) AS code,
    value::FLOAT AS numeric_value,
    nullif(value, value::FLOAT::VARCHAR::DOUBLE) AS exact_value,
    unit,
    date::TIMESTAMP AS record_time,
    shard
FROM (
    SELECT *, 'DRUG' AS prefix FROM drugs
    UNION ALL BY NAME SELECT *, 'PROCEDURE' AS prefix FROM procedures
    UNION ALL BY NAME SELECT *, 'MEASUREMENT' AS prefix FROM measurements
)
JOIN subjects USING (person_id)
