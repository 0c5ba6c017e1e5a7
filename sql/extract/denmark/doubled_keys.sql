-- Hashes are far cheaper to group than keys. Two keys with one hash are told apart in merged_contacts.
SELECT hash(pair, contact_id) AS key_hash
FROM keyed_contacts
WHERE contact_id IS NOT NULL
GROUP BY key_hash
HAVING count(*) > 1
