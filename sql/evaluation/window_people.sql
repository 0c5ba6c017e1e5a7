-- The people of one horizon, numbered in the order of their histories.
SELECT
    (row_number() OVER (ORDER BY person_id) - 1)::INTEGER AS place,
    windows.*,
    greatest(0, death_date - getvariable('open_date'))::INTEGER AS dies_on_day  -- 0 for those who never do
FROM windows
JOIN people USING (person_id)
WHERE horizon_years = getvariable('horizon_years')
ORDER BY place
