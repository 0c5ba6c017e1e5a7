-- The groups of Charlson and Elixhauser of those `asked` about, one bit a group. Someone with no diagnosis has none.
SELECT
    person_id,
    age_in_days(birth_date, day) / 365.25 AS age,
    sex = 'male' AS is_male,
    coalesce(charlson, 0) AS charlson,
    coalesce(elixhauser, 0) AS elixhauser
FROM asked
JOIN (SELECT person_id, sex, birth_date FROM people) USING (person_id)
LEFT JOIN (
    SELECT person_id, day, bit_or(charlson) AS charlson, bit_or(elixhauser) AS elixhauser
    FROM known_diagnoses
    JOIN code_groups USING (code)
    GROUP BY person_id, day
) USING (person_id, day)
ORDER BY person_id, day
