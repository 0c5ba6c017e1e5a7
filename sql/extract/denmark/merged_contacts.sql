-- Rows that agree on the person and the start are one contact, which ends with the last of them. If they disagree,
-- nobody can tell whose the diagnoses are.
SELECT
    pair,
    contact_id,
    min(person_id) AS person_id,
    min(date) AS date,
    max(known_date) AS known_date,
    bool_and(is_in_lpr2) AS is_in_lpr2,
    min((person_id, date)) IS DISTINCT FROM max((person_id, date)) AS is_shared
FROM keyed_contacts
SEMI JOIN doubled_keys ON hash(pair, contact_id) = key_hash
GROUP BY pair, contact_id
