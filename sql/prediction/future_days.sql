-- People whose day of prediction has not come. An extract whose every record lies in the future has shifted dates.
SELECT count(*)
FROM follow_up
JOIN people USING (person_id)
SEMI JOIN asked USING (person_id)
WHERE people.birth_date + exit_age_days > getvariable('today')
    AND coalesce((SELECT min(date) FROM diagnoses), (SELECT min(birth_date) FROM people)) <= getvariable('today')
