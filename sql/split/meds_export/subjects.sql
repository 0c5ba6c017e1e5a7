-- An id that is a plain whole number is the subject_id. Any other gets 2^62 plus 60 bits of its MD5, which no refresh moves.
WITH numbered AS (
    SELECT
        *,
        coalesce(try_cast(person_id AS BIGINT)::VARCHAR = person_id, false) AS is_plain,
        CASE WHEN is_plain THEN try_cast(person_id AS BIGINT)
            ELSE 4611686018427387904 + ('0x' || left(md5(person_id), 15))::BIGINT END AS subject_id
    FROM people
)

SELECT *, (row_number() OVER (ORDER BY subject_id) - 1) // getvariable('subjects_a_shard') AS shard
FROM numbered
