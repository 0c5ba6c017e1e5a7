-- The people of one horizon, numbered in the order of their histories.
SELECT
    (row_number() OVER (ORDER BY person_id) - 1)::INTEGER AS place,
    * REPLACE (coalesce(dies_on_day, 0) AS dies_on_day, (sex = 'male')::TINYINT AS sex)
FROM windows
WHERE horizon_years = getvariable('horizon_years')
ORDER BY place
