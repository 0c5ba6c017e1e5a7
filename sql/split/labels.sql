-- An outcome counts only while its register sees the person. One that spans registers needs them all.
-- A code of the other sex is a slip in the records, and neither a case nor prevalent.
WITH tested AS (SELECT DISTINCT person_id, sex FROM windows),

onsets AS (
    SELECT
        person_id,
        code AS outcome,
        date,
        register_of(code) = 'cancer' AS needs_cancer,
        NOT needs_cancer AS needs_hospital,
        false AS needs_death
    FROM first_occurrences
    JOIN tested USING (person_id)
    LEFT JOIN one_sex_codes USING (code)
    WHERE sex = coalesce(only_sex, sex)

    UNION ALL
    SELECT person_id, outcome, min(date), needs_cancer, needs_hospital, needs_death
    FROM outcome_onsets
    JOIN outcome_rules USING (outcome)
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
WHERE date - open_date <= least(
    CASE WHEN needs_cancer THEN cancer_days END,
    CASE WHEN needs_hospital THEN hospital_days END,
    CASE WHEN needs_death THEN death_days END
)

UNION ALL
SELECT person_id, horizon_years, 'death', 'case', dies_on_day
FROM windows
WHERE died_in_window
