SELECT
    entry.* EXCLUDE (fault) REPLACE (meant_day(date, birth_date) AS date),
    coalesce(id_fault(person_id), drop_reason, fault, placeholder_fault(entry.date)) AS drop_reason
FROM ({rows}) AS entry
LEFT JOIN (SELECT person_id, birth_date, drop_reason FROM participants) USING (person_id)
