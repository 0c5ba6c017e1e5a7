-- A risk is given for those who are alive on the day, and whose records reach it. With no day, it is each one's last.
SELECT
    person_id,
    CASE
        WHEN person_id IN (SELECT person_id FROM sequences WHERE token = 'death') THEN 'dead by the day of the prediction'
        WHEN exit_age_days < age_in_days(people.birth_date, getvariable('day')) THEN 'not followed up to the day of the prediction'
    END AS drop_reason
FROM follow_up
JOIN people USING (person_id)
