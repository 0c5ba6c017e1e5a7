-- Within a day: sex, then lifestyle, then other tokens by their text, then death. No tie is left, so the order is fixed.
SELECT token, age_days, known_age_days, draw_key
FROM {sequences}
JOIN (SELECT person_id, md5_number_lower('draw:' || person_id) AS draw_key FROM {chosen}) USING (person_id)
ORDER BY
    person_id,
    age_days,
    CASE WHEN token IN ('female', 'male') THEN 0 WHEN token = 'death' THEN 3 WHEN token < 'a' OR contains(token, ':') THEN 2 ELSE 1 END,
    token
