-- By year: the deaths that were seen, those with any cause, and those with one that an outcome can use.
SELECT year(death_date), count(*), count(has_underlying), count(*) FILTER (has_underlying OR (has_underlying IS NOT NULL AND getvariable('any_cause')))
FROM people
LEFT JOIN (SELECT person_id, bool_or(is_main) AS has_underlying FROM causes_of_death GROUP BY person_id) USING (person_id)
WHERE death_date <= least(exit_date, death_end_date)
GROUP BY 1
ORDER BY 1
