-- The day of the window, from 1, on which each case first has its outcome. It is the same for every horizon.
WITH cases AS (SELECT DISTINCT person_id, outcome FROM labels WHERE label = 'case'),

named_codes AS (
    SELECT DISTINCT name AS outcome, code
    FROM (SELECT DISTINCT code FROM diagnoses)
    JOIN outcome_ranges ON in_code_range(code, low, high)
),

onsets AS (
    SELECT person_id, code AS outcome, date FROM first_occurrences

    UNION ALL
    SELECT person_id, outcome, min(date) FROM diagnoses JOIN named_codes USING (code) GROUP BY ALL

    UNION ALL
    SELECT person_id, 'death', death_date FROM people WHERE death_date IS NOT NULL
)

SELECT person_id, outcome, (date - getvariable('open_date'))::INTEGER AS onset_day
FROM onsets
SEMI JOIN cases USING (person_id, outcome)
