-- Where a measurement's middle value is far off the model's scale, it is in another unit, and nobody's is used.
-- A single such value among usual ones may be that of a very ill person.
WITH scaled AS (FROM input_records SEMI JOIN asked USING (person_id) JOIN known_tokens USING (token) WHERE low IS NOT NULL),

rescaled AS (
    SELECT token
    FROM (SELECT token, person_id, low, high, median(value) AS value FROM scaled GROUP BY ALL)
    GROUP BY token, low, high
    HAVING quantile_disc(value, 0.5) NOT BETWEEN low AND high
)

SELECT DISTINCT person_id, token, 'not used: on another scale than in training' AS doubt, true AS is_passed_over
FROM scaled
SEMI JOIN rescaled USING (token)

UNION
SELECT person_id, token, 'far outside the values of training, and read as the most extreme of those', false
FROM scaled
ANTI JOIN rescaled USING (token)
WHERE value NOT BETWEEN low AND high

UNION
SELECT person_id, given.token, 'not used: the model knows it in ' || string_agg(coalesce(known.unit, 'no unit'), ' or ' ORDER BY known.unit), true
FROM unknown_tokens AS given
JOIN known_tokens AS known ON regexp_replace(given.token, ' \[[^\[]*\]$', '') = known.without_unit
GROUP BY person_id, given.token

UNION
SELECT person_id, 'measurement:' || code || coalesce(' [' || unit || ']', ''), 'not used: impossible in its unit', false
FROM raw_records
SEMI JOIN asked USING (person_id)
ANTI JOIN measurements USING (person_id, date, value)
JOIN people USING (person_id)
WHERE kind = 'measurement' AND code IS NOT NULL AND value IS NOT NULL
    AND date BETWEEN birth_date AND least(exit_date, getvariable('day'))
