-- Procedures are billed as diagnoses are, and so are known no earlier than their own visit ends.
WITH coded AS (SELECT coding, kind, system, code, unit FROM meanings WHERE kind <> 'diagnosis' AND code IS NOT NULL)

SELECT
    records.* REPLACE (greatest(known_date, discharge_date) AS known_date),
    CASE WHEN person_id IN (FROM unobserved) THEN 'person not in the cohort' END AS drop_reason
FROM (
    SELECT person_id, kind, system, code, date, NULL::DATE AS known_date, value, unit
    FROM facts
    JOIN coded USING (coding)
    WHERE origin IN ({origins}) AND (origin <> 'observation' OR value IS NOT NULL)

    UNION ALL
    SELECT person_id, kind, system, code, date, visits.end_date, NULL, NULL
    FROM facts
    JOIN coded USING (coding)
    LEFT JOIN visits USING (visit)
    WHERE origin = 'procedure_occurrence'
) AS records
LEFT JOIN stays ON patient = person_id AND date BETWEEN admission_date AND discharge_date
