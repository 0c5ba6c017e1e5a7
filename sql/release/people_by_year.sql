-- One long stay can give a year dozens of diagnoses.
SELECT source, year(date)::INTEGER AS year, count(DISTINCT person_id) AS n_people
FROM {diagnoses}
GROUP BY ALL
