-- The last date of the extract. Dates in the future are placeholders, unless the whole extract is shifted there.
-- A later prescription shows no later recording of diagnoses, so other records count only for a prediction.
SELECT coalesce(max(date) FILTER (date <= getvariable('today')), max(date))
FROM (
    SELECT date FROM raw_diagnoses
    UNION ALL SELECT death_date FROM raw_people
    UNION ALL SELECT date FROM raw_records WHERE getvariable('is_for_rates') IS NULL
)
