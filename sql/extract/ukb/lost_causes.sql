-- How many rows of the table death_cause give no diagnosis, and how many it has.
SELECT count(*) FILTER (text IS NULL OR death_date IS NULL), count(*)
FROM cause_rows
LEFT JOIN participants USING (person_id)
WHERE person_id IS NULL OR (id_fault(person_id) IS NULL AND NOT is_withdrawn(person_id))
