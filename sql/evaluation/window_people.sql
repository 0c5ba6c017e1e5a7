-- The people of one horizon, numbered in the order of their histories.
SELECT (row_number() OVER (ORDER BY person_id) - 1)::INTEGER AS place, *, {validation} AS is_validation
FROM windows
WHERE horizon_years = getvariable('horizon_years')
ORDER BY place
