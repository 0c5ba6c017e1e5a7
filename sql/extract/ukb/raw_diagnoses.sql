-- Two placeholder dates stand for real events: on the day of birth, and later in the year of birth.
SELECT
    person_id,
    code,
    source,
    CASE date
        WHEN DATE '1902-02-02' THEN birth_date
        WHEN DATE '1903-03-03' THEN birth_date + ((make_date(year(birth_date), 12, 31) - birth_date) // 2)::INTEGER
        ELSE date
    END AS date,
    icd_version,
    has_other_sources,
    coalesce(id_fault(person_id), drop_reason, fault, placeholder_fault(entry.date)) AS drop_reason
FROM (FROM first_reports UNION ALL FROM register_entries) AS entry
LEFT JOIN (SELECT person_id, birth_date, drop_reason FROM participants) USING (person_id)
