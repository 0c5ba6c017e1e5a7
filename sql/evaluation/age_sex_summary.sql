-- The ten commonest outcomes of the training people.
SELECT outcome, sum(n_cases) AS cases, 1000 * sum(n_cases) / sum(person_years) AS "per 1,000 person-years"
FROM {table}
WHERE NOT contains(outcome, '+')
GROUP BY outcome
ORDER BY cases DESC, outcome
LIMIT 10
