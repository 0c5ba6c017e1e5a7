-- An outcome counts only while its register sees the person. One that spans two registers needs both.
-- A code of the other sex is a slip in the records, and neither a case nor prevalent.
WITH codes AS MATERIALIZED (SELECT DISTINCT code FROM diagnoses),

impossible AS (
    SELECT DISTINCT left(code, 3) AS category, if(name = 'male', 'female', 'male') AS sex
    FROM codes
    JOIN one_sex_ranges ON in_code_range(code, low, high)
),

tested AS (SELECT DISTINCT person_id, sex FROM windows),

named_codes AS (
    SELECT DISTINCT name AS outcome, code, left(code, 3) AS category
    FROM codes
    JOIN outcome_ranges ON in_code_range(code, low, high)
),

named_registers AS (
    SELECT
        name AS outcome,
        bool_or(has_cancer_codes(low, high)) AS needs_cancer,
        bool_or(has_hospital_codes(low, high)) AS needs_hospital
    FROM outcome_ranges
    GROUP BY name
),

onsets AS (
    SELECT person_id, code AS outcome, date, register_of(code) = 'cancer' AS needs_cancer, NOT needs_cancer AS needs_hospital
    FROM first_occurrences
    JOIN tested USING (person_id)
    ANTI JOIN impossible ON code = category AND impossible.sex = tested.sex

    UNION ALL
    SELECT person_id, outcome, min(date), needs_cancer, needs_hospital
    FROM diagnoses
    JOIN named_codes USING (code)
    JOIN named_registers USING (outcome)
    JOIN tested USING (person_id)
    ANTI JOIN impossible USING (category, sex)
    GROUP BY ALL
)

SELECT
    person_id,
    horizon_years,
    outcome,
    CASE WHEN date <= open_date THEN 'prevalent' ELSE 'case' END AS label,
    CASE WHEN date > open_date THEN date - open_date END::INTEGER AS onset_day
FROM onsets
JOIN (SELECT *, prediction_date + gap_days AS open_date FROM windows) USING (person_id)
WHERE date - open_date <= least(CASE WHEN needs_cancer THEN cancer_days END, CASE WHEN needs_hospital THEN hospital_days END)

UNION ALL
SELECT person_id, horizon_years, 'death', 'case', dies_on_day
FROM windows
WHERE died_in_window
