-- The study's endpoints are labels, given here their nearest ICD-10 codes.
SELECT
    id AS person_id,
    DATE '2000-01-01' + days::INTEGER AS date,
    'diagnosis' AS kind,
    'icd10' AS system,
    CASE event
        WHEN 'nafld' THEN 'K76.0'
        WHEN 'htn' THEN 'I10'
        WHEN 'diabetes' THEN 'E11'
        WHEN 'dyslipidemia' THEN 'E78'
        WHEN 'ang/isc' THEN 'I20'
        WHEN 'MI' THEN 'I21'
        WHEN 'cardiac arrest' THEN 'I46'
        WHEN 'afib' THEN 'I48'
        WHEN 'heart failure' THEN 'I50'
        WHEN 'stroke' THEN 'I64'
    END AS code
FROM nafld3

UNION ALL BY NAME
-- `chol` is a copy of `hdl`, and `dbp` of `sbp`. `fib4` is there only when it is raised, and `smoke` is 0 or 1.
SELECT
    id AS person_id,
    DATE '2000-01-01' + days::INTEGER AS date,
    'measurement' AS kind,
    'local' AS system,
    test AS code,
    value,
    CASE test WHEN 'hdl' THEN 'mg/dL' WHEN 'sbp' THEN 'mmHg' END AS unit,
    CASE WHEN test IN ('chol', 'dbp') THEN 'a copy of another test' END AS drop_reason
FROM nafld2

UNION ALL BY NAME
-- BMI has no date, and is taken as measured at the index.
SELECT
    id AS person_id,
    DATE '2000-01-01' AS date,
    'measurement' AS kind,
    'local' AS system,
    'bmi' AS code,
    bmi AS value,
    'kg/m2' AS unit
FROM nafld1
WHERE bmi IS NOT NULL
