-- Whether a tenth of the people have a diagnosis that is known when they enter.
SELECT 10 * count(DISTINCT person_id) >= (SELECT count(*) FROM candidates WHERE fault IS NULL)
FROM coded_diagnoses
JOIN (FROM candidates WHERE fault IS NULL) USING (person_id)
WHERE drop_reason IS NULL AND greatest(date, known_date) <= entry_date
