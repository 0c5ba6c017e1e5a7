-- Someone whom the source has left out of raw_people, such as a patient who was never admitted, is no unknown person.
WITH left_out AS (
    SELECT DISTINCT person_id, 'person not in the cohort' AS absence
    FROM {everybody}
    ANTI JOIN raw_people USING (person_id)
    WHERE NOT is_withdrawn(person_id)
)

SELECT * EXCLUDE (absence) REPLACE (coalesce(absence, drop_reason) AS drop_reason)
FROM (
{rows}
)
LEFT JOIN left_out USING (person_id)
