-- A diagnosis that names no source, or does not say whether it was the main one, cannot be held against such a rule.
SELECT person_id, outcome, bool_or(is_sure) AS is_sure
FROM (
    SELECT person_id, outcome, known_date, true AS is_sure
    FROM outcome_onsets

    UNION ALL
    SELECT person_id, outcome, known_date, false
    FROM listed_diagnoses
    JOIN outcome_rules ON name = outcome
    WHERE main_only AND is_main IS NULL OR len(sources) > 0 AND source = 'events' AND NOT list_contains(sources, source)
)
JOIN people USING (person_id)
WHERE known_date <= least(exit_date, getvariable('known_by'))
GROUP BY ALL
