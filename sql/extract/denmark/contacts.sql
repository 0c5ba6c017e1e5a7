-- One row for each key of a pair.
FROM keyed_contacts
ANTI JOIN doubled_keys ON hash(pair, contact_id) = key_hash
UNION ALL
FROM merged_contacts
