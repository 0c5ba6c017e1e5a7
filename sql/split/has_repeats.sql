-- Whether a source that has the outcome's codes ever records one code of one person on two days.
WITH chosen AS (
    SELECT DISTINCT source
    FROM listed_diagnoses
    WHERE name = getvariable('outcome')
        AND (len(getvariable('sources')::TEXT[]) = 0 OR list_contains(getvariable('sources')::TEXT[], source))
)

SELECT NOT EXISTS (FROM chosen) OR EXISTS (
    SELECT person_id
    FROM diagnoses
    SEMI JOIN chosen USING (source)
    GROUP BY person_id, source, code
    HAVING min(date) < max(date)
)
