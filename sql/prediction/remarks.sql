-- Diagnoses come first, as a long list is cut short. A measurement in an unknown unit is among the doubtful ones.
WITH unknown AS (
    SELECT person_id, list(token ORDER BY is_record, token) AS texts
    FROM unknown_tokens
    ANTI JOIN doubtful_measurements USING (person_id, token)
    GROUP BY person_id
),

doubtful AS (
    SELECT person_id, list(token || ' (' || doubt || ')' ORDER BY token, doubt) AS texts
    FROM doubtful_measurements
    GROUP BY person_id
)

SELECT
    person_id,
    exit_age_days,
    first_few(unknown.texts) AS unknown_codes,
    first_few(doubtful.texts) AS doubtful_measurements
FROM asked
JOIN follow_up USING (person_id)
LEFT JOIN unknown USING (person_id)
LEFT JOIN doubtful USING (person_id)
