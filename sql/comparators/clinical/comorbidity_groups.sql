-- Each tested person's groups of Charlson and Elixhauser, one bit a group. Someone with no diagnosis has none.
SELECT person_id, coalesce(charlson, 0) AS charlson, coalesce(elixhauser, 0) AS elixhauser
FROM (SELECT DISTINCT person_id FROM windows)
LEFT JOIN (
    SELECT person_id, bit_or(charlson) AS charlson, bit_or(elixhauser) AS elixhauser
    FROM known_diagnoses
    JOIN code_groups USING (code)
    GROUP BY person_id
) USING (person_id)
