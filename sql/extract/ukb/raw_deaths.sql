SELECT
    person_id,
    date AS death_date,
    CASE
        WHEN id_fault(person_id) IS NOT NULL THEN id_fault(person_id)
        WHEN participants.person_id IS NULL THEN 'unknown person'
        WHEN date IS NULL THEN 'no readable date'
        WHEN date > participants.death_date THEN 'later than another date of death'
        WHEN row_number() OVER (PARTITION BY person_id, date) > 1 THEN 'repeat of another row'
    END AS drop_reason
FROM (FROM entries WHERE field = 40000)
LEFT JOIN participants USING (person_id)
