-- The authors' files know people by a 32-bit number. Ids are kept if all are such numbers, and otherwise counted from 1.
SELECT
    person_id,
    split,
    CASE
        WHEN bool_and(coalesce(try_cast(person_id AS UINTEGER)::VARCHAR = person_id, false)) OVER ()
            THEN try_cast(person_id AS UINTEGER)
        ELSE (row_number() OVER (ORDER BY person_id))::UINTEGER
    END AS number
FROM follow_up
