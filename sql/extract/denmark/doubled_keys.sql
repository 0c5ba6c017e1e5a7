-- Hashes are far cheaper to group than keys. Two keys with one hash are told apart in contacts.sql.
SELECT hash(getvariable('contact_files')[file + 1].pair, contact_id) AS key_hash
FROM contact_rows
WHERE contact_id IS NOT NULL
GROUP BY key_hash
HAVING count(*) > 1
