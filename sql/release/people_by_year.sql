-- One long stay can give a year dozens of records.
SELECT step, source, year(date)::INTEGER AS year, count(DISTINCT person_id) AS n_people
FROM (
    SELECT 'diagnoses' AS step, person_id, source, date FROM {diagnoses}
    UNION ALL SELECT 'drugs', person_id, system, date FROM {drugs}
    UNION ALL SELECT 'procedures', person_id, system, date FROM {procedures}
    UNION ALL SELECT 'measurements', person_id, system, date FROM {measurements}
)
GROUP BY ALL
