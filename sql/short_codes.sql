-- Diagnoses of three characters that may or may not belong to a list, since it splits their category.
WITH split_categories AS (
    SELECT DISTINCT name, left(edge, 3) AS code
    FROM (SELECT name, unnest([low, high]) AS edge FROM listed_ranges)
    WHERE length(edge) > 3 AND edge < 'a'
)

SELECT name, count(*)
FROM split_categories AS category
JOIN {diagnoses} AS diagnoses USING (code)
WHERE NOT EXISTS (FROM listed_ranges AS listed WHERE listed.name = category.name AND in_code_range(category.code, low, high))
GROUP BY name
ORDER BY name
