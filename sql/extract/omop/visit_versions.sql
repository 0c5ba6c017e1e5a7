-- A visit is coded in one version of ICD, which its other codes show. With no visit, those of the same day do.
SELECT coalesce(visit, hash(person_id, date)) AS contact, min(system) AS version
FROM diagnosed
WHERE system IN ('icd9', 'icd10') AND way ^@ 'source'
GROUP BY 1
HAVING min(system) = max(system)
