SELECT count(*) - count(visits.visit), count(*)
FROM facts
LEFT JOIN visits USING (visit)
WHERE origin = 'condition_occurrence' AND facts.visit IS NOT NULL
