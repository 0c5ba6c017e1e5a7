-- The rows of a user's query, each with why it is dropped, if it is.
SELECT
    given,
    {person}::VARCHAR AS id,
    CASE WHEN id IN (FROM dropped_people) THEN {of_dropped_person} ELSE {reason}::VARCHAR END AS why
FROM {rows} AS given
