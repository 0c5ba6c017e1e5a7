SELECT
    person_id,
    moves.date,
    direction,
    CASE
        WHEN person_id IS NULL THEN 'no id on the move'
        WHEN moves.date IS NULL OR direction NOT IN ('I', 'U') THEN 'no date or direction of the move'
        WHEN known.person_id IS NULL
            AND moves.date <= greatest(getvariable('records_start'), getvariable('first_snapshot')::DATE)
            THEN 'before the registers start'
        WHEN known.person_id IS NULL THEN 'unknown person'
        WHEN moves.date < birth_date THEN 'a move before birth'
        WHEN moves.date > deaths.date THEN 'after death'
    END AS drop_reason
FROM moves
LEFT JOIN (SELECT person_id, min(birth_date) AS birth_date FROM persons GROUP BY person_id) AS known USING (person_id)
LEFT JOIN deaths USING (person_id)
