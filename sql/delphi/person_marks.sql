-- Two hashes by which a person is known again in another extract. One survives a change to their records, and the other
-- a change of ids. Ids alone would not do: unrelated cohorts number their people alike.
-- Bundles hold a sketch of these, so the same person must always give the same hashes.
WITH chosen AS (
    SELECT person_id, concat_ws(':', sex, coalesce(birth_date::VARCHAR, entry_age_days::VARCHAR)) AS born
    FROM follow_up
    WHERE {people}
),

histories AS (
    SELECT person_id, min(lpad(age_days::VARCHAR, 6, '0') || token, 2) AS first_diagnoses
    FROM sequences
    WHERE is_disease(token)
    GROUP BY person_id
)

SELECT md5_number_lower(concat_ws(':', 'id', born, bare_id(person_id))) AS mark, true AS is_of_id
FROM chosen
UNION
SELECT md5_number_lower(concat_ws(':', 'history', born, first_diagnoses[1], first_diagnoses[2])), false
FROM chosen
JOIN histories USING (person_id)
WHERE len(first_diagnoses) = 2
ORDER BY ALL
