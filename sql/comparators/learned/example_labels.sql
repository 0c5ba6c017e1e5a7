-- Cases and controls, by the rules of the longitudinal test. Someone who has had the outcome, whose sex cannot have
-- it, or whom its register does not see to the end of the window, has no row.
WITH seen AS (
    SELECT
        *,
        least(
            CASE WHEN needs_cancer THEN cancer_date END,
            CASE WHEN needs_hospital THEN hospital_date END,
            CASE WHEN needs_death THEN death_register_date END
        ) AS seen_date
    FROM examples
    JOIN outcome_rules ON sex = coalesce(only_sex, sex)
)

SELECT example, outcome, coalesce(onset_date <= seen_date, false) AS is_case
FROM seen
LEFT JOIN (SELECT person_id, outcome, min(date) AS onset_date FROM outcome_onsets GROUP BY ALL) USING (person_id, outcome)
WHERE coalesce(onset_date > start_date, true) AND (onset_date <= seen_date OR seen_date = close_date)
