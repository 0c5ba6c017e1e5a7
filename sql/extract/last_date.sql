-- The last date of the extract. Dates in the future are placeholders, unless the whole extract is shifted there.
SELECT coalesce(max(date) FILTER (date <= getvariable('today')), max(date))
FROM (SELECT date FROM raw_diagnoses UNION ALL SELECT death_date FROM raw_people)
