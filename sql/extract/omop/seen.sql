SELECT person_id, min(date) AS first_date, max(last_date) AS last_date
FROM (
    SELECT person_id, date, greatest(date, end_date) AS last_date FROM visit_file
    UNION ALL
    SELECT person_id, date, date FROM condition_occurrence_file
)
GROUP BY person_id
