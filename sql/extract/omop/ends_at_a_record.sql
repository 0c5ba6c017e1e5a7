-- The living people with a record whose period ends before the data do: those whose last record ends it, and all.
SELECT count(*) FILTER (abs(exit_date - last_date) <= 1), count(*)
FROM periods
JOIN seen USING (person_id)
ANTI JOIN death_file USING (person_id)
WHERE exit_date < (SELECT max(coalesce(exit_date, DATE '9999-12-31')) FROM periods)
