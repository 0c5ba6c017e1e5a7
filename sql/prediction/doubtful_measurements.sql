-- A value far off the model's scale is that of someone very ill if it has the model's unit, and else may be in another.
SELECT DISTINCT
    person_id,
    token,
    CASE
        WHEN unit IS NULL THEN 'not used: it has no unit, and is on another scale than in training'
        ELSE 'far outside the values of training, and read as the most extreme of those'
    END AS doubt,
    unit IS NULL AS is_passed_over
FROM input_records
SEMI JOIN asked USING (person_id)
JOIN known_tokens USING (token)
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
