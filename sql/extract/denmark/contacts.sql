-- One row for each key of a pair. Rows that agree on the person and the start are one contact, which ends with the
-- last of them. If they disagree, nobody can tell whose the diagnoses are.
WITH keyed AS NOT MATERIALIZED (
    SELECT
        getvariable('contact_files')[file + 1].pair AS pair,
        contact_id,
        person_id,
        start_date AS date,
        known_on(getvariable('contact_files')[file + 1], start_date, end_date, patient_type) AS known_date,
        is_in_lpr2(system) AS is_in_lpr2
    FROM contact_rows
)

SELECT *, false AS is_shared
FROM keyed
ANTI JOIN doubled_keys ON hash(pair, contact_id) = key_hash
UNION ALL
SELECT pair, contact_id, min(person_id), min(date), max(known_date), bool_and(is_in_lpr2), count(DISTINCT (person_id, date)) > 1
FROM keyed
SEMI JOIN doubled_keys ON hash(pair, contact_id) = key_hash
GROUP BY pair, contact_id
