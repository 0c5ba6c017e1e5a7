SELECT code, min(name) AS name
FROM meanings
WHERE kind = 'diagnosis' AND name IS NOT NULL
GROUP BY code
