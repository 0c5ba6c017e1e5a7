-- Cases and controls, by the rules of the longitudinal test. Someone who has had the outcome, whose sex cannot have
-- it, or whom its register does not see to the end of the window, has no row.
WITH registers AS (
    SELECT
        name AS outcome,
        bool_or(has_cancer_codes(low, high)) AS needs_cancer,
        bool_or(has_hospital_codes(low, high)) AS needs_hospital
    FROM example_ranges
    GROUP BY name

    UNION ALL
    SELECT 'death', false, false
),

seen AS (
    SELECT
        *,
        least(
            CASE WHEN needs_cancer THEN cancer_date END,
            CASE WHEN needs_hospital THEN hospital_date END,
            CASE WHEN outcome = 'death' THEN death_register_date END
        ) AS seen_date
    FROM examples
    CROSS JOIN registers
    ANTI JOIN impossible_outcomes USING (outcome, sex)
)

SELECT example, outcome, coalesce(onset_date <= seen_date, false) AS is_case
FROM seen
LEFT JOIN example_onsets USING (person_id, outcome)
WHERE coalesce(onset_date > start_date, true) AND (onset_date <= seen_date OR seen_date = close_date)
