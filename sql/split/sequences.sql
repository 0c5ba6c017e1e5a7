WITH members AS (FROM followed SEMI JOIN splits USING (person_id))

SELECT person_id, 0 AS age_days, sex AS token, 0 AS known_age_days
FROM members

UNION ALL
SELECT person_id, age_in_days(birth_date, lifestyle_date) AS age_days, habit || '_' || level, age_days
FROM (FROM members WHERE lifestyle_date BETWEEN birth_date AND seen_date)
UNPIVOT (level FOR habit IN (bmi, smoking, alcohol))

UNION ALL
SELECT person_id, min(age_days), token, min(known_age_days)
FROM seen_diagnoses
WHERE drop_reason IS NULL
GROUP BY person_id, token

UNION ALL
SELECT person_id, age_in_days(birth_date, date), token, age_in_days(birth_date, least(known_date, seen_date))
FROM named_tokens
JOIN members USING (person_id)
WHERE date <= seen_date

UNION ALL
SELECT person_id, age_in_days(birth_date, death_date) AS age_days, 'death', age_days
FROM members
WHERE death_date <= seen_date
