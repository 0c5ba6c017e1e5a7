-- The measurements that are far off the model's scale in most of their people, and so are in another unit.
-- One person's value may be that of someone very ill.
SELECT token
FROM (
    SELECT token, median(value) NOT BETWEEN low AND high AS is_far
    FROM given_records
    SEMI JOIN asked USING (person_id)
    JOIN known_tokens USING (token)
    WHERE low IS NOT NULL
    GROUP BY token, person_id, low, high
)
GROUP BY token
HAVING count_if(is_far) > greatest(1, count(*) / 2)
ORDER BY token
