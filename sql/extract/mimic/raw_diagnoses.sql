-- Diagnoses are coded after the stay, so they are dated at its discharge.
SELECT
    person_id,
    code,
    'hospital' AS source,
    discharge_time::DATE AS date,
    discharge_time::DATE AS known_date,
    admission_id,
    icd_version,
    seq_num,
    seq_num = 1 AS is_main,
    NULL AS drop_reason
FROM diagnoses_icd
LEFT JOIN raw_admissions USING (person_id, admission_id)
