-- Dead or moved, with no date of it. CPR's status needs none if another table has the move.
SELECT person_id FROM death_rows WHERE drop_reason = 'no date of death'
UNION
SELECT person_id
FROM move_rows
LEFT JOIN residence USING (person_id)
WHERE drop_reason = 'no date or direction of the move' AND NOT (direction = 'U' AND departure_date IS NOT NULL)
