SELECT
    way || CASE WHEN system IN ('icd9', 'icd10', 'either') AND way ^@ 'source' THEN ', as ICD' ELSE '' END,
    sum(n)::BIGINT
FROM meanings
WHERE kind = 'diagnosis' AND way IS NOT NULL
GROUP BY 1
ORDER BY 2 DESC, 1
