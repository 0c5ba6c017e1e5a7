-- How each example's window ends for each outcome, by the rules of the longitudinal test: 1 for a case, 2 for a death
-- without it, and otherwise 0. Someone who has had it, whose sex cannot, or whom its register does not see, has no row.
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

SELECT
    example,
    outcome,
    CASE WHEN onset_date <= seen_date THEN 1 WHEN death_date <= seen_date THEN 2 ELSE 0 END::TINYINT AS fate,
    (least(onset_date, death_date, seen_date) - start_date)::INTEGER AS last_day,
    seen_date = close_date AS is_complete
FROM seen
LEFT JOIN (SELECT person_id, outcome, min(date) AS onset_date FROM outcome_onsets GROUP BY ALL) USING (person_id, outcome)
WHERE coalesce(onset_date > start_date, true) AND seen_date > start_date
